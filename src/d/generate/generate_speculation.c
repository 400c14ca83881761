/* Speculations. The kernel hands out their numbers, and user space holds their records. */
#include "d/generate/generator.h"

void place_speculations(struct generator *g)
{
	if (!g->program->speculations)
		return;
	g->free_ids_map = add_map(g, (struct map){ MAP_FREE_IDS, "speculations", 0, 8 });
	g->tickets = add_data(g, NULL, 8 * ((size_t)g->program->speculations + 1));
}

static const struct location number = { AREA_STACK, STACK_VALUE };

/* Points R1 at the ticket of the speculation in R0, unless that is 0. */
static void find_ticket(struct generator *g, const struct node *n, label none)
{
	gen_require(g, n, BPF_JLE, (int32_t)g->program->speculations, DW_FAULT_RANGE);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, none);
	asm_alu(&g->as, BPF_MOV, R2, R0);
	asm_alu_number(&g->as, BPF_LSH, R2, 3);
	location_address(g, R1, g->tickets);
	asm_alu(&g->as, BPF_ADD, R1, R2);
}

static void call_on_free_ids(struct generator *g, int helper)
{
	asm_map(&g->as, R1, g->free_ids_map);
	location_address(g, R2, number);
	asm_number(&g->as, R3, 0);
	asm_helper(&g->as, helper);
}

static void open_one(struct generator *g, const struct node *n, label done)
{
	label found = asm_label(&g->as);

	location_clear(g, number, 8);
	call_on_free_ids(g, BPF_FUNC_map_pop_elem);
	gen_wrap(g, &type_int);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, found);
	asm_call(&g->as, "dw_lose_variable");
	asm_number(&g->as, R0, 0);
	asm_jump(&g->as, done);
	asm_mark(&g->as, found);
	location_load(g, 8, R0, number);
	find_ticket(g, n, done);
	location_address(g, R2, g->tickets);
	asm_number(&g->as, R3, MAX_SPECULATIONS + 1);
	asm_insn(&g->as, BPF_STX | BPF_ATOMIC | BPF_DW, R2, R3, 0, BPF_ADD | BPF_FETCH);
	asm_alu(&g->as, BPF_OR, R3, R0);
	asm_store(&g->as, 8, R1, 0, R3);
}

/* Of several that close it at once, one gets the ticket and gives the number back. */
static void close_one(struct generator *g, const struct node *n, label done)
{
	struct location ticket = take_slot(g);

	gen_scalar(g, n->a);
	find_ticket(g, n, done);
	location_store(g, number, R0);
	asm_number(&g->as, R0, 0);
	asm_insn(&g->as, BPF_STX | BPF_ATOMIC | BPF_DW, R1, R0, 0, BPF_XCHG);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, done);
	location_store(g, ticket, R0);
	call_on_free_ids(g, BPF_FUNC_map_push_elem);
	location_load(g, 8, R0, ticket);
}

void gen_speculation(struct generator *g, const struct node *n)
{
	label done = asm_label(&g->as);

	if (n->op == SPECULATION_OPEN) {
		open_one(g, n, done);
	} else if (n->op == SPECULATION_CLOSE) {
		close_one(g, n, done);
	} else {
		gen_scalar(g, n->a);
		find_ticket(g, n, g->unsent);
		asm_load(&g->as, 8, R0, R1, 0);
		asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, g->unsent);
	}
	asm_mark(&g->as, done);
}

/* Clauses, and the records that they send. */
#include "d/generate.h"

#include "d/generator.h"

#define RECORD_LENGTH (FRAME_RECORD + offsetof(struct dw_header, length))
#define MAX_RECORD (256 << 10)

static const struct spot record = { AREA_FRAME, FRAME_RECORD };

static size_t item_size(const struct type *t)
{
	if (type_is_scalar(t))
		return 8;
	return t->size + (type_is_text(t) ? 0 : sizeof(__u32));
}

/* The most that these statements can add to a record. */
static size_t sent_size(const nodes *statements)
{
	size_t size = 0;

	vec_each(each, statements) {
		const struct node *n = *each;

		if (n->kind == N_GUARD)
			size += sent_size(&n->list);
		if (n->kind != N_ACTION)
			continue;
		size += sizeof(__u16);
		vec_each(value, &n->list)
			size += item_size((*value)->type);
	}
	return size;
}

/* Points R1 at the end of the record. The length is read back each time, so that the verifier sees
 * the same state whichever way the code came. */
static void record_end(struct generator *g)
{
	asm_load(&g->as, 4, R1, REG_FRAME, RECORD_LENGTH);
	asm_jump_if_number(&g->as, BPF_JGT, R1, (int32_t)g->record_size, g->abandon);
	asm_alu(&g->as, BPF_ADD, R1, REG_FRAME);
	asm_alu_number(&g->as, BPF_ADD, R1, FRAME_RECORD);
}

static void lengthen_by(struct generator *g, int count)
{
	asm_load(&g->as, 4, R1, REG_FRAME, RECORD_LENGTH);
	asm_alu(&g->as, BPF_ADD, R1, count);
	asm_store(&g->as, 4, REG_FRAME, RECORD_LENGTH, R1);
}

static void send_r0(struct generator *g, unsigned size)
{
	record_end(g);
	asm_store(&g->as, size, R1, 0, R0);
	asm_number(&g->as, R2, size);
	lengthen_by(g, R2);
}

/* The count is in R2. */
static void send_bytes(struct generator *g, struct spot from)
{
	record_end(g);
	asm_alu(&g->as, BPF_MOV, R4, R1);
	lengthen_by(g, R2);
	asm_alu(&g->as, BPF_MOV, R1, R4);
	spot_address(g, R3, from);
	asm_helper(&g->as, BPF_FUNC_probe_read_kernel);
}

static void send_counted(struct generator *g, const struct node *n)
{
	struct spot bytes = gen_text(g, n);
	label fits = asm_label(&g->as);

	asm_jump_if_number(&g->as, BPF_JLE, R0, (int32_t)n->type->size, fits);
	asm_number(&g->as, R0, 0);
	asm_mark(&g->as, fits);
	send_r0(g, sizeof(__u32));
	asm_alu(&g->as, BPF_MOV, R2, R0);
	send_bytes(g, bytes);
}

static void send_text(struct generator *g, const struct node *n)
{
	struct spot text = gen_text(g, n);

	record_end(g);
	asm_number(&g->as, R2, n->type == &type_args ? DW_ARGS_WHO : n->type->size);
	spot_address(g, R3, text);
	asm_helper(&g->as, BPF_FUNC_probe_read_kernel_str);
	lengthen_by(g, R0);
	if (n->type == &type_args) {
		text.offset += DW_ARGS_WHO;
		asm_number(&g->as, R2, sizeof(struct dw_who));
		send_bytes(g, text);
	}
}

static void send_action(struct generator *g, const struct node *n)
{
	struct level level = g->level;

	asm_number(&g->as, R0, n->number);
	send_r0(g, sizeof(__u16));
	vec_each(value, &n->list) {
		if (type_is_scalar((*value)->type)) {
			gen_scalar(g, *value);
			send_r0(g, 8);
		} else if (type_is_text((*value)->type)) {
			send_text(g, *value);
		} else {
			send_counted(g, *value);
		}
		g->level = level;
	}
}

static void statements(struct generator *g, const nodes *list);

static void guard(struct generator *g, const struct node *n)
{
	label past = asm_label(&g->as);

	gen_branch(g, n->a, false, past);

	struct region outer = region_enter(g);

	statements(g, &n->list);
	region_leave(g, outer);
	asm_mark(&g->as, past);
}

static void statements(struct generator *g, const nodes *list)
{
	struct level level = g->level;

	vec_each(each, list) {
		const struct node *n = *each;

		g->region.start = g->as.ops.count;
		if (n->kind == N_ACTION)
			send_action(g, n);
		else if (n->kind == N_GUARD)
			guard(g, n);
		else if (n->kind == N_UPDATE)
			gen_update(g, n);
		else if (type_is_scalar(n->type) || n->kind == N_RAISE)
			gen_scalar(g, n);
		else if (n->kind != N_LOAD)
			gen_text(g, n);
		g->level = level;
	}
}

static void filter(struct generator *g)
{
	asm_alu(&g->as, BPF_MOV, R1, REG_FIRE);
	asm_call(&g->as, "dw_wanted");
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, g->abandon);
}

/* What should not be done for an event that the filters leave out: it is slow, or it shows. */
static bool is_weighty(const struct node *n)
{
	return n->kind == N_LOAD || n->kind == N_COPYIN || n->kind == N_ASSIGN ||
	       n->kind == N_BOUNDED || (n->kind == N_ROUTINE && !type_is_scalar(n->type)) ||
	       (n->kind == N_BINARY && (n->op == '/' || n->op == '%') && n->b->kind != N_NUMBER);
}

static void gen_clause(struct generator *g, const struct clause *c);

/* A mark has filters of its own, since the clause may have none. */
static void gen_mark(struct generator *g, const struct clause *c)
{
	label abandon = g->abandon;
	struct region outer = g->region;

	gen_clause(g, c->mark);
	g->clause = c;
	g->abandon = abandon;
	g->region = outer;
}

static void gen_clause(struct generator *g, const struct clause *c)
{
	bool filter_first = tree_has(c->test, is_weighty);

	g->clause = c;
	g->abandon = asm_label(&g->as);
	g->held.count = 0;
	if (c->is_filtered && filter_first)
		filter(g);
	g->region = (struct region){ g->as.ops.count };
	if (c->test)
		gen_branch(g, c->test, false, g->abandon);
	if (c->is_filtered && !filter_first)
		filter(g);
	if (c->mark)
		gen_mark(g, c);
	if (c->is_filtered)
		asm_store_number(&g->as, 8, REG_FIRE, offsetof(struct dw_fire, reported), true);
	if (c->prints) {
		g->region.start = g->as.ops.count;
		spot_address(g, R1, record);
		asm_alu(&g->as, BPF_MOV, R2, REG_FIRE);
		asm_number(&g->as, R3, c->number);
		asm_call(&g->as, "dw_open_record");
	}
	statements(g, &c->body);
	if (c->prints) {
		bool own = g->class->probes.at[0]->flags & PROBE_OWN_RING;

		asm_named_map(&g->as, R1, own ? "dw_own_ring" : "dw_ring");
		spot_address(g, R2, record);
		asm_number(&g->as, R3, g->record_size);
		asm_call(&g->as, "dw_send");
	}
	asm_mark(&g->as, g->abandon);
}

static void prologue(struct generator *g)
{
	asm_store(&g->as, 8, R10, STACK_CONTEXT, R1);
	asm_alu(&g->as, BPF_MOV, REG_FIRE, R2);
	asm_store(&g->as, 8, R10, STACK_TASK, R3);
	asm_number(&g->as, REG_FRAME, 0);
	asm_number(&g->as, REG_SELF, 0);
}

static void epilogue(struct generator *g)
{
	label done = asm_label(&g->as);

	asm_mark(&g->as, g->finish);
	asm_jump_if_number(&g->as, BPF_JEQ, REG_FRAME, 0, done);
#ifdef __x86_64__ /* where no store overtakes what came before it */
	asm_store_number(&g->as, 8, REG_FRAME, 0, 0);
#else
	asm_number(&g->as, R1, 0);
	asm_insn(&g->as, BPF_STX | BPF_ATOMIC | BPF_DW, REG_FRAME, R1, 0, BPF_XCHG);
#endif
	asm_mark(&g->as, done);
	asm_number(&g->as, R0, 0);
	asm_insn(&g->as, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static _Noreturn void too_long(struct generator *g)
{
	trap_fail(g->trap, g->clause->place,
		  "the clauses of this probe are too long for the kernel by here; shorten them");
}

static void gen_class(struct generator *g, struct class *class)
{
	g->class = class;
	g->as = (struct assembler){ g->arena };
	g->finish = asm_label(&g->as);
	g->level = (struct level){ .top = FRAME_RECORD };
	g->record_size = 0;
	vec_each(c, &class->clauses) {
		g->clause = *c;
		(*c)->prints = (*c)->is_event || sent_size(&(*c)->body);
		g->record_size =
			MAX(g->record_size, sizeof(struct dw_record) + sent_size(&(*c)->body));
		if (g->record_size > MAX_RECORD)
			trap_fail(g->trap, (*c)->place,
				  "this clause can print over 256 KB at once; split it");
	}
	take_frame(g, g->record_size);
	prologue(g);
	place_locals(g);
	vec_each(c, &class->clauses) {
		gen_clause(g, *c);
		if (g->as.ops.count > 2 * (size_t)INT16_MAX)
			too_long(g);
	}
	epilogue(g);
	if (!asm_finish(&g->as, &class->code))
		too_long(g);
}

void generate(struct arena *a, struct trap *trap, struct program *p)
{
	struct generator g = { a, trap, p };

	place_variables(&g);
	place_aggregations(&g);
	vec_each(class, &p->classes)
		gen_class(&g, *class);
	add_data(&g, NULL, sizeof(struct dw_str));
	p->maps.at[DATA_MAP].value_size = (uint32_t)p->data.length;
}

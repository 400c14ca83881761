/* Clauses, and the classes that they make up. */
#include "d/generate/generate.h"

#include "d/generate/generator.h"

#define MAX_RECORD (256 << 10)
#define LEAST_TESTS_SKIPPED 4 /* tests */

static const struct location record = { AREA_FRAME, FRAME_RECORD };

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
	struct watermark watermark = g->watermark;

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
		g->watermark = watermark;
		check_length(g);
	}
}

static void filter(struct generator *g)
{
	asm_alu(&g->as, BPF_MOV, R1, REG_FIRE);
	asm_call(&g->as, g->clause->takes_anyone ? "dw_visible" : "dw_wanted");
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, g->abandon);
}

/* Whether the node is slow, can fault or has a side effect, and so must not run for an event that
 * the filters reject. */
static bool is_costly(const struct node *n)
{
	return n->kind == N_LOAD || n->kind == N_COPYIN || n->kind == N_ASSIGN ||
	       n->kind == N_BOUNDED || (n->kind == N_ROUTINE && !type_is_scalar(n->type)) ||
	       (n->kind == N_BINARY && (n->op == '/' || n->op == '%') && n->b->kind != N_NUMBER);
}

static bool is_and(const struct node *n)
{
	return n->kind == N_BINARY && n->op == T_AND;
}

/* Puts the call of the filters before the first costly part of the test. Returns whether there was
 * such a part. */
static bool filtered_test(struct generator *g, const struct node *n)
{
	if (!is_and(n)) {
		bool filter_first = tree_has(n, is_costly);

		if (filter_first)
			filter(g);
		g->region.start = g->as.ops.count;
		gen_branch(g, n, false, g->abandon);
		return filter_first;
	}
	if (!filtered_test(g, n->a))
		return filtered_test(g, n->b);
	g->region.start = g->as.ops.count;
	gen_branch(g, n->b, false, g->abandon);
	return true;
}

static void gen_clause(struct generator *g, const struct clause *c);

/* The mark of -x calls the filters itself, since its clause may not. */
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
	g->clause = c;
	g->abandon = asm_label(&g->as);
	g->temporaries.count = 0;
	g->region = (struct region){ g->as.ops.count };
	if (c->test && !c->is_filtered)
		gen_branch(g, c->test, false, g->abandon);
	if (c->is_filtered && !(c->test && filtered_test(g, c->test)))
		filter(g);
	if (c->mark)
		gen_mark(g, c);
	if (c->is_filtered)
		asm_store_number(&g->as, 4, REG_FIRE, offsetof(struct dw_fire, reported), true);
	if (c->prints) {
		g->region.start = g->as.ops.count;
		location_address(g, R1, record);
		asm_alu(&g->as, BPF_MOV, R2, REG_FIRE);
		asm_number(&g->as, R3, c->number);
		asm_call(&g->as, "dw_open_record");
	}
	statements(g, &c->body);
	if (c->prints) {
		bool own = g->class->probes.at[0]->flags & PROBE_OWN_RING;

		asm_named_map(&g->as, R1, own ? "dw_own_ring" : "dw_ring");
		location_address(g, R2, record);
		asm_number(&g->as, R3, g->record_size);
		asm_call(&g->as, "dw_send");
	}
	asm_mark(&g->as, g->abandon);
	if (c->may_end_firing) {
		asm_load(&g->as, 4, R0, REG_FIRE, offsetof(struct dw_fire, has_exited));
		asm_jump_if_number(&g->as, BPF_JNE, R0, 0, g->finish);
	}
}

static bool is_not_trivial(const struct node *n)
{
	if (n->kind == N_VARIABLE)
		return n->variable->scope == SCOPE_THIS || n->list.count;
	if (n->kind == N_BINARY)
		return is_costly(n);
	return n->kind != N_NUMBER && n->kind != N_FIRE && n->kind != N_CAST;
}

/* The first operand of a chain of &&, if it is trivial to evaluate; else NULL. */
static const struct node *first_condition(const struct node *test)
{
	while (test && is_and(test))
		test = test->a;
	return tree_has(test, is_not_trivial) ? NULL : test;
}

/* The tests of many clauses lie far apart in the code, so failing each in turn misses the
 * instruction cache often. If errno and a few trivial conditions can show that all will fail, those
 * are tested first. */
static void gen_early_exit(struct generator *g)
{
	label busy = asm_label(&g->as);
	size_t skipped = 0;

	vec_each(c, &g->class->clauses) {
		if (clause_needs_error(*c))
			skipped++;
		else if (!first_condition((*c)->test))
			return;
	}
	if (skipped < LEAST_TESTS_SKIPPED)
		return;
	asm_load(&g->as, 4, R0, REG_FIRE, offsetof(struct dw_fire, error));
	asm_jump_if_number(&g->as, BPF_JNE, R0, 0, busy);
	vec_each(c, &g->class->clauses) {
		g->region = (struct region){ g->as.ops.count };
		if (!clause_needs_error(*c))
			gen_branch(g, first_condition((*c)->test), true, busy);
	}
	asm_jump(&g->as, g->finish);
	asm_mark(&g->as, busy);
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

void check_length(struct generator *g)
{
	if (g->as.ops.count > 2 * (size_t)INT16_MAX)
		too_long(g);
}

static void gen_class(struct generator *g, struct class *class)
{
	g->class = class;
	g->as = (struct assembler){ g->arena };
	g->finish = asm_label(&g->as);
	g->watermark = (struct watermark){ .top = FRAME_RECORD };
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
	gen_early_exit(g);
	vec_each(c, &class->clauses) {
		gen_clause(g, *c);
		check_length(g);
	}
	epilogue(g);
	if (!asm_finish(&g->as, &class->code))
		too_long(g);
}

void generate(struct arena *a, struct trap *trap, struct program *p)
{
	struct generator g = { a, trap, p, .tables = { a } };

	place_variables(&g);
	place_aggregations(&g);
	vec_each(class, &p->classes)
		gen_class(&g, *class);
	add_data(&g, NULL, sizeof(struct dw_str));
	p->maps.at[DATA_MAP].value_size = (uint32_t)p->data.length;
}

/* The whole program: which probes run which clauses, and the rounds that infer types. */
#include "d/check/checker.h"

#include "bpf/abi.h"

#define NODE_BUDGET 400000
#define MAX_DESCRIPTIONS 5000 /* each is a search of all probes */
#define MAX_ROUNDS 64
#define PATIENT_ROUNDS 8

static int by_address(const void *a, const void *b)
{
	const struct probe *x = *(const struct probe *const *)a,
			   *y = *(const struct probe *const *)b;

	return (x > y) - (x < y);
}

static int by_id(const void *a, const void *b)
{
	return (int)(*(const struct probe *const *)a)->id -
	       (int)(*(const struct probe *const *)b)->id;
}

static bool covers(const struct bound *b, const struct probe *p)
{
	return !b->decl->probes.count ||
	       (b->probes.count && bsearch(&p, b->probes.at, b->probes.count,
					   sizeof(const struct probe *), by_address));
}

bool bound_covers(const struct bound *b, const struct class *class)
{
	return covers(b, class->probes.at[0]);
}

static bool enables(const struct bound *b)
{
	return b->decl->kind == DECL_CLAUSE || b->decl->kind == DECL_EVENT ||
	       b->decl->kind == DECL_FINDING;
}

static void sort_unique(probes *list)
{
	size_t kept = 0;

	if (list->count)
		qsort(list->at, list->count, sizeof(const struct probe *), by_address);
	for (size_t i = 0; i < list->count; i++)
		if (!kept || list->at[kept - 1] != list->at[i])
			list->at[kept++] = list->at[i];
	list->count = kept;
}

/* Only what enables a probe has to find one: a field may be for probes that this kernel lacks. */
static void match(struct checker *c, struct bound *b, struct diag *d)
{
	vec_each(one, &b->decl->probes) {
		if (++c->descriptions > MAX_DESCRIPTIONS)
			trap_fail(c->trap, one->place,
				  "the script names over %d probes by here; merge clauses, or use "
				  "globs",
				  MAX_DESCRIPTIONS);
		diag_clear(d);
		if (c->world->match(c->world->context, one->text, &b->probes, d) < 0 &&
		    enables(b) && !program_option(c->program, "zdefs")) {
			c->unsupported = d->unsupported;
			trap_fail(c->trap,
				  c->space->profile || b->decl->kind == DECL_EVENT
					  ? (struct place){ 0 }
					  : one->place,
				  "%.1000s", d->text);
		}
	}
	sort_unique(&b->probes);
}

static void enter_space(struct checker *c, const char *profile)
{
	c->space = arena_new(c->arena, struct space);
	c->space->profile = profile;
	vec_push(c->arena, &c->spaces, c->space);
	if (profile)
		vec_push(c->arena, &c->program->profiles, profile);
}

static void bind(struct checker *c, const decls *all)
{
	struct diag *scratch = arena_new(c->arena, struct diag);

	vec_each(each, all) {
		struct decl *d = *each;
		bool shareable = d->kind == DECL_INLINE || d->kind == DECL_FIELD ||
				 d->kind == DECL_PROCESS || d->kind == DECL_TYPE;

		if (c->space == &c->library && !shareable)
			trap_fail(c->trap, d->place,
				  "a library file holds only inlines and fields; move this to a "
				  "profile");
		if (d->kind == DECL_OPTION) {
			vec_push(c->arena, &c->program->options, d);
		} else if (d->kind == DECL_PROFILE) {
			enter_space(c, d->name);
		} else if (d->kind == DECL_REPORT) {
			declare_report(c, d);
		} else if (d->kind == DECL_VARIABLE) {
			declare_variable(c, d);
			bind(c, &d->children);
		} else if (d->kind == DECL_TYPE) {
			bind(c, &d->children);
		} else if (d->kind == DECL_NAME || d->kind == DECL_WHEN || d->kind == DECL_TEST) {
			trap_fail(c->trap, d->place,
				  "this is a profile, not a script; run it with -X and its path");
		} else {
			struct bound *b = arena_new(c->arena, struct bound);

			*b = (struct bound){ d };
			match(c, b, scratch);
			vec_push(c->arena, &c->space->bound, b);
			if (d->kind == DECL_FINDING)
				declare_finding(c, b);
		}
	}
}

/* A declaration may hold a constant expression, which is checked as if at a probe with nothing. */
static void declare_all(struct checker *c, const decls *script)
{
	static const struct probe nothing = { "", "", "", "" };

	c->class = arena_new(c->arena, struct class);
	vec_push(c->arena, &c->class->probes, &nothing);
	c->clause = arena_new(c->arena, struct clause);
	c->budget = NODE_BUDGET;
	c->space = &c->library;
	bind(c, &c->library_decls);
	enter_space(c, NULL);
	bind(c, script);
}

static bool same_code(const struct checker *c, const struct probe *a, const struct probe *b)
{
	if (a->owner != b->owner || a->values != b->values || a->sites != b->sites ||
	    ((a->flags ^ b->flags) & ~(unsigned)PROBE_UNLISTED) || !streq(a->provider, b->provider))
		return false;
	if (!(a->flags & PROBE_ONE_OF_MANY) && !streq(a->name, b->name))
		return false;
	vec_each(s, &c->spaces)
		vec_each(bound, &(*s)->bound)
			if (covers(*bound, a) != covers(*bound, b))
				return false;
	return true;
}

static void classify(struct checker *c)
{
	probes enabled = { 0 };

	vec_each(s, &c->spaces)
		vec_each(b, &(*s)->bound)
			for (size_t i = 0; enables(*b) && i < (*b)->probes.count; i++)
				vec_push(c->arena, &enabled, (*b)->probes.at[i]);
	sort_unique(&enabled);
	if (!enabled.count)
		trap_fail(c->trap, (struct place){ 0 },
			  "the script enables no probe; add a clause such as BEGIN { ... }");
	qsort(enabled.at, enabled.count, sizeof(const struct probe *), by_id);
	vec_each(p, &enabled) {
		struct class *class = NULL;

		vec_each(known, &c->program->classes)
			if (!class && same_code(c, (*known)->probes.at[0], *p))
				class = *known;
		if (!class) {
			class = arena_new(c->arena, struct class);
			vec_push(c->arena, &c->program->classes, class);
		}
		vec_push(c->arena, &class->probes, *p);
	}
}

bool check_attempt(struct checker *c, void (*step)(struct checker *, void *), void *data,
		   struct trap *failure)
{
	const struct checker before = *c;

	c->trap = failure;
	if (!setjmp(failure->jump)) {
		step(c, data);
		c->trap = before.trap;
		return true;
	}
	c->trap = before.trap;
	c->bindings = before.bindings;
	c->binding_count = before.binding_count;
	c->depth = before.depth;
	return false;
}

static void check_and_drop(struct checker *c, void *n)
{
	check_statement(c, n);
}

/* While inferring, one statement's error must not hide what the others have to tell. */
static void infer(struct checker *c, struct node *n)
{
	struct trap ignored;

	if (n)
		check_attempt(c, check_and_drop, n, &ignored);
}

/* For -x. FreeBSD's clause 2 runs at every firing, and the script's own count from 3. */
static struct clause *mark_of(struct checker *c, const struct decl *d)
{
	size_t number = 3;

	if (!program_option(c->program, "trace"))
		return NULL;
	if (!c->class->clauses.count) {
		struct clause *fired = make_mark(c, d, 2);

		vec_push(c->arena, &c->class->clauses, fired);
	}
	vec_each(s, &c->spaces)
		vec_each(b, &(*s)->bound)
			number += enables(*b) && (*b)->decl->place.at < d->place.at;
	return make_mark(c, d, number);
}

static void check_clause(struct checker *c, const struct decl *d)
{
	struct clause *clause = arena_new(c->arena, struct clause), *mark = mark_of(c, d);

	*clause = (struct clause){ d->place, c->class, c->space->profile,
				   (unsigned)c->program->clauses.count, .mark = mark };
	c->clause = clause;
	clause->test = d->test ? check_condition(c, d->test) : NULL;
	if (d->body.count)
		add_statements(c, &d->body, &clause->body);
	else if (d->kind == DECL_FINDING)
		check_finding(c, d, &clause->body);
	else
		fill_event(c, d);
	if (c->class->probes.at[0]->flags & PROBE_UNFILTERED)
		clause->is_filtered = false;
	if (clause->number >= DW_MESSAGE)
		trap_fail(c->trap, d->place, "the script has too many clauses by here; shorten it");
	vec_push(c->arena, &c->class->clauses, clause);
	vec_push(c->arena, &c->program->clauses, clause);
}

static void infer_summing(struct checker *c, void *bound)
{
	const struct decl *d = ((const struct bound *)bound)->decl;

	if (d->kind == DECL_FINDING)
		check_finding(c, d, &c->clause->body);
	else
		infer_event(c, d);
}

static void visit(struct checker *c, const struct bound *b)
{
	struct clause scratch = { 0 };
	struct trap ignored;

	if (!c->inferring) {
		if (enables(b))
			check_clause(c, b->decl);
		return;
	}
	c->clause = &scratch;
	infer(c, b->decl->test);
	vec_each(statement, &b->decl->body)
		infer(c, *statement);
	if (enables(b) && !b->decl->body.count)
		check_attempt(c, infer_summing, (void *)b, &ignored);
	c->clause = NULL;
}

static void check_round(struct checker *c)
{
	c->learned = false;
	c->budget = NODE_BUDGET;
	vec_each(class, &c->program->classes) {
		c->class = *class;
		vec_each(s, &c->spaces) {
			c->space = *s;
			vec_each(b, &c->space->bound)
				if (bound_covers(*b, c->class))
					visit(c, *b);
		}
	}
}

/* What is only ever cleared or counted is an int. The others may yet get their types from those. */
static void assume_types(struct checker *c)
{
	for (int any = 0; any <= 1 && !c->learned; any++) {
		vec_each(v, &c->program->variables) {
			if (!(*v)->type && (any || (*v)->is_counted)) {
				(*v)->type = &type_int;
				c->learned = true;
			}
		}
	}
}

/* A variable's type may depend on any clause, so all are checked over and over, with their errors
 * ignored, until no type changes. Only the last round reports errors and keeps its trees. */
void check_program(struct checker *c, const decls *script)
{
	declare_all(c, script);
	classify(c);
	c->inferring = true;
	for (int round = 0; round < MAX_ROUNDS && (!round || (c->learned && c->budget)); round++) {
		c->impatient = round >= PATIENT_ROUNDS;
		check_round(c);
		arena_release(&c->drafts);
		if (!c->learned)
			assume_types(c);
	}
	c->inferring = false;
	check_round(c);
	if (c->program->report)
		finish_report(c);
}

/* The whole program: which probes run which clauses, and what an event is made of. */
#include "d/checker.h"

#include "bpf/stack_abi.h"

#define NODE_BUDGET 400000
#define MAX_DESCRIPTIONS 5000 /* each is a search of all probes */
#define MAX_ROUNDS 64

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

			*b = (struct bound){ d, c->space };
			match(c, b, scratch);
			vec_push(c->arena, &c->space->bound, b);
			if (d->kind == DECL_FINDING)
				declare_finding(c, b);
		}
	}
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
	check(c, n);
}

/* While inferring, one statement's error must not hide what the others have to tell. */
static void infer(struct checker *c, struct node *n)
{
	struct trap ignored;

	if (n)
		check_attempt(c, check_and_drop, n, &ignored);
}

static struct node *whole_stack(struct checker *c, const struct node *at, bool of_user,
				enum dw_stack_form which)
{
	static const struct type kernel = { TY_LATE, DW_KERNEL_STACK_SIZE, .name = "stack" },
				 user = { TY_LATE, DW_USER_STACK_SIZE, .name = "ustack" };
	struct node *form = make_number(c, at, &type_long, which);
	struct node *value =
		of_user ? make_routine(c, at, "dw_user_stack", &user, "of00", &form)
			: make_routine(c, at, "dw_kernel_stack", &kernel, "of0ct", &form);
	struct type *t = arena_new(c->arena, struct type);

	*t = *value->type;
	t->depth = at->kind == N_CALL ? check(c, at)->type->depth : 0;
	value->type = t;
	return make_action(c, at, (struct action){ ACTION_STACK }, (nodes){ &value, 1, 1 });
}

/* Alone, stack() and ustack() print. */
static struct node *check_statement(struct checker *c, const struct node *n)
{
	if (n->kind == N_CALL && has_word("stack ustack", n->text))
		return whole_stack(c, n, streq(n->text, "ustack"), DW_STACK_WHOLE);
	return check(c, n);
}

static void add_statements(struct checker *c, const nodes *body, nodes *out)
{
	vec_each(statement, body) {
		struct node *typed = check_statement(c, *statement);

		vec_push(c->arena, out, typed);
	}
}

static void add_details(struct checker *c, const struct decl *d)
{
	struct node guard = { N_GUARD, .type = &type_void };

	if (!d->test) {
		add_statements(c, &d->body, &c->clause->body);
		return;
	}
	guard.a = check_condition(c, d->test);
	if (guard.a->kind == N_NUMBER && !guard.a->number)
		return;
	add_statements(c, &d->body, &guard.list);

	struct node *typed = make_node(c, d->test, guard);

	vec_push(c->arena, &c->clause->body, typed);
}

static void add_action(struct checker *c, struct action action, struct node **values, size_t count)
{
	struct node *send = make_action(c, values[0], action, (nodes){ values, count, count });

	vec_push(c->arena, &c->clause->body, send);
}

static void add_field(struct checker *c, const struct decl *d, const char *name)
{
	struct node at = { N_NAME, d->place, .scope = SCOPE_THIS, .text = name };
	struct node *value = decay(c, check_field(c, &at));

	if (value->type->kind == TY_VOID || value->type->kind == TY_STRUCT)
		wrong_type(c, value, "a number or a string");
	if (value->type->kind != TY_PARTY && value->type->kind != TY_POINTER)
		add_action(c, (struct action){ ACTION_FIELD, name }, &value, 1);
}

static void add_fields(struct checker *c)
{
	static const char *const members[] = { "pid", "uid", "gid", "args" };

	vec_each(b, &c->space->bound) {
		const struct decl *d = (*b)->decl;

		if ((d->kind != DECL_FIELD && d->kind != DECL_PROCESS) ||
		    !bound_covers(*b, c->class) || find_bound(c, d->kind, d->name) != *b)
			continue;
		if (d->kind == DECL_FIELD)
			add_field(c, d, d->name);
		for (size_t i = 0; d->kind == DECL_PROCESS && i < ARRAY_SIZE(members); i++)
			add_field(c, d, arena_printf(c->arena, "%s%s", members[i], d->name));
	}
}

static void add_ancestry(struct checker *c, const struct node *at)
{
	static const struct type rows = { TY_LATE, DW_MAX_ANCESTORS * sizeof(struct dw_who),
					  .name = "ancestry" };
	struct node *actor = make_actor(c, at);
	struct node *values[] = { check_party_member(c, at, actor, "args"),
				  make_routine(c, at, "dw_ancestry", &rows, "o0", &actor) };

	c->program->reads_other_args = true;
	add_action(c, (struct action){ ACTION_ANCESTRY }, values, ARRAY_SIZE(values));
}

static const struct decl *last_decl(const struct checker *c, enum decl_kind kind)
{
	const struct decl *found = NULL;

	vec_each(b, &c->space->bound)
		if ((*b)->decl->kind == kind)
			found = (*b)->decl;
	return found;
}

/* What an event adds to in place of printing a line: the histogram, the table, or else NULL. */
static struct node *check_summing(struct checker *c)
{
	const struct decl *knob = last_decl(c, DECL_KNOB), *table = last_decl(c, DECL_TABLE);

	if (knob && program_option(c->program, "hist"))
		return check_histogram(c, knob);
	return table ? check_table(c, table) : NULL;
}

static void infer_summing(struct checker *c, void *bound)
{
	const struct decl *d = ((const struct bound *)bound)->decl;

	if (d->kind == DECL_FINDING) {
		check_finding(c, d, &c->clause->body);
		return;
	}
	if (c->world->wants_metrics)
		check_event_meters(c, d, last_decl(c, DECL_KNOB), &c->clause->body);
	check_summing(c);
}

static void add_stacks(struct checker *c, const struct node *at)
{
	for (int of_user = 0; of_user <= 1; of_user++) {
		struct node *send = whole_stack(c, at, of_user, DW_STACK_WHOLE);

		vec_push(c->arena, &c->clause->body, send);
	}
	if (c->class->probes.at[0]->flags & PROBE_WAKES) {
		struct node *send = whole_stack(c, at, false, DW_STACK_OF_SUBJECT);

		vec_push(c->arena, &c->clause->body, send);
	}
}

/* An event is a clause made of its profile's details. So is a clause without statements. */
static void fill_event(struct checker *c, const struct decl *d)
{
	struct node at = { .place = d->place }, *update = check_summing(c);

	if (c->world->wants_metrics)
		check_event_meters(c, d, last_decl(c, DECL_KNOB), &c->clause->body);
	if (update)
		vec_push(c->arena, &c->clause->body, update);
	if (update && (update->kind == N_GUARD ? update->list.at[0] : update)->kind == N_UPDATE)
		return;
	c->clause->is_event = c->clause->is_filtered = true;
	if (c->world->wants_fields)
		add_fields(c);
	vec_each(b, &c->space->bound)
		if ((*b)->decl->kind == DECL_DETAILS && bound_covers(*b, c->class))
			add_details(c, (*b)->decl);
	if (program_option(c->program, "ancestry"))
		add_ancestry(c, &at);
	if (program_option(c->program, "stack"))
		add_stacks(c, &at);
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

void check_program(struct checker *c, const decls *script)
{
	c->space = &c->library;
	bind(c, &c->library_decls);
	enter_space(c, NULL);
	bind(c, script);
	classify(c);
	c->inferring = true;
	for (int round = 0; round < MAX_ROUNDS && (!round || (c->learned && c->budget)); round++) {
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

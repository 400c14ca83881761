/* The whole program: its declarations, the probes that they name, and each clause at each class. */
#include "d/check/checker.h"

#include "base/units.h"
#include "bpf/abi.h"

#define MAX_DESCRIPTIONS 5000 /* each is a search of all probes */
#define MAX_OPTIONS 1000
#define DTRACE_STRING_SIZE 256

void spend(struct checker *c, struct place at, size_t steps)
{
	if (steps < c->budget) {
		c->budget -= steps;
		return;
	}
	if (c->budget)
		c->exhausted = at;
	c->budget = 0;
	c->unresolved = false;
	trap_fail(c->trap, c->exhausted,
		  "the script is too large for the kernel by here; shorten it");
}

static int by_address(const void *a, const void *b)
{
	const struct probe *x = *(const struct probe *const *)a,
			   *y = *(const struct probe *const *)b;

	return (x > y) - (x < y);
}

bool bound_covers(const struct bound *b, const struct class *class)
{
	return !b->decl->probes.count ||
	       (b->probes.count && bsearch(class->probes.at, b->probes.at, b->probes.count,
					   sizeof(const struct probe *), by_address));
}

bool bound_enables(const struct bound *b)
{
	enum decl_kind kind = b->decl->kind;

	return kind == DECL_CLAUSE || kind == DECL_EVENT || kind == DECL_FACT ||
	       (decl_is_rule(b->decl) && !names_fact(b->decl));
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

/* Only a declaration that enables probes must match one. A field may be declared for probes that
 * this kernel lacks. */
static void match(struct checker *c, struct bound *b, struct diag *d)
{
	vec_each(one, &b->decl->probes) {
		if (++c->descriptions > MAX_DESCRIPTIONS)
			trap_fail(c->trap, one->place,
				  "the script names over %d probes by here; merge clauses, or use "
				  "globs",
				  MAX_DESCRIPTIONS);

		size_t before = b->probes.count;

		diag_clear(d);
		if (c->world->match(c->world->context, one->text, &b->probes, d) < 0 &&
		    bound_enables(b) && !program_option(c->program, "zdefs")) {
			c->unsupported = d->unsupported;
			trap_fail(c->trap,
				  c->symtab->profile || b->decl->kind == DECL_EVENT
					  ? (struct place){ 0 }
					  : one->place,
				  "%.1000s", d->text);
		}
		spend(c, one->place, (b->probes.count - before) / 2);
	}
	sort_unique(&b->probes);
}

static void open_space(struct checker *c, struct symtab *s)
{
	s->named_inlines.arena = s->named_fields.arena = s->named_processes.arena = c->arena;
	s->types.arena = s->externs.arena = c->arena;
	for (size_t i = 0; i < ARRAY_SIZE(s->variables); i++)
		s->variables[i].arena = s->usage[i].arena = c->arena;
	c->symtab = s;
}

static void enter_space(struct checker *c, const char *profile)
{
	open_space(c, arena_new(c->arena, struct symtab));
	c->symtab->profile = profile;
	vec_push(c->arena, &c->symtabs, c->symtab);
	if (profile)
		vec_push(c->arena, &c->program->profiles, profile);
}

/* A profile may redefine an inline for some of its names. Any other repetition is a mistake. */
static void check_unique(struct checker *c, const struct bound *b)
{
	const struct decl *d = b->decl, *earlier = b->earlier ? b->earlier->decl : NULL;
	bool may_redefine = c->symtab->profile || c->symtab == &c->library;

	if (!may_redefine && c->world->is_dtrace && is_reserved(c, d->name))
		check_fail(c, d, "%s is built in; choose another name", d->name);
	if (hash_find_text(&c->symtab->variables[SCOPE_GLOBAL], d->name) ||
	    (earlier && (!may_redefine || (d->flags | earlier->flags) & INLINE_OF_ENUM)))
		check_fail(c, d, "%s is declared twice; rename one", d->name);
}

static void add_bound(struct checker *c, const struct decl *d)
{
	struct bound *b = arena_new(c->arena, struct bound);
	const struct bound *before = c->code.count ? c->code.at[c->code.count - 1] : NULL;
	struct symtab *s = c->symtab;
	struct diag scratch;

	*b = (struct bound){ d, .symtab = s };
	b->number = before ? before->number + bound_enables(before) : 0;
	if (!names_fact(d))
		match(c, b, &scratch);
	vec_push(c->arena, &s->bound, b);
	if (names_of(s, d->kind))
		b->earlier = hash_insert_text(names_of(s, d->kind), d->name, b);
	if (bound_enables(b) || (d->test && !names_fact(d)) || d->body.count)
		vec_push(c->arena, &c->code, b);
	if (d->kind == DECL_INLINE)
		check_unique(c, b);
	else if (d->kind == DECL_FIELD || d->kind == DECL_PROCESS)
		vec_push(c->arena, &s->fields, b);
	else if (d->kind == DECL_DETAILS)
		vec_push(c->arena, &s->details, b);
	else if (d->kind == DECL_KNOB)
		s->knob = d;
	else if (d->kind == DECL_TABLE)
		s->table = d;
	else if (d->kind == DECL_FACT)
		b->fact = declare_fact(c, b);
	else if (decl_is_rule(d))
		declare_rule(c, b);
}

static void add_option(struct checker *c, struct decl *d)
{
	if (c->program->options.count == MAX_OPTIONS)
		check_fail(c, d, "the script sets over %d options; drop those that repeat",
			   MAX_OPTIONS);
	vec_push(c->arena, &c->program->options, d);
}

static void bind(struct checker *c, const decls *all);

static void bind_one(struct checker *c, struct decl *d)
{
	switch (d->kind) {
	case DECL_OPTION:
		add_option(c, d);
		break;
	case DECL_REPORT:
		declare_report(c, d);
		break;
	case DECL_GROUP:
		bind(c, &d->children);
		break;
	case DECL_VARIABLE:
		declare_variable(c, d);
		break;
	case DECL_EXTERN:
		declare_extern(c, d);
		break;
	case DECL_ENUM:
		bind(c, &d->children);
		declare_type(c, d);
		break;
	case DECL_RECORD:
	case DECL_TYPEDEF:
		declare_type(c, d);
		break;
	case DECL_TRANSLATOR:
		vec_push(c->arena, &c->symtab->translators, d);
		break;
	case DECL_INCLUDE:
		check_fail(c, d,
			   "only a profile can include files; give this one a name declaration, "
			   "and run it with -X and its path");
	case DECL_NAME:
	case DECL_WHEN:
	case DECL_TEST:
		check_fail(c, d, "this is a profile, not a script; run it with -X and its path");
	default:
		add_bound(c, d);
	}
}

static bool is_shareable(const struct decl *d)
{
	static const enum decl_kind kinds[] = { DECL_INLINE, DECL_FIELD,  DECL_PROCESS,
						DECL_GROUP,  DECL_EXTERN, DECL_TYPEDEF,
						DECL_RECORD, DECL_ENUM,	  DECL_TRANSLATOR };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (d->kind == kinds[i])
			return true;
	return false;
}

static void bind(struct checker *c, const decls *all)
{
	bool is_library = c->symtab == &c->library;

	vec_each(d, all)
		if ((*d)->kind == DECL_GROUP)
			announce_records(c, *d);
	vec_each(d, all) {
		if (is_library && (*d)->kind == DECL_WHEN) {
			vec_push(c->arena, &c->on_demand, *d);
			continue;
		}
		if (is_library && !is_shareable(*d))
			check_fail(c, *d,
				   "a library file holds only types, inlines and fields; move this "
				   "to a profile");
		if ((*d)->flags & INLINE_WEAK && (*d)->place.source == c->script)
			check_fail(c, *d, "only the library has weak inlines; drop the word");
		if (!is_library)
			note_usage(c, *d);
		bind_one(c, *d);
	}
}

/* A built-in variable that needs clauses of its own has them in the library, as `when NAME`. */
static void bind_profile(struct checker *c, const char *name, decls own)
{
	enter_space(c, name);
	bind(c, &own);
	vec_each(d, &c->on_demand)
		if (reads_builtin(c, (*d)->probes.at[0].text))
			bind(c, &(*d)->children);
}

static void bind_script(struct checker *c, const decls *script)
{
	const char *name = NULL;
	size_t first = 0;

	for (size_t i = 0; i <= script->count; i++) {
		if (i < script->count && script->at[i]->kind != DECL_PROFILE)
			continue;
		bind_profile(c, name,
			     i > first ? (decls){ script->at + first, i - first } : (decls){ 0 });
		name = i < script->count ? script->at[i]->name : NULL;
		first = i + 1;
	}
}

/* The sizes of structures depend on it, so it is needed first. run/settings.c checks the value. */
static uint32_t string_size(const decls *script)
{
	uint64_t size = DW_STR_CHARS + 1, given;

	vec_each(d, script)
		if ((*d)->kind == DECL_OPTION && streq((*d)->name, "strsize") && (*d)->words &&
		    parse_quantity((*d)->words, MEASURE_SIZE, 1, &given) && given)
			size = MIN(given, DW_STR_CHARS + 1);
	return (uint32_t)size;
}

/* run/settings.c refuses a value that is no number. */
uint64_t option_number(struct checker *c, const char *name, uint64_t otherwise)
{
	const struct decl *d = program_option(c->program, name);
	uint64_t value;

	return d && d->words && parse_digits(d->words, &value) && value ? value : otherwise;
}

void leave_probes(struct checker *c)
{
	static const struct probe nothing = { "", "", "", "" };

	c->class = arena_new(c->arena, struct class);
	vec_push(c->arena, &c->class->probes, &nothing);
	c->clause = arena_new(c->arena, struct clause);
}

/* A constant expression in a declaration belongs to no probe, so it is checked at a dummy one that
 * has no values. */
static void declare_all(struct checker *c, const decls *script)
{
	leave_probes(c);
	c->budget = CHECK_BUDGET;
	c->kernel_types.arena = c->kernel_constants.arena = c->arena;
	c->scratch_by_name.arena = c->arena;
	c->string_size = c->string_limit = string_size(script);
	/* A script that raises strsize only wants more room, so its strings are not cut to that
	 * size. */
	if (!c->world->is_dtrace && c->string_size >= DTRACE_STRING_SIZE)
		c->string_limit = DW_STR_CHARS + 1;
	open_space(c, &c->library);
	bind(c, &c->library_decls);
	bind_script(c, script);
}

bool check_attempt(struct checker *c, void (*step)(struct checker *, void *), void *data,
		   struct trap *failure)
{
	struct trap *trap = c->trap;
	struct binding *bindings = c->bindings;
	size_t binding_count = c->binding_count;
	struct clause *clause = c->clause, *whole = c->whole;
	unsigned depth = c->depth;

	c->trap = failure;
	if (!setjmp(failure->jump)) {
		step(c, data);
		c->trap = trap;
		return true;
	}
	c->trap = trap;
	c->bindings = bindings;
	c->binding_count = binding_count;
	c->depth = depth;
	c->clause = clause;
	c->whole = whole;
	return false;
}

/* For -x. FreeBSD's clause 2 runs at every firing, and the script's own count from 3. */
static struct clause *mark_of(struct checker *c, const struct bound *b)
{
	if (!program_option(c->program, "trace"))
		return NULL;
	if (!c->class->clauses.count) {
		struct clause *fired = make_mark(c, b->decl, 2);

		vec_push(c->arena, &c->class->clauses, fired);
	}
	return make_mark(c, b->decl, 3 + b->number);
}

/* How many values of D's epid a clause takes up at a class. */
static int64_t span_of(const struct class *class)
{
	return class->probes.at[class->probes.count - 1]->id - class->probes.at[0]->id + 1;
}

static void number_enablings(struct checker *c)
{
	int64_t next = 1;

	vec_each(b, &c->code) {
		(*b)->next_epid = next;
		vec_each(class, &c->program->classes)
			if (bound_enables(*b) && bound_covers(*b, *class))
				next += span_of(*class);
	}
}

static void check_clause(struct checker *c, struct bound *b)
{
	const struct decl *d = b->decl;
	struct clause *mark = mark_of(c, b), *clause = add_clause(c, d->place);

	clause->mark = mark;
	clause->epid = b->next_epid - c->class->probes.at[0]->id;
	b->next_epid += span_of(c->class);
	c->clause = clause;
	clause->test = d->test ? check_condition(c, d->test) : NULL;
	if (d->body.count)
		check_body(c, &d->body);
	else if (b->fact)
		check_fact(c, b->fact, &clause->body);
	else
		fill_event(c, d);
	if (c->class->probes.at[0]->flags & PROBE_UNFILTERED)
		clause->is_filtered = false;

	/* Later stages visit a shared subtree once for each use, so the budget counts it that
	 * way. */
	spend(c, d->place, tree_depth(clause->test));
	vec_each(statement, &clause->body)
		spend(c, (*statement)->place, (*statement)->depth);
	vec_push(c->arena, &c->class->clauses, clause);
}

static void check_class(struct checker *c, struct class *class)
{
	c->class = class;
	hash_free(&c->scratch_by_name);
	if (class->probes.at[0]->flags & PROBE_ON_FAULT)
		c->program->error_class = class;
	vec_each(b, &c->code) {
		c->symtab = (*b)->symtab;
		if (bound_enables(*b) && bound_covers(*b, class))
			check_clause(c, *b);
	}
}

bool check_program(struct checker *c, const decls *script)
{
	size_t typedefs = c->kernel_typedefs->count;

	declare_all(c, script);
	classify(c);
	infer_types(c);
	if (c->kernel_typedefs->count > typedefs)
		return false;
	c->budget = CHECK_BUDGET;
	number_enablings(c);
	vec_each(class, &c->program->classes)
		check_class(c, *class);
	if (c->program->report)
		finish_report(c);
	return true;
}

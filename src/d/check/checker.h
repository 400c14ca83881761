/* checker.h - what the parts of the checker share. */
#pragma once

#include "base/hash.h"
#include "d/program.h"
#include "d/routine.h"
#include "d/syntax/parse.h"
#include "d/variable.h"

/* A declaration with its probes looked up. */
struct bound {
	const struct decl *decl;
	probes probes; /* sorted by address */
	struct table *table;
	struct symtab *symtab;
	struct fact_kind *fact; /* that its clause sends */
	struct rule *rule;
	struct bound *earlier; /* the declaration of the same name before this one */
	size_t number;	       /* of one that enables probes: how many do so before it */
	int64_t next_epid;     /* of its clause at the next class */
};

typedef VEC(struct bound *) bounds;

/* The symbol table of a profile. The library has one too, which all the others see. */
struct symtab {
	const char *profile;
	bounds bound;		/* all of them */
	bounds fields, details; /* the first has the processes too */
	const struct decl *knob, *table;
	struct hash named_inlines, named_fields, named_processes; /* the last of each name */
	struct hash variables[SCOPE_THIS + 1];
	VEC(struct aggregation *) aggregations;
	struct hash types;   /* of struct declared_type, by tag or typedef */
	struct hash externs; /* their declarations */
	VEC(const struct decl *) translators;
	struct hash usage[SCOPE_THIS + 1]; /* of struct usage */
};

/* What the text of a script does with a name, wherever that is. */
struct usage {
	bool is_assigned;
	bool is_assigned_whole;		/* without brackets, so it is no associative array */
	size_t order;			/* how many names are mentioned before it */
	const struct node *first_value; /* that the text assigns to it */
};

/* An inline's parameter, while its value is being checked. */
struct binding {
	const char *name;
	struct node *value;
};

struct checker {
	struct arena *arena;
	struct trap *trap;
	const struct world *world;
	struct program *program;
	decls library_decls;
	const struct source *script;
	uint32_t string_size, string_limit; /* the option strsize, and where it cuts a value */
	VEC(const struct decl *) on_demand; /* the library's `when` blocks */
	struct arena drafts; /* the nodes that are made while inferring, which nothing keeps */
	struct symtab library;
	VEC(struct symtab *) symtabs;
	bounds code;		      /* the declarations that have a test or statements */
	struct hash *kernel_typedefs; /* names that the parser must take for types */
	struct hash kernel_types, kernel_constants;
	struct hash scratch_by_name; /* of the class at hand: see make_scratch() */

	/* Where it is. */
	struct class *class;
	struct clause *clause;
	struct symtab *symtab;
	struct rule_scope *rule_scope; /* set while an expression of a rule is checked */
	struct binding *bindings;
	size_t binding_count;
	unsigned depth;
	bool in_dead_branch; /* where an unknown name is no error, and needs no message */

	struct clause *whole; /* if that has parts, the clause whose statements are being checked */

	size_t budget;		     /* the steps that are left: see spend() */
	struct place exhausted;	     /* where they ran out */
	size_t temporaries;	     /* how many have been numbered */
	size_t descriptions;	     /* of probes, so far */
	struct inference *inferring; /* set while only the variables' types are sought */
	bool unresolved;	     /* the last error is ignored in a dead branch */
	bool unsupported;	     /* it was a probe that this kernel cannot have */
};

static inline struct arena *node_arena(struct checker *c)
{
	return c->inferring ? &c->drafts : c->arena;
}

/* Whether to reject here what DTrace rejects and dwatch, under its own name, accepts. */
static inline bool is_strict(const struct checker *c, const struct node *at)
{
	return c->world->is_dtrace && at->place.source == c->script;
}

#define check_fail(c, n, ...) trap_fail((c)->trap, (n)->place, __VA_ARGS__)

/* The steps that one pass over a program may take. */
#define CHECK_BUDGET 2400000

/* check.c. Returns false if it has added to c->kernel_typedefs: the script must be parsed again. */
bool check_program(struct checker *c, const decls *script);
uint64_t option_number(struct checker *c, const char *name, uint64_t otherwise);
void leave_probes(struct checker *c); /* for what is checked as if at a probe with no values */
bool bound_enables(const struct bound *b);
bool bound_covers(const struct bound *b, const struct class *class);

/* Counts work against the budget, and fails once that is gone. Every loop whose length a script
 * controls must call this, so that no script takes long to compile or to be refused. */
void spend(struct checker *c, struct place at, size_t steps);

/* Runs `step`. Returns false if it fails, with the message in `failure`. */
bool check_attempt(struct checker *c, void (*step)(struct checker *, void *), void *data,
		   struct trap *failure);

/* check_classes.c: sorts the enabled probes into program.classes. */
void classify(struct checker *c);

/* check_infer.c. Outside infer_types(), the others do nothing. */
void infer_types(struct checker *c);
void infer_depends_on(struct checker *c, const char *name);
void infer_changed(struct checker *c, const char *name);
void infer_lacks(struct checker *c, const struct node *name);
bool infer_is_diverging(const struct checker *c);

/* check_usage.c */
void note_usage(struct checker *c, const struct decl *d);
/* Whether the script reads this name, and neither assigns it nor declares it as an inline. */
bool reads_builtin(struct checker *c, const char *name);
struct usage usage_of(const struct checker *c, enum scope scope, const char *name);

/* check_declare.c */
void announce_records(struct checker *c, const struct decl *group);
void declare_type(struct checker *c, const struct decl *d);
void declare_extern(struct checker *c, const struct decl *d);
const struct type *resolve_type(struct checker *c, const struct node *at, struct type_name name);
/* The same, but a structure that nothing defines is taken as an incomplete one. */
const struct type *resolve_or_announce(struct checker *c, const struct node *at,
				       struct type_name name);
const struct type *type_named(struct checker *c, const struct node *at, const char *text);
const struct type *stored_string(struct checker *c); /* as a declaration has it */
const char *spelled_as(struct checker *c, struct type_name name, const struct type *t);
bool is_kernel_typedef(struct checker *c, const struct node *name);
struct node *check_kernel_name(struct checker *c, const struct node *n, bool wants_address);

/* check_translate.c. An N_XLATE is kept only until its member is known: see check_lazily(). */
struct node *check_xlate(struct checker *c, const struct node *n);
struct node *translate(struct checker *c, const struct node *at, struct node *value,
		       const struct type *to); /* or NULL */
bool translates_member(const struct node *xlate, const char *member);
struct node *translated_member(struct checker *c, const struct node *at, struct node *xlate,
			       const char *member);
struct node *translated_whole(struct checker *c, struct node *xlate);
void check_translator(struct checker *c, const struct decl *d);

/* check_memory.c */
struct node *make_load(struct checker *c, const struct node *at, struct node *address,
		       const struct type *t);
struct node *make_alloca(struct checker *c, const struct node *at, struct node *size);
struct node *make_store(struct checker *c, const struct node *at, struct node *target,
			struct node *value);
struct node *address_of(struct checker *c, struct node *n);
struct node *member_of(struct checker *c, const struct node *at, struct node *object,
		       const struct member *m);
struct node *element_of(struct checker *c, const struct node *at, struct node *array,
			struct node *index);
struct node *check_store(struct checker *c, const struct node *n);
struct node *check_alloca(struct checker *c, const struct node *call);
struct node *check_bcopy(struct checker *c, const struct node *call);
struct node *check_copyin(struct checker *c, const struct node *call);
struct node *check_copyinto(struct checker *c, const struct node *call);

/* check_statement.c */
struct node *check_statement(struct checker *c, const struct node *n);
void add_statements(struct checker *c, const nodes *body, nodes *out);
void check_body(struct checker *c, const nodes *body); /* of c->clause */
struct clause *add_clause(struct checker *c, struct place at);

/* Fails unless an action with these traits can follow the earlier ones of its clause. */
void note_action(struct checker *c, const struct node *at, unsigned traits);

/* check_event.c */
struct node *whole_stack(struct checker *c, const struct node *at, bool of_user, unsigned which);
void fill_event(struct checker *c, const struct decl *d);
void infer_event(struct checker *c, const struct decl *d);

/* check_expression.c */
struct node *check(struct checker *c, const struct node *n);
struct node *check_lazily(struct checker *c, const struct node *n); /* it may give an N_XLATE */
struct node *make_comma(struct checker *c, struct node *first, struct node *second);

/* A branch that a constant test such as probename == "entry" rules out may use values that this
 * probe lacks. Returns NULL in that case, and otherwise what `how` makes of it. */
struct node *check_dead_branch(struct checker *c, const struct node *test, const struct node *n,
			       struct node *(*how)(struct checker *, const struct node *));
struct node *to_condition(struct checker *c, struct node *value);
struct node *check_condition(struct checker *c, const struct node *n);
struct node *check_binary(struct checker *c, const struct node *at, int op, struct node *a,
			  struct node *b);
void check_divisor(struct checker *c, const struct node *n, const struct node *divisor);
struct node *check_choice(struct checker *c, const struct node *at, struct node *test,
			  struct node *yes, struct node *no);

/* check_temporary.c: for a value that is used several times, but must be computed once.
 * bind_temporary() adds an N_LET to `lets` and returns the node that reads it. wrap_in_lets() puts
 * those around the tree that uses them. */
bool needs_temporary(const struct node *n);
struct node *bind_temporary(struct checker *c, struct node *value, nodes *lets);
struct node *wrap_in_lets(struct checker *c, const nodes *lets, struct node *body);

/* check_taint.c: notes that `to` can hold this value. */
void add_taint(struct checker *c, struct taint *to, const struct node *value);

/* check_macro.c */
struct node *check_macro(struct checker *c, const struct node *n);

/* check_type.c */
struct node *check_sizeof(struct checker *c, const struct node *n);
struct node *check_offsetof(struct checker *c, const struct node *n);
struct node *make_node(struct checker *c, const struct node *at, struct node with);
struct node *make_number(struct checker *c, const struct node *at, const struct type *t,
			 uint64_t n);
struct node *make_string(struct checker *c, const struct node *at, const char *text);

/* These fail if the value needs a cast to become a pointer of that type. Unless is_strict(), the
 * second lets any pointer or 64-bit integer pass. */
void require_pointer_type(struct checker *c, const struct node *value, const struct type *to);
void check_pointer_source(struct checker *c, const struct node *value, const struct type *to);

/* As convert(), or as assignable() if is_strict(). */
struct node *coerce(struct checker *c, struct node *value, const struct type *to);

/* As convert(), but only where an assignment needs no cast. */
struct node *assignable(struct checker *c, struct node *value, const struct type *to);

/* Cuts a string to the option strsize. */
struct node *within_strsize(struct checker *c, struct node *n);
struct member find_member(struct checker *c, const struct node *name, const struct type *of);
bool is_zero(const struct node *n);
bool reads_as_string(const struct node *n);
struct node *storable(struct checker *c, struct node *n);
struct node *decay(struct checker *c, struct node *n);
struct node *to_scalar(struct checker *c, struct node *n);
struct node *to_integer(struct checker *c, struct node *n); /* or a pointer, unless is_strict() */
struct node *to_string(struct checker *c, struct node *n);
struct node *string_at(struct checker *c, struct node *n);
struct node *convert(struct checker *c, struct node *n, const struct type *to);
_Noreturn void wrong_type(struct checker *c, const struct node *n, const char *wanted);

/* check_name.c */
void note_read(struct checker *c, const char *value); /* for class.values_read */
struct node *check_name(struct checker *c, const struct node *name, const nodes *keys);
struct node *check_probe_value(struct checker *c, const struct node *n);
struct node *check_party_member(struct checker *c, const struct node *at, struct node *party,
				const char *member);
struct node *check_field(struct checker *c, const struct node *name);
struct node *from_fire(struct checker *c, const struct node *at, size_t offset,
		       const struct type *t);
struct node *make_actor(struct checker *c, const struct node *at);
bool is_reserved(const struct checker *c, const char *name); /* no variable hides it */
bool name_is_taken(struct checker *c, const struct node *name);
struct hash *names_of(struct symtab *s, enum decl_kind kind);
struct bound *find_bound(struct checker *c, enum decl_kind kind, const char *name);

/* check_inline.c */
struct node *check_inline(struct checker *c, const struct node *name, struct bound *b,
			  const nodes *keys);
void check_unused_inline(struct checker *c, struct bound *b);
struct node *check_probe_part(struct checker *c, const struct node *name, size_t offset);

/* check_variable.c */
void declare_variable(struct checker *c, const struct decl *d);
struct variable *find_variable(struct checker *c, const struct node *name);
struct node *hidden_local(struct checker *c, const struct node *at, const char *name,
			  const struct type *t);
struct variable *make_scratch(struct checker *c, const char *name, const struct type *t);
struct node *check_variable(struct checker *c, const struct node *name, struct variable *v,
			    const nodes *keys);
struct node *check_assignment(struct checker *c, const struct node *n);
bool can_be_atomic(const struct variable *v, const struct type *t, int op,
		   const struct node *operand);
void bind_keys(struct checker *c, struct node *variable, nodes *lets);
const struct type *key_type(struct checker *c, const struct node *at, const struct type *t);

/* Makes `*known`, a type of the variable or aggregation `name`, hold values of type `seen` too. */
void widen(struct checker *c, const char *name, const struct type **known, const struct type *seen);

/* check_print.c */
struct node *check_trace(struct checker *c, const struct node *call);
struct node *check_tracemem(struct checker *c, const struct node *call);
struct node *check_print(struct checker *c, const struct node *call);

/* check_speculation.c */
struct node *check_speculation(struct checker *c, const struct node *call);
struct node *check_speculate(struct checker *c, const struct node *call);
struct node *check_commit(struct checker *c, const struct node *call);
struct node *check_discard(struct checker *c, const struct node *call);

/* check_stack.c: the built-in variables that look at stacks and registers. */
struct node *check_caller(struct checker *c, const struct node *name);
struct node *check_stackdepth(struct checker *c, const struct node *name);
struct node *check_ucaller(struct checker *c, const struct node *name);
struct node *check_ustackdepth(struct checker *c, const struct node *name);
struct node *check_uregs(struct checker *c, const struct node *name);

/* A deferred number as the kernel can compute it. Any other node is returned as it is. */
struct node *undeferred(struct checker *c, struct node *n);

/* check_action.c */
struct node *check_explain(struct checker *c, const struct node *call);
struct node *check_setopt(struct checker *c, const struct node *call);
struct node *check_freopen(struct checker *c, const struct node *call);
struct node *check_ftruncate(struct checker *c, const struct node *call);
struct node *check_raise(struct checker *c, const struct node *call);
struct node *check_stop(struct checker *c, const struct node *call);
struct node *check_system(struct checker *c, const struct node *call);
struct clause *make_mark(struct checker *c, const struct decl *d, size_t number);

/* check_aggregate.c */
int summary_of(const struct node *n); /* an enum summary_kind, or -1 */
bool is_summary(const struct node *call);
struct aggregation *find_aggregation(struct checker *c, const char *name);
struct node *check_update(struct checker *c, const struct node *n);
struct node *check_table(struct checker *c, const struct decl *table);
struct node *check_columns(struct checker *c, const struct decl *d, const char *name,
			   struct aggregation **rows);
void check_meter(struct checker *c, enum meter meter, const char *question, struct node *value,
		 nodes *out);
void check_event_meters(struct checker *c, const struct decl *event, const struct decl *knob,
			nodes *out);
struct node *check_histogram(struct checker *c, const struct decl *knob);

/* check_printa.c */
struct node *check_printa(struct checker *c, const struct node *call);
struct node *check_clear(struct checker *c, const struct node *call);
struct node *check_trunc(struct checker *c, const struct node *call);
struct node *check_normalize(struct checker *c, const struct node *call);
struct node *check_denormalize(struct checker *c, const struct node *call);

/* check_report.c */
void declare_report(struct checker *c, const struct decl *d);
const struct topic *find_topic(struct checker *c, const struct decl *d);
bool names_fact(const struct decl *d); /* whether it is a rule about facts, and not about probes */
const struct fact_kind *find_fact(struct checker *c, const struct decl *rule);
void check_column_names(struct checker *c, const struct decl *d, size_t most);
struct fact_kind *declare_fact(struct checker *c, const struct bound *b);
void check_fact(struct checker *c, struct fact_kind *kind, nodes *out);
void finish_report(struct checker *c);

/* check_rule.c */
void declare_rule(struct checker *c, struct bound *b);
struct node *check_rule_value(struct checker *c, const struct node *n);
void finish_rules(struct checker *c);

/* check_call.c */
void count_arguments(struct checker *c, const struct node *call, size_t least, size_t most);
struct node *check_formatted(struct checker *c, const struct node *call, enum action_kind kind);
struct node *call_function(struct checker *c, const struct node *at, const char *name,
			   const struct node *argument);
pieces check_format(struct checker *c, const struct node *n);
struct node *check_call(struct checker *c, const struct node *call);
const struct function *find_function(struct checker *c, const char *name); /* or NULL */

struct node *make_routine(struct checker *c, const struct node *at, struct routine r,
			  const struct type *result, struct node **values);
struct node *make_action(struct checker *c, const struct node *at, struct action action,
			 nodes values);

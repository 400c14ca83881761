/* Variables. One that is not declared takes a type that holds every value assigned to it. */
#include "d/check/checker.h"

#include "bpf/abi.h"

#define MAX_KEYS 8
#define MAX_LOCAL_OBJECT (256 << 10)
#define MAX_DYNAMIC_OBJECT (60 << 10) /* the kernel keeps at most 64 KB for a task in one map */
#define KEY_STRING_MAX 264	      /* a longer string is shortened: see enum key_kind */

struct variable *find_variable(struct checker *c, const struct node *name)
{
	infer_depends_on(c, name->text);
	return hash_find_text(&c->symtab->variables[name->scope], name->text);
}

static struct variable *add_variable(struct checker *c, const char *name, enum scope scope)
{
	struct variable *v = arena_new(c->arena, struct variable);

	v->name = name;
	v->scope = scope;
	hash_insert_text(&c->symtab->variables[scope], name, v);
	vec_push(c->arena, &c->program->variables, v);
	infer_changed(c, name);
	return v;
}

static void use_local(struct checker *c, struct variable *v)
{
	if (c->inferring || v->last_class == c->class)
		return;
	v->last_class = c->class;
	vec_push(c->arena, &c->class->locals, v);
}

/* A this-> variable for the compiler's own use. No script can spell `name`. */
struct node *hidden_local(struct checker *c, const struct node *at, const char *name,
			  const struct type *t)
{
	struct node local = { N_NAME, at->place, .scope = SCOPE_THIS, .text = name };
	struct variable *v = find_variable(c, &local);

	if (!v)
		v = add_variable(c, name, SCOPE_THIS);
	v->type = t;
	return check_variable(c, &local, v, NULL);
}

/* Returns scratch space in the frame. Calls with the same `name` pointer share it within a class; a
 * NULL name always gets new space. */
struct variable *make_scratch(struct checker *c, const char *name, const struct type *t)
{
	struct variable *v = name ? hash_find(&c->scratch_by_name, &name, sizeof(name)) : NULL;

	if (v && v->type->size == t->size)
		return v;
	v = arena_new(node_arena(c), struct variable);
	*v = (struct variable){ name, SCOPE_THIS, t, .is_scratch = true };
	if (name && !c->inferring)
		hash_insert(&c->scratch_by_name, &v->name, sizeof(name), v);
	use_local(c, v);
	return v;
}

static void check_storable(struct checker *c, const struct node *at, const struct type *t,
			   bool outlives_firing)
{
	if (t->kind == TY_VOID)
		check_fail(c, at, "this has no value to keep");
	if (t->kind == TY_FLOAT)
		check_fail(c, at, "D has no floating point; count in a smaller unit");
	if (type_is_object(t) ? !t->size : !type_is_scalar(t) && t->kind != TY_STRING)
		check_fail(c, at, "a variable cannot hold a %s; keep a member or a pointer",
			   type_spelling(c->arena, t));
	if (t->kind == TY_PARTY && outlives_firing)
		check_fail(c, at,
			   "a party is valid only while its probe fires; keep its ->pid, "
			   "->execname or ->key instead");
}

const struct type *key_type(struct checker *c, const struct node *at, const struct type *t)
{
	check_storable(c, at, t, true);
	if (type_is_object(t) && t->size > KEY_STRING_MAX)
		check_fail(c, at, "a key has at most %d bytes; use some members of this",
			   KEY_STRING_MAX);
	if (t->kind == TY_STRING)
		return type_string_of(c->arena, MIN(t->size, KEY_STRING_MAX));
	return t;
}

static bool is_same_variable(const struct variable *a, const struct variable *b)
{
	bool same = type_is_same(a->type, b->type) && a->type->is_signed == b->type->is_signed &&
		    a->keys.count == b->keys.count;

	for (size_t i = 0; same && i < a->keys.count; i++)
		same = type_is_same(a->keys.at[i], b->keys.at[i]);
	return same;
}

static void check_new_name(struct checker *c, const struct node *name)
{
	static const char keywords[] =
		"auto break case char const continue counter default double enum extern float "
		"import inline int long probe provider register restrict short signed static "
		"string struct translator typedef union unsigned void volatile";

	if (name->scope == SCOPE_GLOBAL && hash_find_text(&c->symtab->types, name->text))
		check_fail(c, name, "%s is a type; give the variable another name", name->text);
	if (is_strict(c, name) && (has_word(keywords, name->text) ||
				   (name->scope == SCOPE_GLOBAL && is_reserved(c, name->text))))
		check_fail(c, name, "D reserves the word %s; give the variable another name",
			   name->text);
}

/* As in C, a variable may be declared again with the same type, and a function is only noted. */
void declare_variable(struct checker *c, const struct decl *d)
{
	struct node at = { N_NAME, d->place, .scope = d->scope, .text = d->name };
	struct variable declared = { d->name, d->scope, resolve_type(c, &at, d->type),
				     .is_declared = true };
	const struct variable *known = find_variable(c, &at);

	if (d->type.is_function && !d->type.stars)
		return;
	check_new_name(c, &at);
	if (declared.type->kind == TY_STRING && c->string_limit <= DW_STR_CHARS)
		declared.type = stored_string(c);
	if (declared.type->kind != TY_FLOAT)
		check_storable(c, &at, declared.type, d->scope != SCOPE_THIS);
	if (d->parameters.count && d->scope == SCOPE_THIS)
		check_fail(c, d, "an associative array cannot be this->; use self-> or a global");
	vec_each(p, &d->parameters) {
		const struct type *t = key_type(c, &at, resolve_type(c, &at, p->type));

		vec_push(c->arena, &declared.keys, t);
	}
	if (known ? !is_same_variable(known, &declared)
		  : d->scope == SCOPE_GLOBAL && hash_find_text(&c->symtab->named_inlines, d->name))
		check_fail(c, &at, "%s is declared twice; remove one", d->name);
	if (!known)
		*add_variable(c, d->name, d->scope) = declared;
}

/* Among strings of one size a task's name wins, so that it still compares as one. */
static bool is_wider(const struct type *t, const struct type *than)
{
	return t->size > than->size || (t == &type_comm && t->size == than->size);
}

void widen(struct checker *c, const char *name, const struct type **known, const struct type *seen)
{
	const struct type *old = *known;

	if (seen == &type_args)
		seen = type_string_of(c->arena, seen->size);
	if (seen == &type_bool || (old && old->kind == TY_INT && seen->kind == TY_POINTER))
		seen = type_promote(seen);
	if (old && old->kind == TY_INT && seen->kind == TY_INT)
		*known = type_join(old, seen);
	else if (!old || (old->kind == seen->kind && is_wider(seen, old)))
		*known = seen;
	if (*known != old)
		infer_changed(c, name);
}

static nodes check_keys(struct checker *c, const struct node *name, struct variable *v,
			const nodes *keys)
{
	size_t count = keys ? keys->count : 0;
	nodes typed = { 0 };

	if (v->keys.count && v->scope == SCOPE_THIS)
		check_fail(c, name,
			   "a this-> array must be declared with its length, as in this int x[8]; "
			   "for other keys, use self-> or a global");
	if (count > MAX_KEYS)
		check_fail(c, name, "an array takes at most %d keys", MAX_KEYS);
	if (count != v->keys.count)
		check_fail(c, name, "%s takes %zu in its brackets elsewhere, but %zu here", v->name,
			   v->keys.count, count);
	for (size_t i = 0; i < count; i++) {
		struct node *key = storable(c, undeferred(c, check(c, keys->at[i])));

		if (!v->is_declared)
			widen(c, v->name, &v->keys.at[i], key_type(c, key, key->type));
		key = (v->is_declared ? assignable : coerce)(c, key, v->keys.at[i]);
		vec_push(c->arena, &typed, key);
	}
	return typed;
}

static uint32_t most_bytes(const struct variable *v)
{
	if (v->scope == SCOPE_THIS)
		return MAX_LOCAL_OBJECT;
	return v->scope == SCOPE_SELF || v->keys.count ? MAX_DYNAMIC_OBJECT : UINT32_MAX;
}

struct node *check_variable(struct checker *c, const struct node *name, struct variable *v,
			    const nodes *keys)
{
	nodes typed = check_keys(c, name, v, keys);

	if (!v->type)
		check_fail(c, name, "the type of %s is unknown; declare it", v->name);
	if (v->scope == SCOPE_THIS)
		use_local(c, v);
	if (v->scope == SCOPE_SELF && !(c->class->probes.at[0]->flags & PROBE_TASK_STORAGE))
		v->lacks_task_storage = true;
	if (v->type->size > most_bytes(v))
		check_fail(c, name, "%s has over %u KB; make it smaller, or a global without keys",
			   v->name, most_bytes(v) >> 10);
	if (v->type->kind == TY_FLOAT) /* nothing can be assigned to it */
		return make_number(c, name, v->type, 0);

	struct node *value = make_node(
		c, name,
		(struct node){ N_VARIABLE, .type = v->type, .variable = v, .list = typed });

	if (!type_is_object(v->type))
		return value;
	return make_node(c, name,
			 (struct node){ N_PART, .type = v->type, .a = value,
					.b = make_number(c, name, &type_long, 0) });
}

static struct variable *target_of(struct checker *c, const struct node *name, size_t key_count)
{
	struct variable *v = find_variable(c, name);

	if (v)
		return v;
	if (name_is_taken(c, name))
		check_fail(c, name,
			   "%s is not a variable and cannot be assigned; did you mean '=='?",
			   name->text);
	check_new_name(c, name);
	v = add_variable(c, name->text, name->scope);
	while (v->keys.count < key_count)
		vec_push(c->arena, &v->keys, NULL);
	return v;
}

/* Assigning 0 clears a variable of any type, so it says nothing about the type, except that 0L
 * makes an int long. A string that is built from itself, as in s = strjoin(s, "x"), would grow at
 * each round of inference, so it gets the largest size at once. As in DTrace, a variable that
 * starts as an unsigned long stays one. */
static void learn_type(struct checker *c, struct variable *v, const struct node *assignment,
		       const struct node *value)
{
	const struct type *t = value->type;

	if (v->is_declared || (is_zero(value) && (!v->type || type_sizeof(t) < 8)))
		return;
	if (infer_is_diverging(c) && t->kind == TY_STRING && v->type && v->type->size < t->size)
		t = &type_string;
	if (v->stays_unsigned)
		return;
	v->stays_unsigned = t == &type_ulong && (!v->type || v->type->kind == TY_INT) &&
			    usage_of(c, v->scope, v->name).first_value == assignment->b;
	if (v->stays_unsigned)
		v->type = NULL;
	widen(c, v->name, &v->type, t);
}

/* An update must read and write the same entry, so a key with a side effect goes into a temporary.
 * So does a string key, which is slow to compute and which the update could change. */
void bind_keys(struct checker *c, struct node *variable, nodes *lets)
{
	vec_each(key, &variable->list)
		if ((*key)->has_effect || (type_is_text((*key)->type) && (*key)->kind != N_STRING))
			*key = bind_temporary(c, *key, lets);
}

/* Other CPUs may update a global at the same moment. BPF has atomic forms of these operators. */
bool can_be_atomic(const struct variable *v, const struct type *t, int op,
		   const struct node *operand)
{
	return v->scope == SCOPE_GLOBAL && t->kind == TY_INT && t != &type_bool &&
	       operand->type->kind == TY_INT &&
	       (op == '+' || op == '-' || op == '&' || op == '|' || op == '^');
}

/* Whether name[...] is an element of an array with a length, or of what a pointer points at. */
static bool indexes_value(struct checker *c, const struct node *name)
{
	const struct variable *v = find_variable(c, name);

	return v ? !v->keys.count : usage_of(c, name->scope, name->text).is_assigned_whole;
}

/* Assigning 0 frees a structure that is self-> or in an associative array. */
static struct node *assign_object(struct checker *c, const struct node *n, struct node *target,
				  struct node *value)
{
	const struct variable *v = target->a->variable;

	if (is_zero(value) && (v->keys.count || v->scope == SCOPE_SELF))
		return make_node(c, n,
				 (struct node){ N_ASSIGN, .type = &type_void, .a = target->a });
	return make_store(c, n, target, value);
}

struct node *check_assignment(struct checker *c, const struct node *n)
{
	const nodes *keys = n->a->kind == N_INDEX ? &n->a->list : NULL;
	const struct node *name = without_index(n->a);

	if (name->kind == N_AGGREGATION)
		check_fail(c, n,
			   "adding to an aggregation has no value; make it a statement of its own");

	if (name->kind != N_NAME || (keys && indexes_value(c, name)))
		return check_store(c, n);

	struct variable *v = target_of(c, name, keys ? keys->count : 0);
	struct node *operand = undeferred(c, check(c, n->b));

	operand = v->is_declared && v->type->kind == TY_POINTER ? decay(c, operand)
								: storable(c, operand);

	struct node *value = operand, *target = NULL;
	nodes lets = { 0 };

	v->is_counted |= n->op || is_zero(value);
	if (n->op) {
		check_divisor(c, n, value);
		target = check_variable(c, name, v, keys);
		bind_keys(c, target, &lets);
		value = check_binary(c, n, n->op, target, value);
	}
	check_storable(c, value, value->type, v->scope != SCOPE_THIS);
	learn_type(c, v, n, value);
	if (!target)
		target = check_variable(c, name, v, keys);
	if (type_is_object(v->type))
		return assign_object(c, n, target, value);
	/* The copy that a pointer would lead to lasts only for the firing. */
	if (value->type->kind == TY_STRING && v->type->kind != TY_STRING &&
	    (v->type->kind != TY_POINTER || (value->kind != N_STRING && v->scope != SCOPE_THIS)))
		check_fail(c, value,
			   "%s is of type %s elsewhere; keep this string in another variable",
			   v->name, type_spelling(c->arena, v->type));
	if (!n->op)
		check_pointer_source(c, value, v->type);
	add_taint(c, &v->taint, value);

	struct node assignment = { N_ASSIGN, .type = v->type, .a = target,
				   .b = (v->is_declared ? assignable : coerce)(c, value, v->type),
				   .c = n->postfix ? target : NULL };

	if (can_be_atomic(v, v->type, n->op, operand)) {
		v->is_atomic = true;
		assignment = (struct node){ N_ASSIGN,	     .op = n->op, .postfix = n->postfix,
					    .type = v->type, .a = target, .b = operand };
	}
	return wrap_in_lets(c, &lets, make_node(c, n, assignment));
}

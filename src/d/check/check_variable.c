/* Variables. One that is not declared takes a type that holds every value assigned to it. */
#include "d/check/checker.h"

#include "bpf/abi.h"

#define MAX_KEYS 8
#define MAX_LENGTH 4096
#define MAX_LOCAL_LENGTH 256
#define KEY_STRING_MAX 264 /* a longer string is shortened: see enum key_kind */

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
	if (!type_is_scalar(t) && t->kind != TY_STRING)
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
	if (t->kind == TY_STRING)
		return type_string_of(c->arena, MIN(t->size, KEY_STRING_MAX));
	return t;
}

static void declare_length(struct checker *c, struct variable *v, const struct node *length)
{
	const struct node *n = check(c, length);
	unsigned most = v->scope == SCOPE_THIS ? MAX_LOCAL_LENGTH : MAX_LENGTH;

	if (n->kind != N_NUMBER || !n->number || n->number > most)
		check_fail(c, length, "the length of this array must be a constant from 1 to %u",
			   most);
	if (!type_is_scalar(v->type))
		check_fail(c, length, "a scalar array holds numbers; for strings, write [int]");
	v->length = (uint32_t)n->number;
	vec_push(c->arena, &v->keys, &type_long);
}

void declare_variable(struct checker *c, const struct decl *d)
{
	struct node at = { N_NAME, d->place, .scope = d->scope, .text = d->name };

	if (find_variable(c, &at) ||
	    (d->scope == SCOPE_GLOBAL && hash_find_text(&c->symtab->named_inlines, d->name)))
		check_fail(c, &at, "%s is declared twice; remove one", d->name);

	struct variable *v = add_variable(c, d->name, d->scope);

	v->is_declared = true;
	v->type = resolve_type(c, &at, d->type);
	check_storable(c, &at, v->type, d->scope != SCOPE_THIS);
	if (d->value)
		declare_length(c, v, d->value);
	vec_each(p, &d->parameters) {
		const struct type *t = key_type(c, &at, resolve_type(c, &at, p->type));

		vec_push(c->arena, &v->keys, t);
	}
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

	if (v->keys.count && !v->length && v->scope == SCOPE_THIS)
		check_fail(c, name,
			   "a this-> array must be declared with its length, as in this int x[8]; "
			   "for other keys, use self-> or a global");
	if (count > MAX_KEYS)
		check_fail(c, name, "an array takes at most %d keys", MAX_KEYS);
	if (count != v->keys.count)
		check_fail(c, name, "%s takes %zu in its brackets elsewhere, but %zu here", v->name,
			   v->keys.count, count);
	for (size_t i = 0; i < count; i++) {
		struct node *key = storable(c, check(c, keys->at[i]));

		if (!v->is_declared)
			widen(c, v->name, &v->keys.at[i], key_type(c, key, key->type));
		key = convert(c, key, v->keys.at[i]);
		if (v->length && key->kind == N_NUMBER && key->number >= v->length)
			check_fail(c, key, "the index of %s must be from 0 to %u", v->name,
				   v->length - 1);
		if (v->length)
			key = make_node(c, key,
					(struct node){ N_BOUNDED, .type = &type_long,
						       .number = v->length, .a = key });
		vec_push(c->arena, &typed, key);
	}
	return typed;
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
	return make_node(
		c, name,
		(struct node){ N_VARIABLE, .type = v->type, .variable = v, .list = typed });
}

static _Noreturn void refuse_write(struct checker *c, const struct node *at, const char *hint)
{
	check_fail(c, at, "dwatch cannot write into a string or through a pointer; %s", hint);
}

static struct variable *target_of(struct checker *c, const struct node *name, size_t key_count)
{
	if (name->kind == N_MEMBER || (name->kind == N_UNARY && name->op == '*'))
		refuse_write(c, name, "did you mean '=='?");
	if (name->kind != N_NAME)
		check_fail(c, name, "only a variable can be assigned; did you mean '=='?");

	struct variable *v = find_variable(c, name);

	if (v)
		return v;
	if (name_is_taken(c, name))
		check_fail(c, name,
			   "%s is not a variable and cannot be assigned; did you mean '=='?",
			   name->text);
	v = add_variable(c, name->text, name->scope);
	while (v->keys.count < key_count)
		vec_push(c->arena, &v->keys, NULL);
	return v;
}

/* Assigning 0 clears a variable of any type, so it says nothing about the type, except that 0L
 * makes an int long. A string that is built from itself, as in s = strjoin(s, "x"), would grow at
 * each round of inference, so it gets the largest size at once. */
static void learn_type(struct checker *c, struct variable *v, const struct node *value)
{
	const struct type *t = value->type;

	if (v->is_declared || (is_zero(value) && (!v->type || type_sizeof(t) < 8)))
		return;
	if (infer_is_diverging(c) && t->kind == TY_STRING && v->type && v->type->size < t->size)
		t = &type_string;
	widen(c, v->name, &v->type, t);
}

/* An update must read and write the same entry, so a key with a side effect goes into a temporary.
 * So does a string key, which is slow to compute and which the update could change. */
static void bind_keys(struct checker *c, struct node *target, nodes *lets)
{
	vec_each(each, &target->list) {
		struct node **key = (*each)->kind == N_BOUNDED ? &(*each)->a : each;

		if ((*key)->has_effect || (type_is_text((*key)->type) && (*key)->kind != N_STRING))
			*key = bind_temporary(c, *key, lets);
	}
}

/* Other CPUs may update a global at the same moment. BPF has atomic forms of these operators. */
static bool can_be_atomic(const struct variable *v, int op, const struct node *operand)
{
	return v->scope == SCOPE_GLOBAL && v->type->kind == TY_INT && v->type != &type_bool &&
	       operand->type->kind == TY_INT &&
	       (op == '+' || op == '-' || op == '&' || op == '|' || op == '^');
}

struct node *check_assignment(struct checker *c, const struct node *n)
{
	const nodes *keys = n->a->kind == N_INDEX ? &n->a->list : NULL;
	const struct node *name = keys ? n->a->a : n->a;

	if (name->kind == N_AGGREGATION)
		check_fail(c, n,
			   "adding to an aggregation has no value; make it a statement of its own");

	struct variable *v = target_of(c, name, keys ? keys->count : 0);

	if (keys && !v->keys.count && v->type &&
	    (v->type->kind == TY_POINTER || v->type->kind == TY_STRING))
		refuse_write(
			c, name,
			"a copy needs no NUL, so use stringof(copyin(address, size)), or substr()");

	struct node *operand = storable(c, check(c, n->b)), *value = operand, *target = NULL;
	nodes lets = { 0 };

	v->is_counted |= n->op || is_zero(value);
	if (n->op) {
		check_divisor(c, n, value);
		target = check_variable(c, name, v, keys);
		bind_keys(c, target, &lets);
		value = check_binary(c, n, n->op, target, value);
	}
	check_storable(c, value, value->type, v->scope != SCOPE_THIS);
	learn_type(c, v, value);
	if (!target)
		target = check_variable(c, name, v, keys);
	if (value->type->kind == TY_STRING && v->type->kind != TY_STRING)
		check_fail(c, value,
			   "%s is of type %s elsewhere; keep this string in another variable",
			   v->name, type_spelling(c->arena, v->type));
	if (!n->op)
		check_pointer_source(c, value, v->type);
	add_taint(c, &v->taint, value);

	struct node assignment = { N_ASSIGN, .type = v->type, .a = target,
				   .b = convert(c, value, v->type),
				   .c = n->postfix ? target : NULL };

	if (can_be_atomic(v, n->op, operand)) {
		v->is_atomic = true;
		assignment = (struct node){ N_ASSIGN,	     .op = n->op, .postfix = n->postfix,
					    .type = v->type, .a = target, .b = operand };
	}
	return wrap_in_lets(c, &lets, make_node(c, n, assignment));
}

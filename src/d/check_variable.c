/* Variables. One that is not declared takes the type of the widest value assigned to it. */
#include "d/checker.h"

#include "bpf/abi.h"

#define MAX_KEYS 8
#define MAX_LENGTH 4096
#define MAX_LOCAL_LENGTH 256
#define KEY_STRING_MAX 264 /* a longer string is cut to serve as a key */

struct variable *find_variable(const struct checker *c, const struct node *name)
{
	vec_each(v, &c->space->variables)
		if ((*v)->scope == name->scope && streq((*v)->name, name->text))
			return *v;
	return NULL;
}

static struct variable *add_variable(struct checker *c, const char *name, enum scope scope)
{
	struct variable *v = arena_new(c->arena, struct variable);

	v->name = name;
	v->scope = scope;
	vec_push(c->arena, &c->space->variables, v);
	vec_push(c->arena, &c->program->variables, v);
	c->learned = true;
	return v;
}

static void use_local(struct checker *c, struct variable *v)
{
	vec_each(known, &c->class->locals)
		if (*known == v)
			return;
	if (!c->inferring)
		vec_push(c->arena, &c->class->locals, v);
}

/* The same `name`, by address, is the same room. NULL always asks for new room. */
struct variable *make_scratch(struct checker *c, const char *name, const struct type *t)
{
	vec_each(known, &c->class->locals)
		if (name && (*known)->name == name && (*known)->type->size == t->size)
			return *known;

	struct variable *v = arena_new(c->arena, struct variable);

	*v = (struct variable){ name, SCOPE_THIS, t, .is_scratch = true };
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

/* No probe is at hand yet, so the length is a number, or the name of an inline that is one. */
static void declare_length(struct checker *c, struct variable *v, const struct node *length)
{
	const struct node *n = length->kind == N_MACRO ? check_macro(c, length) : length;
	unsigned most = v->scope == SCOPE_THIS ? MAX_LOCAL_LENGTH : MAX_LENGTH;

	vec_each(b, &c->space->bound)
		if (n->kind == N_NAME && (*b)->decl->kind == DECL_INLINE &&
		    streq((*b)->decl->name, n->text))
			n = (*b)->decl->value;
	if (n->kind != N_NUMBER || !n->number || n->number > most)
		check_fail(c, length, "the length of this array must be a number from 1 to %u",
			   most);
	if (!type_is_scalar(v->type))
		check_fail(c, length, "a scalar array holds numbers; for strings, write [int]");
	v->length = (uint32_t)n->number;
	v->has_keys = true;
	vec_push(c->arena, &v->keys, &type_long);
}

void declare_variable(struct checker *c, const struct decl *d)
{
	struct node at = { N_NAME, d->place, .scope = d->scope, .text = d->name };

	if (find_variable(c, &at))
		check_fail(c, &at, "%s is declared twice; remove one", d->name);

	struct variable *v = add_variable(c, d->name, d->scope);

	v->is_declared = true;
	v->has_keys = d->parameters.count > 0;
	v->type = resolve_type(c, &at, d->type);
	check_storable(c, &at, v->type, d->scope != SCOPE_THIS);
	if (d->value)
		declare_length(c, v, d->value);
	vec_each(p, &d->parameters) {
		const struct type *t = key_type(c, &at, resolve_type(c, &at, p->type));

		vec_push(c->arena, &v->keys, t);
	}
}

void widen(struct checker *c, const struct type **known, const struct type *seen)
{
	if (seen == &type_args)
		seen = type_string_of(c->arena, seen->size);
	if (!*known || ((*known)->kind == seen->kind && (*known)->size < seen->size)) {
		*known = seen;
		c->learned = true;
	}
}

static nodes check_keys(struct checker *c, const struct node *name, struct variable *v,
			const nodes *keys)
{
	size_t count = keys ? keys->count : 0;
	nodes typed = { 0 };

	if (v->has_keys && !v->length && v->scope == SCOPE_THIS)
		check_fail(c, name, "a this-> variable cannot be an array; use self-> or a global");
	if (count > MAX_KEYS)
		check_fail(c, name, "an array takes at most %d keys", MAX_KEYS);
	while (v->has_keys && !v->keys.count && typed.count < count)
		vec_push(c->arena, &typed, NULL);
	if (typed.count) {
		v->keys.at = arena_alloc(c->arena, count * sizeof(const struct type *));
		v->keys.count = v->keys.room = count;
	}
	if (count != v->keys.count || v->has_keys != (count > 0))
		check_fail(c, name, "%s takes %zu in its brackets elsewhere, but %zu here", v->name,
			   v->keys.count, count);
	typed.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct node *key = storable(c, check(c, keys->at[i]));

		if (!v->is_declared)
			widen(c, &v->keys.at[i], key_type(c, key, key->type));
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
		v->lacks_the_task = true;
	return make_node(
		c, name,
		(struct node){ N_VARIABLE, .type = v->type, .variable = v, .list = typed });
}

static bool is_assignment(const struct node *n)
{
	return n->kind == N_ASSIGN;
}

static struct variable *target_of(struct checker *c, const struct node *name, bool has_keys)
{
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
	v->has_keys = has_keys;
	return v;
}

struct node *check_assignment(struct checker *c, const struct node *n)
{
	const nodes *keys = n->a->kind == N_INDEX ? &n->a->list : NULL;
	const struct node *name = keys ? n->a->a : n->a;

	if (name->kind == N_AGGREGATION)
		return check_update(c, n);

	struct variable *v = target_of(c, name, keys);

	if (keys && !v->has_keys && v->type &&
	    (v->type->kind == TY_POINTER || v->type->kind == TY_STRING))
		check_fail(
			c, name,
			"dwatch cannot write into a string or through a pointer; a copy needs no "
			"NUL, so use stringof(copyin(address, size)), or substr()");

	struct node *value = storable(c, check(c, n->b)), *old = NULL;

	v->is_counted |= n->op || is_zero(value);
	if (n->op) {
		old = check_variable(c, name, v, keys);
		if (tree_has(old, is_assignment))
			check_fail(c, n, "the key of an update cannot assign; do that beforehand");
		value = check_binary(c, n, n->op, old, value);
	}
	check_storable(c, value, value->type, v->scope != SCOPE_THIS);
	if (!v->is_declared && !is_zero(value))
		widen(c, &v->type, value->type);

	struct node *target = check_variable(c, name, v, keys);

	return make_node(c, n,
			 (struct node){ N_ASSIGN, .type = v->type, .postfix = n->postfix,
					.a = target, .b = convert(c, value, v->type),
					.c = n->postfix ? old : NULL });
}

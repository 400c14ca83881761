/* Making typed nodes, and converting them from one type to another. */
#include "d/check/checker.h"

#include "bpf/abi.h"

/* Inlines and fields are expanded at each use, and a parameter's tree is shared between its uses.
 * A typed node's `depth` is its size once all that is written out. */
#define MAX_EXPANSION 20000

/* What these cost, in the steps of spend(). */
#define NODE_STEPS 4
#define BTF_SEARCH_STEPS 20000

static void add_child(struct node *n, const struct node *child)
{
	n->depth += tree_depth(child);
	n->has_effect |= child && child->has_effect;
}

struct node *make_node(struct checker *c, const struct node *at, struct node with)
{
	struct node *n = arena_new(node_arena(c), struct node);

	*n = with;
	n->place = at->place;
	n->depth = 1;
	n->has_effect = n->kind == N_ASSIGN || (n->kind == N_ROUTINE && streq(n->text, "dw_rand"));
	add_child(n, n->a);
	add_child(n, n->b);
	add_child(n, n->c);
	vec_each(item, &n->list)
		add_child(n, *item);
	spend(c, at->place, n->depth > MAX_EXPANSION ? SIZE_MAX : NODE_STEPS + n->list.count);
	return n;
}

struct node *make_number(struct checker *c, const struct node *at, const struct type *t, uint64_t n)
{
	return make_node(c, at, (struct node){ N_NUMBER, .type = t, .number = type_wrap(t, n) });
}

struct node *make_string(struct checker *c, const struct node *at, const char *text)
{
	size_t length = strlen(text);

	if (length > DW_STR_CHARS)
		check_fail(c, at, "a string holds at most %d bytes; shorten it", DW_STR_CHARS);
	spend(c, at->place, length / 16);
	return make_node(c, at,
			 (struct node){ N_STRING, .type = type_string_of(c->arena, length + 1),
					.text = text });
}

static const struct btf *kernel_types(struct checker *c, struct diag *d)
{
	const struct btf *of_module = c->class->probes.at[0]->types;

	return of_module ? of_module : c->world->kernel_types(c->world->context, d);
}

/* The outcome of a search through the kernel's types, which is too slow to repeat. */
struct kernel_type {
	const struct type *type; /* or NULL */
};

static struct kernel_type *find_kernel_type(struct checker *c, struct place at,
					    const struct btf *btf, const char *name)
{
	const char *key = arena_printf(c->arena, "%p %s", (const void *)btf, name);
	struct kernel_type *found = hash_find_text(&c->kernel_types, key);

	if (found)
		return found;
	/* Each module has types of its own, and is searched once for each name. */
	spend(c, at, c->class->probes.at[0]->types ? BTF_SEARCH_STEPS / 10 : BTF_SEARCH_STEPS);
	found = arena_new(c->arena, struct kernel_type);
	found->type = type_from_kernel(c->arena, btf, name, NULL);
	hash_insert_text(&c->kernel_types, key, found);
	return found;
}

static const struct type *kernel_type(struct checker *c, struct place at, const char *name)
{
	struct diag d = { 0 };
	const struct btf *btf = kernel_types(c, &d);

	if (!btf)
		trap_fail(c->trap, at, "%.900s", d.text);

	const struct type *t = find_kernel_type(c, at, btf, name)->type;
	struct nearest near = { 0 };

	if (t)
		return t;
	if (!c->inferring)
		type_from_kernel(c->arena, btf, name, &near);
	trap_fail(c->trap, at, "this kernel has no type '%s'%s", name,
		  nearest_hint(&near, "; 'bpftool btf dump' lists those that it has"));
}

bool is_kernel_typedef(struct checker *c, const struct node *name)
{
	const struct btf *btf = kernel_types(c, &(struct diag){ 0 });

	return btf && find_kernel_type(c, name->place, btf, name->text)->type;
}

const struct type *resolve_type(struct checker *c, const struct node *at, struct type_name name)
{
	const struct type *t = type_builtin(name.base);
	struct place where = name.place.source ? name.place : at->place;

	if (has_word("float double", name.base))
		trap_fail(c->trap, where, "D has no floating point; count in a smaller unit");
	if (!t)
		t = kernel_type(c, where, name.base);
	spend(c, where, name.stars);
	if (name.stars && (t->kind == TY_STRING || t->kind == TY_PARTY))
		trap_fail(c->trap, where, "nothing can point at a %s; drop the star", t->name);
	for (unsigned i = 0; i < name.stars; i++)
		t = type_pointer(c->arena, t);
	return t;
}

void wrong_type(struct checker *c, const struct node *n, const char *wanted)
{
	const char *hint = "";

	if (n->type->kind == TY_DEFERRED)
		check_fail(c, n,
			   "%s() becomes text only when it is printed, so it cannot be tested or "
			   "computed with; filter the printed lines with -r instead",
			   n->type->name);
	if (n->type->kind == TY_VOID)
		check_fail(c, n, "expected %s, but this has no value", wanted);
	if (n->type->kind == TY_INT && streq(wanted, "a string"))
		hint = "; use copyinstr() for a user address, or lltostr() for a number";
	if (n->type->kind == TY_STRING)
		hint = "; compare strings with == and join them with strjoin()";
	if (n->type->kind == TY_STRUCT)
		hint = "; name one of its members";
	check_fail(c, n, "expected %s, but this is of type %s%s", wanted,
		   type_spelling(c->arena, n->type), hint);
}

/* NULL converts to every type, and so does a field that this probe lacks. */
bool is_zero(const struct node *n)
{
	return n->kind == N_NUMBER && n->type->kind == TY_INT && !n->number;
}

bool reads_as_string(const struct node *n)
{
	const struct type *t = n->type;

	if (t->kind == TY_POINTER || t->kind == TY_ARRAY)
		return t->to->kind == TY_INT && t->to->size == 1;
	return t->kind == TY_STRING;
}

static struct node *retype(struct checker *c, struct node *n, const struct type *to)
{
	if (n->type == to)
		return n;
	if (n->kind == N_NUMBER)
		return make_number(c, n, to, n->number);
	return make_node(c, n, (struct node){ N_CAST, .type = to, .a = n });
}

/* An array stands for the address of its first element. */
struct node *decay(struct checker *c, struct node *n)
{
	if (n->type->kind != TY_ARRAY)
		return n;
	return retype(c, n->a, type_pointer(c->arena, n->type->to));
}

/* As decay(), but an array of characters stands for its text. */
struct node *storable(struct checker *c, struct node *n)
{
	return n->type->kind == TY_ARRAY && reads_as_string(n) ? to_string(c, n) : decay(c, n);
}

struct node *to_scalar(struct checker *c, struct node *n)
{
	n = decay(c, n);
	if (!type_is_scalar(n->type) || n->type->kind == TY_DEFERRED)
		wrong_type(c, n, "a number");
	return n;
}

struct node *to_string(struct checker *c, struct node *n)
{
	if (n->type->kind == TY_STRING)
		return n;
	if (is_zero(n))
		return make_string(c, n, "");
	if (!reads_as_string(n))
		wrong_type(c, n, "a string");

	bool bounded = n->type->kind == TY_ARRAY && n->type->size;
	struct node *args[] = { decay(c, n),
				make_number(c, n, &type_long, bounded ? n->type->size : -1ULL) };
	const struct type *t = bounded ? type_string_of(c->arena, n->type->size + 1) : &type_string;
	struct node *read = make_routine(c, n, "dw_stringof", t, "o01", args);

	read->fault = DW_FAULT_ADDRESS;
	return read;
}

/* As to_string(), but any number or pointer is the kernel address of one. */
struct node *string_at(struct checker *c, struct node *n)
{
	if (!reads_as_string(n) && !is_zero(n))
		n = retype(c, to_scalar(c, n), type_builtin("caddr_t"));
	return to_string(c, n);
}

struct node *convert(struct checker *c, struct node *n, const struct type *to)
{
	if (to->kind == TY_STRING)
		return to_string(c, n);
	if (to->kind == TY_DEFERRED) {
		if (is_zero(n) && type_is_scalar(to))
			return retype(c, n, to);
		if (n->type->deferred == to->deferred && n->type->depth != to->depth)
			check_fail(c, n, "this is %s elsewhere; give both the same depth",
				   type_spelling(c->arena, to));
		if (n->type->deferred != to->deferred)
			wrong_type(c, n, type_spelling(c->arena, to));
		return n;
	}
	if (!type_is_scalar(to))
		check_fail(c, n, "a value cannot be of type %s; use a pointer to it",
			   type_spelling(c->arena, to));
	n = to_scalar(c, n);
	if (to == &type_bool && n->type != to)
		n = check_binary(c, n, T_UNEQUAL, n, make_number(c, n, &type_int, 0));
	return retype(c, n, to);
}

/* Pointer arithmetic depends on the type, so an integer or another kind of pointer needs a cast. */
void check_pointer_source(struct checker *c, const struct node *value, const struct type *to)
{
	const struct type *from = value->type;

	if ((to->kind != TY_POINTER && to->kind != TY_PARTY) || is_zero(value) ||
	    !type_is_scalar(from))
		return;
	if (from->kind == to->kind &&
	    (to->kind == TY_PARTY || from->to->kind == TY_VOID || to->to->kind == TY_VOID ||
	     (from->to->kind == to->to->kind && from->to->size == to->to->size)))
		return;
	check_fail(c, value, "expected %s, but this is of type %s; cast it with (%s)",
		   type_spelling(c->arena, to), type_spelling(c->arena, from),
		   type_spelling(c->arena, to));
}

struct node *check_sizeof(struct checker *c, const struct node *n)
{
	const struct variable *v = n->a && n->a->kind == N_NAME ? find_variable(c, n->a) : NULL;

	if (v && v->length)
		return make_number(c, n, &type_ulong, (uint64_t)v->length * v->type->size);

	const struct type *t = n->a ? check(c, n->a)->type : resolve_type(c, n, n->type_name);

	if (t->kind == TY_VOID || t->kind == TY_DEFERRED)
		check_fail(c, n, "this has no size");
	return make_number(c, n, &type_ulong,
			   t->kind == TY_STRING ? DW_STR_CHARS + 1 : type_sizeof(t));
}

struct member find_member(struct checker *c, const struct node *name, const struct type *of)
{
	struct nearest near = { .typed = name->text };
	struct member m;

	spend(c, name->place, 20);
	if (type_member(c->arena, of, name->text, NULL, &m))
		return m;
	if (!c->inferring)
		type_member(c->arena, of, name->text, &near, &m);
	check_fail(c, name, "%s has no member '%s' in this kernel%s", of->name, name->text,
		   nearest_hint(&near, ""));
}

struct node *check_offsetof(struct checker *c, const struct node *n)
{
	const struct type *t = resolve_type(c, n, n->type_name);

	if (t->kind != TY_STRUCT)
		check_fail(c, n, "offsetof() takes a structure, not %s",
			   type_spelling(c->arena, t));

	struct member m = find_member(c, n, t);

	if (m.bits)
		check_fail(c, n, "%s is a bit field, which has no offset in bytes", n->text);
	return make_number(c, n, &type_ulong, m.bit_offset / 8);
}

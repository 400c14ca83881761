/* Making typed nodes, and converting them from one type to another. */
#include "d/check/checker.h"

#include "bpf/abi.h"

/* Inlines and fields are expanded at each use, and a parameter's tree is shared between its uses.
 * A typed node's `depth` is its size once all that is written out. */
#define MAX_EXPANSION 20000

struct node *make_node(struct checker *c, const struct node *at, struct node with)
{
	struct node *n = arena_new(node_arena(c), struct node);

	*n = with;
	n->place = at->place;
	n->depth = 1 + tree_depth(n->a) + tree_depth(n->b) + tree_depth(n->c);
	vec_each(item, &n->list)
		n->depth += tree_depth(*item);
	if (n->depth > MAX_EXPANSION || !c->budget)
		check_fail(c, at, "the script is too large for the kernel by here; shorten it");
	c->budget--;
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
	return make_node(c, at,
			 (struct node){ N_STRING, .type = type_string_of(c->arena, length + 1),
					.text = text });
}

static const struct btf *kernel_types(struct checker *c, const struct node *at)
{
	if (c->class->probes.at[0]->types)
		return c->class->probes.at[0]->types;

	struct diag *d = arena_new(c->arena, struct diag);
	const struct btf *btf = c->world->kernel_types(c->world->context, d);

	if (!btf)
		check_fail(c, at, "%.900s", d->text);
	return btf;
}

const struct type *resolve_type(struct checker *c, const struct node *at, struct type_name name)
{
	const struct type *t = type_builtin(name.base);
	struct place where = name.place.source ? name.place : at->place;
	struct nearest near = { 0 };

	if (has_word("float double", name.base))
		trap_fail(c->trap, where, "D has no floating point; count in a smaller unit");
	if (!t)
		t = type_from_kernel(c->arena, kernel_types(c, at), name.base, &near);
	if (!t)
		trap_fail(c->trap, where, "this kernel has no type '%s'%s", name.base,
			  nearest_hint(&near, "; 'bpftool btf dump' lists those that it has"));
	if (name.stars && (t->kind == TY_STRING || t->kind == TY_PARTY))
		trap_fail(c->trap, where, "nothing can point at a %s; drop the star", t->name);
	for (unsigned i = 0; i < name.stars; i++)
		t = type_pointer(c->arena, t);
	return t;
}

void wrong_type(struct checker *c, const struct node *n, const char *wanted)
{
	const char *hint = "";

	if (n->type->kind == TY_LATE)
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

/* NULL, and a field that this probe lacks, suit every type. */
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
	if (!type_is_scalar(n->type) || n->type->kind == TY_LATE)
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
	if (to->kind == TY_LATE) {
		if (is_zero(n) && type_is_scalar(to))
			return retype(c, n, to);
		if (n->type->late == to->late && n->type->depth != to->depth)
			check_fail(c, n, "this is %s elsewhere; give both the same depth",
				   type_spelling(c->arena, to));
		if (n->type->late != to->late)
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

struct node *check_sizeof(struct checker *c, const struct node *n)
{
	const struct variable *v = n->a && n->a->kind == N_NAME ? find_variable(c, n->a) : NULL;

	if (v && v->length)
		return make_number(c, n, &type_ulong, (uint64_t)v->length * v->type->size);

	const struct type *t = n->a ? check(c, n->a)->type : resolve_type(c, n, n->type_name);

	if (t->kind == TY_VOID || t->kind == TY_LATE)
		check_fail(c, n, "this has no size");
	return make_number(c, n, &type_ulong, t->kind == TY_STRING ? DW_STR_CHARS + 1 : t->size);
}

struct member find_member(struct checker *c, const struct node *name, const struct type *of)
{
	struct nearest near = { .typed = name->text };
	struct member m;

	if (!type_member(c->arena, of, &near, &m))
		check_fail(c, name, "%s has no member '%s' in this kernel%s", of->name, name->text,
			   nearest_hint(&near, ""));
	return m;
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

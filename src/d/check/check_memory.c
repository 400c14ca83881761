/* Structures, arrays and scratch memory: their parts, their addresses, and stores into them.
 *
 * A part of a variable is an N_PART, which generated code reaches directly. Whatever is behind a
 * pointer is an N_LOAD. A store there faults unless the pointer is into scratch memory, or into a
 * global or this-> variable. */
#include "d/check/checker.h"

#include "bpf/abi.h"

#define MAX_ALLOCA (64 << 10)
#define MAX_VARIED_ALLOCA (32 << 10) /* whose size is no constant */
#define MAX_COPYIN (DW_STR_CHARS + 1)

struct node *make_load(struct checker *c, const struct node *at, struct node *address,
		       const struct type *t)
{
	if (!type_alignment(t))
		check_fail(c, at, "the type of what this points at is unknown; cast the pointer");
	return make_node(c, at, (struct node){ N_LOAD, .type = t, .a = address });
}

/* A string has an address only once it is in a variable, or is a constant. */
static struct node *address_of_string(struct checker *c, struct node *n)
{
	if (n->kind != N_STRING)
		n = make_node(c, n,
			      (struct node){ N_FIELD, .type = n->type, .a = n,
					     .variable = make_scratch(c, NULL, n->type) });
	return make_node(c, n, (struct node){ N_ADDRESS, .type = type_builtin("caddr_t"), .a = n });
}

struct node *address_of(struct checker *c, struct node *n)
{
	const struct type *t = n->type->kind == TY_STRING ? type_builtin("char") : n->type;
	struct node whole = *n;

	if (n->kind == N_LOAD)
		return convert(c, n->a, type_pointer(c->arena, t));
	if (n->kind == N_PART) {
		n->a->variable->is_addressed = true;
		add_taint(c, &n->a->variable->taint,
			  &(struct node){ .type = t, .is_traced = true });
		whole.type = type_array(c->arena, t, 0);
	} else if (n->type->kind == TY_STRING) {
		return address_of_string(c, n);
	}
	return make_node(c, n,
			 (struct node){ N_CAST, .type = type_pointer(c->arena, t),
					.a = make_node(c, n, whole) });
}

/* What lies `offset` bytes into an object. */
static struct node *part_of(struct checker *c, const struct node *at, struct node *object,
			    struct node *offset, const struct type *t)
{
	if (object->kind != N_PART)
		return make_load(c, at,
				 check_binary(c, at, '+',
					      convert(c, address_of(c, object), &type_ulong),
					      offset),
				 t);
	if (!is_zero(object->b))
		offset = check_binary(c, at, '+', object->b, offset);
	return make_node(c, at, (struct node){ N_PART, .type = t, .a = object->a, .b = offset });
}

/* A bit field lies within one aligned word of its type, unless the structure is packed. */
struct node *member_of(struct checker *c, const struct node *at, struct node *object,
		       const struct member *m)
{
	uint32_t size = m->type->size, first_bit = m->bits ? m->bit_offset % (size * 8) : 0;

	if (first_bit + m->bits > size * 8) {
		size = MIN(2 * size, 8U);
		first_bit %= 8;
	}

	struct node *offset = make_number(c, at, &type_ulong, (m->bit_offset - first_bit) / 8);
	struct node *word =
		part_of(c, at, object, offset, m->bits ? type_integer(size, false) : m->type);

	if (!m->bits)
		return word;
	return make_node(c, at,
			 (struct node){ N_BITS, .type = m->bits < 32 ? &type_int : m->type,
					.op = m->type->is_signed ? -(int)m->bits : (int)m->bits,
					.number = first_bit, .a = word });
}

/* The index into a variable's array is checked. The kernel's arrays often go on past their length.
 */
struct node *element_of(struct checker *c, const struct node *at, struct node *array,
			struct node *index)
{
	const struct type *t = array->type->to;
	uint32_t length = array->type->size / MAX(t->size, 1);

	if (index->type->kind != TY_INT)
		wrong_type(c, index, "an integer");
	index = convert(c, index, &type_long);
	bool is_checked = array->kind == N_PART || (array->kind == N_LOAD && array->number);

	if (is_checked && index->kind == N_NUMBER && index->number >= length)
		check_fail(c, index, "the index of %s must be from 0 to %d",
			   array->kind == N_PART ? array->a->variable->name : "this array",
			   (int)length - 1);
	if (is_checked && index->kind != N_NUMBER)
		index = make_node(c, index,
				  (struct node){ N_BOUNDED, .type = &type_long, .number = length,
						 .a = index });
	return part_of(c, at, array,
		       check_binary(c, at, '*', index, make_number(c, at, &type_long, t->size)), t);
}

/* Makes a target that can be read and then written, by computing its side effects beforehand. */
static struct node *settled(struct checker *c, const struct node *target, nodes *lets)
{
	struct node n = *target;

	if (n.kind == N_BITS) {
		n.a = settled(c, n.a, lets);
	} else if (n.kind == N_PART) {
		bind_keys(c, n.a, lets);
		n.a = make_node(c, n.a, *n.a);
		n.b = n.b->has_effect ? bind_temporary(c, n.b, lets) : n.b;
	} else if (n.a->has_effect) {
		n.a = bind_temporary(c, n.a, lets);
	}
	return make_node(c, target, n);
}

static struct node *store_bits(struct checker *c, const struct node *at, struct node *target,
			       struct node *value)
{
	nodes lets = { 0 };

	value = bind_temporary(c, convert(c, value, &type_ulong), &lets);
	target = settled(c, target, &lets);

	uint64_t mask = UINT64_MAX >> (64 - abs(target->op)) << target->number;
	struct node *moved = check_binary(c, at, T_SHIFT_LEFT, value,
					  make_number(c, at, &type_int, target->number));
	struct node *word = check_binary(
		c, at, '|',
		check_binary(c, at, '&', target->a, make_number(c, at, &type_ulong, ~mask)),
		check_binary(c, at, '&', moved, make_number(c, at, &type_ulong, mask)));

	return wrap_in_lets(c, &lets, make_comma(c, make_store(c, at, target->a, word), target));
}

struct node *make_store(struct checker *c, const struct node *at, struct node *target,
			struct node *value)
{
	const struct type *t = target->type;
	bool holds_text = t->kind == TY_STRING ||
			  (t->kind == TY_ARRAY && t->to->size == 1 && reads_as_string(value));

	if (t->kind == TY_ARRAY && !holds_text)
		check_fail(c, at, "an array cannot be assigned; assign its elements");
	value = holds_text ? to_string(c, value) : assignable(c, value, t);
	if (target->kind == N_BITS)
		return store_bits(c, at, target, value);
	if (target->kind == N_PART && (holds_text || type_is_object(t) || t->size == 1))
		add_taint(c, &target->a->variable->taint, value);
	return make_node(c, at,
			 (struct node){ N_ASSIGN, .type = value->type, .a = target, .b = value });
}

static bool is_own_memory(const struct node *n)
{
	return n->kind == N_VARIABLE || n->kind == N_ALLOCA || n->kind == N_TEMPORARY;
}

static bool is_aligned(const struct node *part)
{
	const struct type *whole = part->a->type;

	if (part->b->kind == N_NUMBER)
		return part->b->number % part->type->size == 0;
	return whole->kind == TY_ARRAY && whole->to->kind == TY_INT;
}

static struct node *update(struct checker *c, const struct node *n, struct node *target,
			   struct node *operand)
{
	nodes lets = { 0 };

	check_divisor(c, n, operand);
	if (target->kind == N_PART &&
	    can_be_atomic(target->a->variable, target->type, n->op, operand) && is_aligned(target))
		return make_node(c, n,
				 (struct node){ N_ASSIGN, .op = n->op, .postfix = n->postfix,
						.type = target->type, .a = target, .b = operand });
	target = settled(c, target, &lets);

	struct node *old = n->postfix ? bind_temporary(c, target, &lets) : target;
	struct node *store = make_store(c, n, target, check_binary(c, n, n->op, old, operand));

	return wrap_in_lets(c, &lets, n->postfix ? make_comma(c, store, old) : store);
}

/* An assignment to anything but a whole variable. */
struct node *check_store(struct checker *c, const struct node *n)
{
	bool is_place = n->a->kind == N_INDEX || n->a->kind == N_MEMBER || n->a->kind == N_KERNEL ||
			(n->a->kind == N_UNARY && n->a->op == '*');
	struct node *target = is_place ? check(c, n->a) : NULL;
	const struct node *word = target && target->kind == N_BITS ? target->a : target;

	if (n->a->kind == N_INDEX && word->kind == N_ROUTINE)
		check_fail(c, n->a,
			   "a string is a value, and cannot be changed in place; use substr() and "
			   "strjoin(), or an array of char");
	if (!word || (word->kind != N_PART && word->kind != N_LOAD))
		check_fail(c, n->a, "only a variable can be assigned; did you mean '=='?");
	if (word->kind == N_LOAD && !tree_has(word->a, is_own_memory))
		check_fail(c, n->a,
			   "D writes through a pointer only into its own memory, such as that of "
			   "alloca(); did you mean '=='?");

	struct node *value = check(c, n->b);

	return n->op ? update(c, n, target, to_scalar(c, value)) : make_store(c, n, target, value);
}

static struct node *size_argument(struct checker *c, const struct node *n)
{
	struct node *size = check(c, n);

	if (size->type->kind != TY_INT)
		wrong_type(c, size, "a number of bytes");
	return convert(c, size, &type_ulong);
}

static struct node *scratch(struct checker *c, const struct node *at, struct node *size,
			    uint64_t most, struct node *from)
{
	return make_node(c, at,
			 (struct node){ N_ALLOCA, .type = type_pointer(c->arena, &type_void),
					.number = most, .a = size, .b = from });
}

struct node *make_alloca(struct checker *c, const struct node *at, struct node *size)
{
	return scratch(c, at, size,
		       size->kind == N_NUMBER ? MIN(size->number, MAX_ALLOCA) : MAX_VARIED_ALLOCA,
		       NULL);
}

struct node *check_alloca(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);
	return make_alloca(c, call, size_argument(c, call->list.at[0]));
}

struct node *check_copyin(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 2, 2);

	struct node *from = to_scalar(c, check(c, call->list.at[0]));
	struct node *size = size_argument(c, call->list.at[1]);

	if (size->kind == N_NUMBER && size->number > MAX_COPYIN)
		check_fail(c, size, "copyin() reads at most %d bytes", MAX_COPYIN);
	return scratch(c, call, size, size->kind == N_NUMBER ? size->number : MAX_COPYIN, from);
}

static struct node *pointer_argument(struct checker *c, const struct node *n)
{
	struct node *value = check(c, n);

	value = value->type->kind == TY_STRING ? address_of(c, value) : decay(c, value);
	if (value->type->kind != TY_POINTER && !is_zero(value))
		wrong_type(c, value, "a pointer");
	return value;
}

/* bcopy(from, to, size) */
struct node *check_bcopy(struct checker *c, const struct node *call)
{
	struct node copy = { N_COPY, .type = &type_void, .op = BPF_FUNC_probe_read_kernel };

	count_arguments(c, call, 3, 3);
	copy.b = pointer_argument(c, call->list.at[0]);
	copy.a = pointer_argument(c, call->list.at[1]);
	copy.c = size_argument(c, call->list.at[2]);
	return make_node(c, call, copy);
}

/* copyinto(from, size, to) */
struct node *check_copyinto(struct checker *c, const struct node *call)
{
	struct node copy = { N_COPY, .type = &type_void, .op = BPF_FUNC_probe_read_user };

	count_arguments(c, call, 3, 3);
	copy.b = to_scalar(c, check(c, call->list.at[0]));
	copy.c = size_argument(c, call->list.at[1]);
	copy.a = pointer_argument(c, call->list.at[2]);
	return make_node(c, call, copy);
}

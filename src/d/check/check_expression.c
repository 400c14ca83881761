/* Operators: their types, which are DTrace's, and folding of what is constant. */
#include "d/check/checker.h"

#include "bpf/abi.h"
#include "d/fold.h"

#define MAX_CHECK_DEPTH 1500

static struct node *truth(struct checker *c, struct node *n)
{
	n = decay(c, n);
	return check_binary(c, n, T_UNEQUAL, n, make_number(c, n, &type_int, 0));
}

struct node *to_condition(struct checker *c, struct node *value)
{
	return value->type->kind == TY_STRING ? truth(c, value) : to_scalar(c, value);
}

struct node *check_condition(struct checker *c, const struct node *n)
{
	return to_condition(c, check(c, n));
}

static struct node *arithmetic(struct checker *c, const struct node *at, int op, struct node *a,
			       struct node *b)
{
	bool shifts = op == T_SHIFT_LEFT || op == T_SHIFT_RIGHT;
	const struct type *t = shifts ? type_widen(a->type) : type_common(a->type, b->type);
	const struct type *result = is_comparison(op) ? &type_int : t;
	uint64_t value;

	a = convert(c, a, t);
	b = convert(c, b, t);
	if (a->kind == N_NUMBER && b->kind == N_NUMBER && fold(op, t, a->number, b->number, &value))
		return make_number(c, at, result, value);
	return make_node(c, at,
			 (struct node){ N_BINARY, .op = op, .type = result, .a = a, .b = b });
}

/* Turns a comparison with probefunc, probename and the like into one of probe ids. Returns the id
 * of the one probe that has this text, or an unused id if none has it. Returns -1 if several have
 * it, or for any other string. */
static int64_t probe_with(const struct node *part, const struct node *text)
{
	if (part->kind != N_TABLE || part->a->kind != N_FIRE ||
	    part->a->number != offsetof(struct dw_fire, probe) || text->kind != N_STRING ||
	    !text->text[0])
		return -1;

	const struct table *t = part->table;
	size_t found = t->count;

	for (size_t i = 0; i < t->count; i++) {
		if (!t->texts[i] || !streq(t->texts[i], text->text))
			continue;
		if (found < t->count)
			return -1;
		found = i;
	}
	return t->first + (int64_t)found;
}

/* The kernel cuts a task's name, so a constant that is compared with one is cut too, as by -k. */
static struct node *cut_like(struct checker *c, struct node *text, const struct node *other)
{
	if (other->type != &type_comm || text->kind != N_STRING || strlen(text->text) < DW_NAME_MAX)
		return text;
	return make_string(c, text, arena_strndup(node_arena(c), text->text, DW_NAME_MAX - 1));
}

static struct node *compare_strings(struct checker *c, const struct node *at, int op,
				    struct node *a, struct node *b)
{
	struct node *args[] = { to_string(c, a), to_string(c, b) }, *order;
	int64_t id = op == T_EQUAL || op == T_UNEQUAL ? probe_with(args[0], args[1]) : -1;

	if (id >= 0)
		return arithmetic(c, at, op, args[0]->a,
				  make_number(c, at, &type_uint, (uint64_t)id));
	args[0] = cut_like(c, args[0], args[1]);
	args[1] = cut_like(c, args[1], args[0]);
	if (args[0]->kind == N_STRING && args[1]->kind == N_STRING)
		order = make_number(c, at, &type_long,
				    (uint64_t)strcmp(args[0]->text, args[1]->text));
	else
		order = make_routine(c, at, "dw_strcmp", &type_long, "01", args);
	return arithmetic(c, at, op, order, make_number(c, at, &type_long, 0));
}

static struct node *move_pointer(struct checker *c, const struct node *at, int op, struct node *a,
				 struct node *b)
{
	struct node *step = make_number(c, at, &type_long, MAX(a->type->to->size, 1));

	if (op == '-' && b->type->kind == TY_POINTER)
		return arithmetic(c, at, '/', convert(c, arithmetic(c, at, '-', a, b), &type_long),
				  step);
	if (b->type->kind != TY_INT)
		wrong_type(c, b, "an integer");
	return convert(c, arithmetic(c, at, op, a, arithmetic(c, at, '*', b, step)), a->type);
}

struct node *check_binary(struct checker *c, const struct node *at, int op, struct node *a,
			  struct node *b)
{
	if (is_comparison(op) && (a->type->kind == TY_STRING || b->type->kind == TY_STRING))
		return compare_strings(c, at, op, a, b);
	a = to_scalar(c, a);
	b = to_scalar(c, b);
	if (op == '+' && b->type->kind == TY_POINTER && a->type->kind == TY_INT)
		return move_pointer(c, at, op, b, a);
	if ((op == '+' || op == '-') && a->type->kind == TY_POINTER)
		return move_pointer(c, at, op, a, b);
	return arithmetic(c, at, op, a, b);
}

struct arm {
	const struct node *syntax;
	struct node *typed;
};

static void check_arm(struct checker *c, void *arm)
{
	((struct arm *)arm)->typed = check(c, ((struct arm *)arm)->syntax);
}

/* A branch that a constant test such as probename == "entry" rules out may use values that this
 * probe lacks. Returns NULL in that case. */
static struct node *dead_arm(struct checker *c, const struct node *test, const struct node *n)
{
	struct arm arm = { n, NULL };
	struct trap *failure = arena_new(node_arena(c), struct trap);
	bool was_dead = c->in_dead_branch;

	spend(c, n->place, 16);
	c->unresolved = false;
	c->in_dead_branch |= test->kind != N_NUMBER;

	bool is_valid = check_attempt(c, check_arm, &arm, failure);

	c->in_dead_branch = was_dead;
	if (!is_valid && (!c->unresolved || test->kind == N_NUMBER))
		trap_fail(c->trap, failure->place, "%s", failure->message);
	return arm.typed;
}

static struct node *logical(struct checker *c, const struct node *n)
{
	struct node *a = check_condition(c, n->a);

	if (a->kind == N_NUMBER && n->op != T_XOR) {
		if ((a->number != 0) != (n->op == T_OR))
			return truth(c, check_condition(c, n->b));

		struct node *dead = dead_arm(c, n->a, n->b);

		if (dead)
			to_condition(c, dead);
		return make_number(c, n, &type_int, n->op == T_OR);
	}

	struct node *b = check_condition(c, n->b);

	if (n->op == T_XOR)
		return arithmetic(c, n, T_UNEQUAL, truth(c, a), truth(c, b));
	return make_node(c, n,
			 (struct node){ N_BINARY, .op = n->op, .type = &type_int, .a = a, .b = b });
}

static const struct type *choice_type(struct checker *c, const struct node *yes,
				      const struct node *no)
{
	const struct type *a = yes->type, *b = no->type;

	if (a == b)
		return a;
	if (a->kind == TY_STRING && b->kind == TY_STRING)
		return type_string_of(c->arena, MAX(a->size, b->size));
	if (a->kind == TY_INT && b->kind == TY_INT)
		return type_common(a, b);
	return a->kind == TY_INT ? b : a;
}

struct node *check_choice(struct checker *c, const struct node *at, struct node *test,
			  struct node *yes, struct node *no)
{
	if (yes->type->kind == TY_STRING || no->type->kind == TY_STRING) {
		yes = to_string(c, yes);
		no = to_string(c, no);
	}
	yes = decay(c, yes);
	no = decay(c, no);

	const struct type *t = choice_type(c, yes, no);

	if (t->kind == TY_INT)
		t = type_promote(t);
	if (t->kind == TY_VOID || (t->kind == TY_DEFERRED && !t->to))
		check_fail(c, at, "?: cannot choose between these; use a clause for each");
	check_pointer_source(c, yes, t);
	check_pointer_source(c, no, t);
	yes = convert(c, yes, t);
	no = convert(c, no, t);
	if (test->kind == N_NUMBER)
		return test->number ? yes : no;
	return make_node(c, at, (struct node){ N_CHOICE, .type = t, .a = test, .b = yes, .c = no });
}

static struct node *choice(struct checker *c, const struct node *n)
{
	struct node *test = check_condition(c, n->a);
	bool known = test->kind == N_NUMBER;
	struct node *yes = known && !test->number ? dead_arm(c, n->a, n->b) : check(c, n->b);
	struct node *no = known && test->number ? dead_arm(c, n->a, n->c) : check(c, n->c);

	if (!yes || !no)
		return yes ? yes : no;
	return check_choice(c, n, test, yes, no);
}

static struct node *load(struct checker *c, const struct node *at, struct node *address,
			 const struct type *t)
{
	if (t->kind == TY_VOID)
		check_fail(c, at, "the type of what this points at is unknown; cast the pointer");
	return make_node(c, at, (struct node){ N_LOAD, .type = t, .a = address });
}

static struct node *dereference(struct checker *c, const struct node *at, struct node *pointer)
{
	pointer = decay(c, pointer);
	if (pointer->type->kind != TY_POINTER)
		wrong_type(c, pointer, "a pointer");
	return load(c, at, pointer, pointer->type->to);
}

static struct node *unary(struct checker *c, const struct node *n)
{
	if (n->op == '!') {
		struct node *test = check_condition(c, n->a);

		return arithmetic(c, n, T_EQUAL, test, make_number(c, n, &type_int, 0));
	}

	struct node *a = check(c, n->a);

	if (n->op == '*')
		return dereference(c, n, a);
	if (n->op == '&') {
		if (a->kind != N_LOAD)
			check_fail(c, n, "only what lies in the kernel's memory has an address");
		return convert(c, a->a, type_pointer(c->arena, a->type));
	}
	a = to_scalar(c, a);
	if (n->op == '~')
		return arithmetic(c, n, '^', a, make_number(c, n, type_widen(a->type), ~0ULL));
	/* As in DTrace, a minus sign is part of a literal, so -1U is 4294967295. */
	if (n->op == '-' && n->a->kind == N_NUMBER)
		return make_number(c, n, a->type, -a->number);
	return arithmetic(c, n, n->op, make_number(c, n, &type_int, 0), a);
}

static struct node *at_offset(struct checker *c, const struct node *at, struct node *address,
			      uint32_t bits)
{
	return arithmetic(c, at, '+', address, make_number(c, at, &type_ulong, bits / 8));
}

/* A bit field lies within one aligned word of its type, unless the structure is packed. */
static struct node *bit_field(struct checker *c, const struct node *at, struct node *start,
			      const struct member *m)
{
	uint32_t size = m->type->size, first_bit = m->bit_offset % (size * 8);

	if (first_bit + m->bits > size * 8) {
		size = MIN(2 * size, 8U);
		first_bit %= 8;
	}

	const struct type *wide = type_integer(8, m->type->is_signed);
	struct node *address = at_offset(c, at, start, m->bit_offset - first_bit);
	struct node *value = convert(c, load(c, at, address, type_integer(size, false)), wide);

	value = arithmetic(c, at, T_SHIFT_LEFT, value,
			   make_number(c, at, wide, 64 - first_bit - m->bits));
	value = arithmetic(c, at, T_SHIFT_RIGHT, value, make_number(c, at, wide, 64 - m->bits));
	return convert(c, value, m->bits < 32 ? &type_int : m->type);
}

/* The members of fds[n], such as fi_pathname. Returns NULL for any other expression. */
static struct node *file_member(struct checker *c, const struct node *n)
{
	const struct node *array = n->a->kind == N_INDEX && n->a->list.count == 1 ? n->a->a : n;

	if (array->kind != N_NAME || array->scope != SCOPE_GLOBAL || !streq(array->text, "fds") ||
	    find_variable(c, array))
		return NULL;
	if (!has_word("fi_pathname fi_name fi_dirname", n->text))
		check_fail(c, n,
			   "dwatch's fds[] has no %s; it has fi_pathname, fi_name and fi_dirname",
			   n->text);

	struct node path = { N_CALL, n->place, .text = "fdname", .list = n->a->list };

	if (streq(n->text, "fi_pathname"))
		return check(c, &path);
	return call_function(c, n, streq(n->text, "fi_name") ? "basename" : "dirname", &path);
}

static struct node *member(struct checker *c, const struct node *n)
{
	struct node *of_file = file_member(c, n);

	if (of_file)
		return of_file;

	struct node *of = decay(c, check(c, n->a));

	if (of->type->kind == TY_PARTY)
		return check_party_member(c, n, of, n->text);
	if (of->type->kind == TY_POINTER)
		of = dereference(c, n, of);
	if (of->type->kind != TY_STRUCT)
		wrong_type(c, of, "a structure or a pointer to one");

	struct member m = find_member(c, n, of->type);

	return m.bits ? bit_field(c, n, of->a, &m)
		      : load(c, n, at_offset(c, n, of->a, m.bit_offset), m.type);
}

/* One byte of a string, or 0 beyond its end. */
static struct node *character(struct checker *c, const struct node *at, struct node *text,
			      struct node *index)
{
	struct node *args[] = { text, convert(c, index, &type_long) };

	return make_routine(c, at, "dw_char_at", type_integer(1, true), "01", args);
}

static struct node *subscript(struct checker *c, const struct node *n)
{
	struct node *of = n->a->kind == N_NAME ? check_name(c, n->a, &n->list) : NULL;

	if (of)
		return of;
	of = decay(c, check(c, n->a));
	if (n->list.count != 1)
		check_fail(c, n, "this takes one index, not %zu", n->list.count);

	struct node *index = check(c, n->list.at[0]);

	if (of->type->kind == TY_STRING)
		return character(c, n, of, index);
	if (of->type->kind != TY_POINTER)
		wrong_type(c, of, "an array or a pointer");
	return dereference(c, n, check_binary(c, n, '+', of, index));
}

static struct node *cast(struct checker *c, const struct node *n)
{
	const struct type *to = resolve_type(c, n, n->type_name);
	struct node *value = check(c, n->a);

	return to->kind == TY_STRING ? string_at(c, value) : convert(c, value, to);
}

static bool is_name_or_call(const struct node *n)
{
	return n->kind == N_NAME || n->kind == N_CALL;
}

/* A literal zero divisor is an error. One from an inline or a field may be nonzero at other probes,
 * so it only faults at run time. */
void check_divisor(struct checker *c, const struct node *n, const struct node *divisor)
{
	bool never_runs = c->clause->test && is_zero(c->clause->test);

	if ((n->op != '/' && n->op != '%') || !is_zero(divisor) || never_runs ||
	    tree_has(n->b, is_name_or_call))
		return;
	c->unresolved = true;
	check_fail(c, n, "this divides by zero; correct the divisor");
}

static struct node *binary(struct checker *c, const struct node *n)
{
	struct node *a = check(c, n->a), *b = check(c, n->b);

	check_divisor(c, n, b);
	return check_binary(c, n, n->op, a, b);
}

static struct node *dispatch(struct checker *c, const struct node *n)
{
	struct node *value = check_probe_value(c, n);

	if (value)
		return value;
	switch (n->kind) {
	case N_NUMBER:
		return make_number(c, n, type_builtin(n->type_name.base), n->number);
	case N_STRING:
		return make_string(c, n, n->text);
	case N_MACRO:
		return check_macro(c, n);
	case N_SIZEOF:
		return check_sizeof(c, n);
	case N_OFFSETOF:
		return check_offsetof(c, n);
	case N_AGGREGATION:
		check_fail(c, n, "an aggregation cannot be read; print it with printa()");
	case N_NAME:
		return check_name(c, n, NULL);
	case N_INDEX:
		return subscript(c, n);
	case N_MEMBER:
		return member(c, n);
	case N_CALL:
		return check_call(c, n);
	case N_UNARY:
		return unary(c, n);
	case N_CHOICE:
		return choice(c, n);
	case N_ASSIGN:
		return check_assignment(c, n);
	case N_CAST:
		return cast(c, n);
	default:
		if (n->op == T_AND || n->op == T_OR || n->op == T_XOR)
			return logical(c, n);
		return binary(c, n);
	}
}

struct node *check(struct checker *c, const struct node *n)
{
	spend(c, n->place, 1);
	if (++c->depth > MAX_CHECK_DEPTH)
		check_fail(c, n, "this is defined in terms of itself, or through too many others");

	struct node *typed = dispatch(c, n);

	c->depth--;
	return typed;
}

#include "d/fold.h"

bool is_comparison(int op)
{
	return op == '<' || op == '>' || op == T_AT_MOST || op == T_AT_LEAST || op == T_EQUAL ||
	       op == T_UNEQUAL;
}

static uint64_t divide(int op, bool is_signed, uint64_t a, uint64_t b)
{
	if (!is_signed)
		return op == '/' ? a / b : a % b;
	if ((int64_t)b == -1)
		return op == '/' ? -a : 0;
	return (uint64_t)(op == '/' ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static uint64_t apply(int op, const struct type *t, uint64_t a, uint64_t b)
{
	bool less = t->is_signed ? (int64_t)a < (int64_t)b : a < b;
	unsigned count = b & 63;

	switch (op) {
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	case '&':
		return a & b;
	case '|':
		return a | b;
	case '^':
		return a ^ b;
	case T_SHIFT_LEFT:
		return a << count;
	case T_SHIFT_RIGHT:
		return t->is_signed ? (uint64_t)((int64_t)a >> count) : a >> count;
	case '<':
		return less;
	case '>':
		return !less && a != b;
	case T_AT_MOST:
		return less || a == b;
	case T_AT_LEAST:
		return !less;
	case T_EQUAL:
		return a == b;
	case T_UNEQUAL:
		return a != b;
	default:
		return divide(op, t->is_signed, a, b);
	}
}

bool fold(int op, const struct type *t, uint64_t a, uint64_t b, uint64_t *result)
{
	if ((op == '/' || op == '%') && !b)
		return false;
	*result = apply(op, t, a, b);
	return true;
}

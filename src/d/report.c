#include "d/report.h"

#include "d/fold.h"

struct term_value term_evaluate(const struct node *n, const struct term_value *row,
				const struct term_value *cause)
{
	if (n->kind == N_VARIABLE)
		return (n->op ? cause : row)[n->number];
	if (n->kind == N_NUMBER || n->kind == N_STRING)
		return (struct term_value){ n->text, (int64_t)n->number };

	struct term_value a = term_evaluate(n->a, row, cause);
	uint64_t result = 0;

	if (n->kind == N_CHOICE)
		return term_evaluate(a.number ? n->b : n->c, row, cause);
	if (n->kind == N_UNARY)
		return (struct term_value){ NULL, n->op == '!'
							  ? !a.number
							  : (int64_t)(0 - (uint64_t)a.number) };

	struct term_value b = term_evaluate(n->b, row, cause);

	if (a.text && b.text)
		result = streq(a.text, b.text) == (n->op == T_EQUAL);
	else if (n->op == T_AND || n->op == T_OR)
		result = n->op == T_AND ? a.number && b.number : a.number || b.number;
	else if (n->op == T_XOR)
		result = !a.number != !b.number;
	else
		fold(n->op, &type_long, (uint64_t)a.number, (uint64_t)b.number, &result);
	return (struct term_value){ NULL, (int64_t)result };
}

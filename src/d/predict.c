/* What can be told of a class of probes before it runs, so that a hook may return early. */
#include "d/program.h"

#include "bpf/abi.h"
#include "d/fold.h"

/* Gives the value that `n` has whenever errno is 0, if that is certain and has no side effect. */
static bool without_error(const struct node *n, uint64_t *value)
{
	uint64_t a, b;

	*value = n->kind == N_NUMBER ? n->number : 0;
	if (n->kind == N_FIRE)
		return n->number == offsetof(struct dw_fire, error);
	if (n->kind == N_CAST)
		return without_error(n->a, &a) && !a;
	if (n->kind != N_BINARY)
		return n->kind == N_NUMBER;
	if (!without_error(n->a, &a))
		return false;
	if (n->op == T_AND && !a)
		return true;
	if (!without_error(n->b, &b))
		return false;
	if (n->op == T_OR)
		return !a && !b;
	return is_comparison(n->op) && fold(n->op, n->a->type, a, b, value);
}

bool class_needs_error(const struct class *c)
{
	uint64_t passes;

	vec_each(clause, &c->clauses)
		if (!(*clause)->test || !without_error((*clause)->test, &passes) || passes)
			return false;
	return true;
}

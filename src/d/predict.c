/* What can be told of a class of probes before it runs, so that a hook may return early. */
#include "d/program.h"

#include "bpf/abi.h"
#include "d/fold.h"
#include "d/variable.h"

/* Gives the value that `n` has while errno is 0 and no clause has run, if that is certain and has
 * no side effect. */
static bool without_error(const struct node *n, uint64_t *value)
{
	uint64_t a, b;

	*value = n->kind == N_NUMBER ? n->number : 0;
	if (n->kind == N_FIRE)
		return n->number == offsetof(struct dw_fire, error);
	if (n->kind == N_VARIABLE)
		return n->variable->scope == SCOPE_THIS && !n->list.count;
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

bool clause_needs_error(const struct clause *c)
{
	uint64_t passes;

	return c->test && without_error(c->test, &passes) && !passes;
}

bool class_needs_error(const struct class *c)
{
	vec_each(clause, &c->clauses)
		if (!clause_needs_error(*clause))
			return false;
	return true;
}

/* What can be told of a class of probes before it runs, so that a hook may return early. */
#include "d/program.h"

#include "bpf/abi.h"
#include "d/fold.h"
#include "d/variable.h"

/* Gives the value that `n` has while no clause has run, and with `succeeds` while errno is 0, if
 * that is certain and has no side effect. */
static bool at_first(const struct node *n, bool succeeds, uint64_t *value)
{
	uint64_t a, b;

	*value = n->kind == N_NUMBER ? n->number : 0;
	if (n->kind == N_FIRE)
		return succeeds && n->number == offsetof(struct dw_fire, error);
	if (n->kind == N_VARIABLE)
		return n->variable->scope == SCOPE_THIS && !n->list.count;
	if (n->kind == N_CAST)
		return at_first(n->a, succeeds, &a) && !a;
	if (n->kind != N_BINARY)
		return n->kind == N_NUMBER;
	if (!at_first(n->a, succeeds, &a))
		return false;
	if (n->op == T_AND && !a)
		return true;
	if (!at_first(n->b, succeeds, &b))
		return false;
	if (n->op == T_OR)
		return !a && !b;
	return is_comparison(n->op) && fold(n->op, n->a->type, a, b, value);
}

/* Whether computing the node may fault, or do more than give a value. */
static bool may_act(const struct node *n)
{
	if (n->kind == N_BINARY)
		return n->op == '/' || n->op == '%';
	return n->kind != N_NUMBER && n->kind != N_FIRE && n->kind != N_CAST;
}

static bool fails_at_first(const struct node *test, bool succeeds)
{
	uint64_t passes;

	if (!test)
		return false;
	if (at_first(test, succeeds, &passes))
		return !passes;
	return is_and(test) && (fails_at_first(test->a, succeeds) ||
				(!tree_has(test->a, may_act) && fails_at_first(test->b, succeeds)));
}

bool clause_needs_another(const struct clause *c)
{
	return fails_at_first(c->test, false);
}

bool clause_needs_error(const struct clause *c)
{
	return fails_at_first(c->test, true);
}

bool class_needs_error(const struct class *c)
{
	vec_each(clause, &c->clauses)
		if (!clause_needs_error(*clause))
			return false;
	return true;
}

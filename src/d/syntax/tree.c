#include "d/syntax/tree.h"

bool tree_has(const struct node *n, bool (*test)(const struct node *))
{
	if (!n)
		return false;
	vec_each(item, &n->list)
		if (tree_has(*item, test))
			return true;
	return test(n) || tree_has(n->a, test) || tree_has(n->b, test) || tree_has(n->c, test);
}

void tree_walk(const struct node *n, void (*visit)(const struct node *, void *), void *context)
{
	if (!n)
		return;
	tree_walk(n->a, visit, context);
	vec_each(item, &n->list)
		tree_walk(*item, visit, context);
	tree_walk(n->b, visit, context);
	tree_walk(n->c, visit, context);
	visit(n, context);
}

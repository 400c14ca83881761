/* Values that are computed once and used several times: an update's keys, an inline's index. */
#include "d/check/checker.h"

static bool is_effect(const struct node *n)
{
	return n->kind == N_ASSIGN || (n->kind == N_ROUTINE && streq(n->text, "dw_rand"));
}

/* Whether computing it twice is not the same as computing it once. */
bool has_effect(const struct node *n)
{
	return tree_has(n, is_effect);
}

/* So is a probe's own string, which cannot fault and is dear to fetch again. */
bool is_worth_holding(const struct node *n)
{
	return has_effect(n) || (n->kind == N_ROUTINE && n->type->kind == TY_STRING && !n->fault &&
				 n->list.at[0]->kind == N_OPERAND && n->list.at[0]->op == 'f');
}

struct node *hold(struct checker *c, struct node *value, nodes *lets)
{
	struct node *let =
		make_node(c, value, (struct node){ N_LET, .number = ++c->held, .a = value });

	vec_push(node_arena(c), lets, let);
	return make_node(c, value,
			 (struct node){ N_HELD, .type = value->type, .number = let->number });
}

struct node *with_held(struct checker *c, const nodes *lets, struct node *body)
{
	for (size_t i = lets->count; i-- > 0;) {
		struct node let = *lets->at[i];

		let.type = body->type;
		let.b = body;
		body = make_node(c, body, let);
	}
	return body;
}

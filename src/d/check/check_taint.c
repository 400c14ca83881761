/* Follows values through variables and functions, to tell the script's own text from traced text,
 * which is printed escaped. Whatever is not known to be the script's own counts as traced. */
#include "d/check/checker.h"

/* The N_LET nodes around a node, the innermost first. */
struct enclosing {
	const struct node *let;
	const struct enclosing *outer;
};

static void mark_traced(struct checker *c, struct taint *first)
{
	VEC(struct taint *) pending = { 0 };

	if (first->is_traced)
		return;
	vec_push(c->arena, &pending, first);
	while (pending.count) {
		struct taint *o = pending.at[--pending.count];

		o->is_traced = true;
		vec_each(copy, &o->copies)
			if (!(*copy)->is_traced)
				vec_push(c->arena, &pending, *copy);
		o->copies.count = 0;
	}
}

static bool has_union(struct checker *c, const struct type *t)
{
	struct member m;

	if (t->kind == TY_ARRAY)
		return has_union(c, t->to);
	for (size_t i = 0; t->kind == TY_STRUCT && type_member_at(c->arena, t, i, &m); i++) {
		spend(c, (struct place){ 0 }, 1);
		if ((i && !m.bit_offset) || has_union(c, m.type))
			return true;
	}
	return false;
}

/* Returns false if the value can be traced. Otherwise that depends on the variables that it reads,
 * and `to` is now among their copies. */
static bool follow(struct checker *c, const struct node *n, const struct enclosing *lets,
		   struct taint *to)
{
	spend(c, n->place, 1);
	if (n->is_traced || n->type->kind == TY_DEFERRED)
		return false;
	switch (n->kind) {
	case N_NUMBER:
	case N_STRING:
		return true;
	case N_VARIABLE:
		vec_push(c->arena, &n->variable->taint.copies, to);
		return !n->variable->taint.is_traced;
	case N_ASSIGN:
	case N_CAST:
	case N_FIELD:
		return follow(c, n->a, lets, to);
	case N_PART:
		/* A number's bytes may come from anywhere, and a union can make text of them. */
		return !has_union(c, n->a->type) &&
		       (n->type->kind != TY_INT || n->type->size == 1) && follow(c, n->a, lets, to);
	case N_COMMA:
	case N_TABLE:
		return follow(c, n->b, lets, to);
	case N_CHOICE:
		return follow(c, n->b, lets, to) && follow(c, n->c, lets, to);
	case N_LET:
		return follow(c, n->b, &(struct enclosing){ n, lets }, to);
	case N_TEMPORARY:
		while (lets && lets->let->number != n->number)
			lets = lets->outer;
		return lets && follow(c, lets->let->a, lets->outer, to);
	case N_ROUTINE:
		if (!(n->traits & ROUTINE_PICKS_TEXT))
			return false;
		vec_each(operand, &n->list)
			if ((*operand)->type->kind == TY_STRING && !follow(c, *operand, lets, to))
				return false;
		return true;
	default:
		return false;
	}
}

void add_taint(struct checker *c, struct taint *to, const struct node *value)
{
	if (!c->inferring && !to->is_traced && !follow(c, value, NULL, to))
		mark_traced(c, to);
}

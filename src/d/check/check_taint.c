/* Follows values through variables and functions, to tell the script's own text from traced text,
 * which is printed escaped. Whatever is not known to be the script's own counts as traced. */
#include "d/check/checker.h"

/* These read nothing but their operands, and their result has no byte that is not in those. */
#define TEXT_ROUTINES                                                                              \
	"dw_basename dw_char_at dw_dirname dw_lltostr dw_strchr dw_strjoin dw_strrchr dw_strstr "  \
	"dw_substr dw_tolower dw_toupper"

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
		if (!has_word(TEXT_ROUTINES, n->text))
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

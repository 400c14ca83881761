/* speculation(), speculate(), commit() and discard(). */
#include "d/check/checker.h"

static struct node *step(struct checker *c, const struct node *call, enum speculation_step which)
{
	bool opens = which == SPECULATION_OPEN;

	count_arguments(c, call, !opens, !opens);

	struct node *number = opens ? NULL : check(c, call->list.at[0]);

	if (number && number->type->kind != TY_INT)
		wrong_type(c, number, "the number that speculation() gave");
	c->program->speculations = (uint32_t)MIN(option_number(c, "nspec", 1), MAX_SPECULATIONS);
	return make_node(c, call,
			 (struct node){ N_SPECULATION, .type = opens ? &type_int : &type_ulong,
					.op = which, .a = number });
}

struct node *check_speculation(struct checker *c, const struct node *call)
{
	return step(c, call, SPECULATION_OPEN);
}

struct node *check_speculate(struct checker *c, const struct node *call)
{
	struct node *ticket = step(c, call, SPECULATION_WRITE);

	if (c->clause->is_speculative)
		check_fail(c, call, "a clause speculates only once; split it");
	if (c->clause->has_recorded || c->clause->has_sent)
		check_fail(c, call,
			   "speculate() must be the first action of its clause; move it up");
	c->clause->is_speculative = true;
	return make_action(c, call, (struct action){ ACTION_SPECULATE }, (nodes){ &ticket, 1, 1 });
}

/* The filters do not apply, or a speculation that another process has opened would stay in use. */
static struct node *close_with(struct checker *c, const struct node *call, enum action_kind kind)
{
	struct node *ticket = step(c, call, SPECULATION_CLOSE);
	bool was_filtered = c->clause->is_filtered;

	if (c->clause->is_speculative)
		check_fail(c, call, "%s() cannot be speculative; move it to another clause",
			   call->text);

	struct node *send = make_action(c, call, (struct action){ kind }, (nodes){ &ticket, 1, 1 });

	c->clause->is_filtered = was_filtered;
	return send;
}

struct node *check_commit(struct checker *c, const struct node *call)
{
	if (c->clause->has_recorded || c->clause->commits)
		check_fail(c, call,
			   "a clause with commit() records nothing else; move this to another");
	c->clause->commits = true;
	return close_with(c, call, ACTION_COMMIT);
}

struct node *check_discard(struct checker *c, const struct node *call)
{
	return close_with(c, call, ACTION_DISCARD);
}

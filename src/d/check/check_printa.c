/* The actions on aggregations: printa(), clear(), trunc(), normalize() and denormalize(). */
#include "d/check/checker.h"

static const struct aggregation *named(struct checker *c, const struct node *n)
{
	struct nearest near = { .typed = n->text };

	if (n->kind != N_AGGREGATION)
		check_fail(c, n, "this must be an aggregation's name, such as @calls");
	if (find_aggregation(c, n->text))
		return find_aggregation(c, n->text);
	vec_each(a, &c->symtab->aggregations)
		nearest_offer(&near, (*a)->name);
	check_fail(c, n, "nothing is ever added to %s%s", n->text,
		   nearest_hint(&near, "; assign it count() or the like somewhere"));
}

static bool is_textual(const struct type *t)
{
	return t && type_prints_as_text(t);
}

static void check_joinable(struct checker *c, const struct node *at, const struct aggregation *a,
			   const struct aggregation *b)
{
	bool same = a->keys.count == b->keys.count;

	for (size_t i = 0; same && i < a->keys.count; i++)
		same = is_textual(a->keys.at[i]) == is_textual(b->keys.at[i]);
	if (!same)
		check_fail(c, at, "%s and %s have different keys; print them apart", a->name,
			   b->name);
}

/* The process that an address belongs to may be gone when it is printed, so where %A prints a key
 * that is a number, the updates take its uaddr(). */
static void take_user_addresses(struct checker *c, const struct action *action, size_t key)
{
	vec_each(each, &action->aggregations) {
		struct aggregation *a = find_aggregation(c, (*each)->name);

		if (!a->keys.at[key] || is_textual(a->keys.at[key]))
			continue;
		a->user_address_keys |= 1U << key;
		a->keys.at[key] = NULL;
		infer_changed(c, a->name);
	}
}

static void check_row_format(struct checker *c, const struct node *at, const struct action *action)
{
	const struct aggregation *a = action->aggregations.at[0];
	size_t keys = 0, values = 0, count = action->aggregations.count;

	vec_each(p, &action->format) {
		bool wants_text = format_takes_text(p->conversion);

		if (p->width == FORMAT_STAR || p->precision == FORMAT_STAR)
			check_fail(c, at, "printa() has no value for a *; write the number");
		if (!p->conversion)
			continue;
		if (p->is_aggregated && wants_text)
			check_fail(c, at, "an aggregation's value is a number; use %%@d");
		if (p->is_aggregated && ++values > count && count > 1)
			check_fail(c, at, "the format has more %%@ than there are aggregations");
		if (p->is_aggregated)
			continue;
		if (keys == a->keys.count)
			check_fail(c, at, "%s has only %zu key%s; its value is printed by %%@d",
				   a->name, keys, keys == 1 ? "" : "s");
		if (p->conversion == 'A' && c->inferring)
			take_user_addresses(c, action, keys);

		const struct type *t = a->keys.at[keys++];

		if (is_textual(t) != wants_text && p->conversion != 'a')
			check_fail(c, at, "key %zu of %s is %s; use %s for it", keys, a->name,
				   is_textual(t) ? "text" : "a number",
				   is_textual(t) ? "%s" : "%d");
	}
}

struct node *check_printa(struct checker *c, const struct node *call)
{
	struct action action = { ACTION_PRINTA };

	count_arguments(c, call, 1, MAX_SUMMARIES + 1);

	bool has_format = call->list.count > 1 && call->list.at[0]->kind != N_AGGREGATION;

	for (size_t i = has_format; i < call->list.count; i++) {
		const struct aggregation *a = named(c, call->list.at[i]);

		vec_push(c->arena, &action.aggregations, a);
		check_joinable(c, call->list.at[i], action.aggregations.at[0], a);
	}
	if (has_format) {
		action.format = check_format(c, call->list.at[0]);
		check_row_format(c, call->list.at[0], &action);
	}
	return make_action(c, call, action, (nodes){ 0 });
}

/* The action's number is the second argument, or else `otherwise`. */
static struct node *act_on_rows(struct checker *c, const struct node *call, enum action_kind kind,
				uint64_t otherwise)
{
	struct action action = { kind };
	const struct aggregation *a = named(c, call->list.at[0]);
	struct node *n = call->list.count > 1 ? convert(c, check(c, call->list.at[1]), &type_long)
					      : make_number(c, call, &type_long, otherwise);

	if (kind == ACTION_NORMALIZE && n->kind == N_NUMBER && (int64_t)n->number <= 0)
		check_fail(c, n, "normalize() divides by this, so it must be above 0");
	vec_push(c->arena, &action.aggregations, a);
	return make_action(c, call, action, (nodes){ &n, 1, 1 });
}

struct node *check_clear(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);
	return act_on_rows(c, call, ACTION_CLEAR, 0);
}

struct node *check_trunc(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 2);
	return act_on_rows(c, call, ACTION_TRUNC, 0);
}

struct node *check_normalize(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 2, 2);
	return act_on_rows(c, call, ACTION_NORMALIZE, 0);
}

struct node *check_denormalize(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);
	return act_on_rows(c, call, ACTION_NORMALIZE, 1);
}

#include "rules/findings.h"

#define MOST_PER_RULE 32 /* findings; the worst are kept */
#define MOST_CAUSES 256	 /* rows of one finding whose symptoms are looked for */

struct judged {
	struct group alone;
	const struct cell *cells;
	size_t owner; /* the finding that it is part of, from 1 */
};

typedef VEC(struct judged *) judged_rows;

struct judge {
	struct arena *arena;
	judged_rows *by_rule; /* sorted by their `each` columns, and then the worst first */
	struct verdict verdict;
};

struct term_value group_value(const struct group *g, const struct node *n,
			      const struct group *cause)
{
	struct evaluation e = { g->values, cause ? cause->values : NULL, .texts = g->rows->texts };
	struct term_value value = evaluate(n, &e);

	if (!e.fault)
		return value;
	g->rows->fault = e.fault;
	return (struct term_value){ .text = value.text ? "" : NULL };
}

bool group_passes(const struct group *g, const struct node *test, const struct group *cause)
{
	return !test || group_value(g, test, cause).number;
}

bool group_culprit(const struct group *g, const char **execname, int64_t *pid)
{
	vec_each(culprit, &g->rule->culprits) {
		if (!group_passes(g, culprit->guard, NULL))
			continue;
		*execname = group_value(g, culprit->execname, NULL).text;
		*pid = group_value(g, culprit->pid, NULL).number;
		return true;
	}
	return false;
}

static bool has_what_it_needs(const struct group *g)
{
	vec_each(need, &g->rule->needs)
		if (!group_passes(g, *need, NULL))
			return false;
	return true;
}

static int compare_each(const struct group *a, const struct group *b)
{
	int order = 0;

	for (size_t i = 0; i < a->rule->columns.count && !order; i++) {
		const struct rule_column *column = &a->rule->columns.at[i];
		const struct term_value *x = &a->values[i], *y = &b->values[i];

		if (column->is_key && column->flags & COLUMN_EACH)
			order = x->text ? strcmp(x->text, y->text)
					: (x->number > y->number) - (x->number < y->number);
	}
	return order;
}

static int worst_first(int64_t a, int64_t b)
{
	return (a < b) - (a > b);
}

static int by_each(const void *x, const void *y)
{
	const struct group *a = &(*(struct judged *const *)x)->alone,
			   *b = &(*(struct judged *const *)y)->alone;
	int order = compare_each(a, b);

	return order ? order : worst_first(a->harm, b->harm);
}

/* Works out what follows from the keys and the summaries. */
static void settle(struct group *g)
{
	for (size_t i = 0; i < g->rule->columns.count; i++)
		if (g->rule->columns.at[i].flags & COLUMN_LET)
			g->values[i] = group_value(g, g->rule->columns.at[i].value, NULL);
	g->harm = group_value(g, g->rule->harm, NULL).number;
}

struct group group_of_row(const struct rule *rule, struct rule_rows *rows, const struct cell *cells,
			  int64_t watched)
{
	struct group g = { rule, rows };

	for (size_t i = 0; i < rule->columns.count; i++)
		g.values[i] = cell_value(&rule->columns.at[i], &cells[i]);
	g.values[rule->columns.count + EXTRA_WATCHED].number = watched;
	settle(&g);
	return g;
}

static void read_rows(struct judge *j, const struct rule *rule, struct rule_rows *rows,
		      int64_t watched)
{
	judged_rows *list = &j->by_rule[rule->number];

	hash_each(entry, &rows->rows) {
		struct judged *row = arena_new(j->arena, struct judged);

		*row = (struct judged){ group_of_row(rule, rows, entry->value, watched),
					entry->value };
		vec_push(j->arena, list, row);
	}
	if (list->count)
		qsort(list->at, list->count, sizeof(struct judged *), by_each);
}

/* The group that starts at list->at[*next], of the rows that have this owner. Moves past it. */
static struct group merge_group(const judged_rows *list, size_t *next, size_t owner)
{
	struct group g = list->at[*next]->alone;
	struct cell sums[MAX_RULE_COLUMNS] = { 0 };

	for (; *next < list->count && !compare_each(&g, &list->at[*next]->alone); ++*next) {
		const struct judged *row = list->at[*next];

		for (size_t i = 0; row->owner == owner && i < g.rule->columns.count; i++) {
			const struct rule_column *column = &g.rule->columns.at[i];

			if (column->is_key || column->flags & COLUMN_EXAMPLE)
				continue;
			cell_merge(column, &sums[i], &row->cells[i]);
			g.values[i] = cell_value(column, &sums[i]);
		}
	}
	settle(&g);
	return g;
}

/* Among a rule's rows with this owner, the group that does most harm. Without an owner, only one
 * that has what the rule needs. Its `rule` is NULL if there is none. */
static struct group worst_group(const struct judge *j, const struct rule *rule, size_t owner)
{
	const judged_rows *list = &j->by_rule[rule->number];
	struct group worst = { 0 };

	for (size_t i = 0; i < list->count;) {
		if (list->at[i]->owner != owner) {
			i++;
			continue;
		}

		struct group g = merge_group(list, &i, owner);

		if ((owner || has_what_it_needs(&g)) && (!worst.rule || g.harm > worst.harm))
			worst = g;
	}
	return worst;
}

static int by_number(const void *a, const void *b)
{
	return worst_first(*(const int64_t *)a, *(const int64_t *)b);
}

static void count_others(const struct judge *j, struct group *g, size_t owner)
{
	const judged_rows *list = &j->by_rule[g->rule->number];
	int64_t *pids = xcalloc(list->count + 1, sizeof(*pids));
	size_t count = 0;

	vec_each(row, list)
		if ((*row)->owner == owner && g->rule->pid != NO_COLUMN)
			pids[count++] = (*row)->alone.values[g->rule->pid].number;
	qsort(pids, count, sizeof(*pids), by_number);
	for (size_t i = 1; i < count; i++)
		g->values[g->rule->columns.count + EXTRA_OTHERS].number += pids[i] != pids[i - 1];
	free(pids);
}

/* What a symptom explains in turn is part of the same finding. */
static void take_symptoms(struct judge *j, judged_rows *causes, size_t owner)
{
	for (size_t i = 0; i < MIN(causes->count, MOST_CAUSES); i++) {
		const struct group *cause = &causes->at[i]->alone;

		vec_each(s, &cause->rule->symptoms) {
			vec_each(row, &j->by_rule[s->rule->number]) {
				if (!(*row)->owner &&
				    group_passes(&(*row)->alone, s->test, cause)) {
					(*row)->owner = owner;
					vec_push(j->arena, causes, *row);
				}
			}
		}
	}
}

static void add_finding(struct judge *j, const struct report *r, const struct group *g)
{
	struct finding f = { *g, .harm = g->harm, .first = INT64_MAX };
	struct judged whole = { *g };
	size_t owner = j->verdict.findings.count + 1;
	judged_rows causes = { 0 };

	vec_push(j->arena, &causes, &whole);
	vec_each(row, &j->by_rule[g->rule->number]) {
		if (!(*row)->owner && !compare_each(g, &(*row)->alone)) {
			(*row)->owner = owner;
			vec_push(j->arena, &causes, *row);
			f.first = MIN(f.first, row_times(g->rule, (*row)->cells)->first);
			f.last = MAX(f.last, row_times(g->rule, (*row)->cells)->last);
		}
	}
	take_symptoms(j, &causes, owner);
	count_others(j, &f.cause, owner);
	for (size_t i = g->rule->number + 1; i < r->rules.count; i++) {
		struct group effect = worst_group(j, r->rules.at[i], owner);

		if (!effect.rule || !effect.rule->topic)
			continue;
		count_others(j, &effect, owner);
		f.harm = MAX(f.harm, effect.harm);
		vec_push(j->arena, &f.effects, effect);
	}
	vec_push(j->arena, &j->verdict.findings, f);
}

static int by_harm(const void *x, const void *y)
{
	const struct finding *a = x, *b = y;

	return a->harm != b->harm ? worst_first(a->harm, b->harm)
				  : (int)a->cause.rule->number - (int)b->cause.rule->number;
}

static int by_harm_and_each(const void *x, const void *y)
{
	const struct group *a = x, *b = y;

	return a->harm != b->harm ? worst_first(a->harm, b->harm) : compare_each(a, b);
}

static void judge_section(struct judge *j, const struct rule *rule)
{
	const judged_rows *list = &j->by_rule[rule->number];
	groups *all = &j->verdict.sections[rule->number];

	for (size_t i = 0; i < list->count;) {
		if (list->at[i]->owner) {
			i++;
			continue;
		}

		struct group g = merge_group(list, &i, 0);

		if (has_what_it_needs(&g))
			vec_push(j->arena, all, g);
	}
	if (all->count)
		qsort(all->at, all->count, sizeof(*all->at), by_harm_and_each);
}

static void judge_rule(struct judge *j, const struct report *r, const struct rule *rule)
{
	for (int n = 0; n < (rule->topic ? MOST_PER_RULE : 1); n++) {
		struct group g = worst_group(j, rule, 0);

		if (!g.rule)
			return;
		if (rule->topic)
			add_finding(j, r, &g);
		else
			vec_push(j->arena, &j->verdict.context, g);
	}
}

struct verdict findings_judge(struct arena *a, struct rows *all, int64_t watched)
{
	const struct report *r = all->report;
	struct judge j = { a, arena_alloc(a, (r->rules.count + 1) * sizeof(judged_rows)) };

	j.verdict.sections = arena_alloc(a, (r->rules.count + 1) * sizeof(groups));
	vec_each(rule, &r->rules)
		read_rows(&j, *rule, &all->by_rule[(*rule)->number], watched);
	vec_each(rule, &r->rules) {
		if (rule_is_section(*rule) || rule_is_stacks(*rule))
			judge_section(&j, *rule);
		else
			judge_rule(&j, r, *rule);
	}
	if (j.verdict.findings.count)
		qsort(j.verdict.findings.at, j.verdict.findings.count, sizeof(struct finding),
		      by_harm);
	return j.verdict;
}

static struct group keep_group(struct arena *a, struct group g)
{
	g.rows = arena_new(a, struct rule_rows);
	g.rows->texts = a;
	for (size_t i = 0; i < g.rule->columns.count; i++)
		if (g.values[i].text)
			g.values[i].text = arena_printf(a, "%s", g.values[i].text);
	return g;
}

struct finding finding_keep(struct arena *a, const struct finding *f)
{
	struct finding copy = *f;

	copy.cause = keep_group(a, f->cause);
	memset(&copy.effects, 0, sizeof(copy.effects));
	vec_each(effect, &f->effects)
		vec_push(a, &copy.effects, keep_group(a, *effect));
	return copy;
}

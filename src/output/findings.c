#include "output/findings.h"

#include <inttypes.h>

#define MOST_PER_RULE 32 /* findings; the worst are kept */
#define MOST_CAUSES 256	 /* rows of one finding whose symptoms are looked for */

struct judged {
	struct group alone;
	const struct tally_row *tallied;
	size_t owner; /* the finding that it is part of, from 1 */
};

typedef VEC(struct judged *) rows;

struct judge {
	struct arena *arena;
	struct tallies *tallies;
	rows *by_rule; /* sorted by their `each` columns, and then the worst first */
	findings found;
};

static int64_t number_of(const struct node *term, const struct group *g, const struct group *cause)
{
	return term ? term_evaluate(term, g->values, cause->values).number : 1;
}

static int compare_each(const struct group *a, const struct group *b)
{
	const struct aggregation *of = a->rule->rows;
	int order = 0;

	for (size_t i = 0; i < of->columns.count && !order; i++) {
		const struct term_value *x = &a->values[i], *y = &b->values[i];

		if (of->columns.at[i].decl->flags & COLUMN_EACH)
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

static void read_summaries(struct group *g, const struct tally *t, const struct tally_row *row,
			   unsigned but_flags)
{
	for (size_t i = 0; i < t->of->columns.count; i++)
		if (!t->of->columns.at[i].is_key && !(t->of->columns.at[i].decl->flags & but_flags))
			g->values[i].number = tally_value(t, row, t->of->columns.at[i].index);
	g->harm = number_of(g->rule->harm, g, g);
}

static void read_rows(struct judge *j, const struct rule *rule, uint64_t watched)
{
	const struct tally *t = &j->tallies->each[rule->rows->number];
	rows *list = &j->by_rule[rule->number];

	for (size_t n = 0; n < t->count; n++) {
		struct judged *row = arena_new(j->arena, struct judged);

		*row = (struct judged){ { rule }, t->rows[n] };
		for (size_t i = 0; i < t->of->columns.count; i++) {
			const struct column *c = &t->of->columns.at[i];

			if (c->is_key)
				row->alone.values[i] = (struct term_value){
					row->tallied->keys[c->index].text,
					(int64_t)row->tallied->keys[c->index].number
				};
		}
		row->alone.values[t->of->columns.count + EXTRA_WATCHED].number = (int64_t)watched;
		read_summaries(&row->alone, t, row->tallied, 0);
		vec_push(j->arena, list, row);
	}
	if (list->count)
		qsort(list->at, list->count, sizeof(struct judged *), by_each);
}

/* Among a rule's rows with this owner, the group that does most harm. Without an owner, only one
 * that has what the rule needs. Its `rule` is NULL if there is none. */
static struct group worst_group(const struct judge *j, const struct rule *rule, size_t owner)
{
	const struct tally *t = &j->tallies->each[rule->rows->number];
	const rows *list = &j->by_rule[rule->number];
	size_t size = sizeof(struct tally_row) + rule->rows->words * sizeof(uint64_t);
	struct tally_row *sum = xcalloc(1, size);
	struct group worst = { 0 };

	for (size_t i = 0; i < list->count;) {
		if (list->at[i]->owner != owner) {
			i++;
			continue;
		}

		struct group g = list->at[i]->alone;

		memset(sum, 0, size);
		for (; i < list->count && !compare_each(&g, &list->at[i]->alone); i++)
			if (list->at[i]->owner == owner)
				tally_merge(rule->rows, sum->words, list->at[i]->tallied->words);
		read_summaries(&g, t, sum, COLUMN_EXAMPLE);
		if ((owner || number_of(rule->needs, &g, &g)) &&
		    (!worst.rule || g.harm > worst.harm))
			worst = g;
	}
	free(sum);
	return worst;
}

static int by_number(const void *a, const void *b)
{
	return worst_first(*(const int64_t *)a, *(const int64_t *)b);
}

static void count_others(const struct judge *j, struct group *g, size_t owner)
{
	const rows *list = &j->by_rule[g->rule->number];
	int64_t *pids = xcalloc(list->count + 1, sizeof(*pids));
	size_t count = 0;

	vec_each(row, list)
		if ((*row)->owner == owner && g->rule->pid != SIZE_MAX)
			pids[count++] = (*row)->alone.values[g->rule->pid].number;
	qsort(pids, count, sizeof(*pids), by_number);
	for (size_t i = 1; i < count; i++)
		g->values[g->rule->rows->columns.count + EXTRA_OTHERS].number +=
			pids[i] != pids[i - 1];
	free(pids);
}

/* What a symptom explains in turn is part of the same finding. */
static void take_symptoms(struct judge *j, rows *causes, size_t owner)
{
	for (size_t i = 0; i < MIN(causes->count, MOST_CAUSES); i++) {
		const struct group *cause = &causes->at[i]->alone;

		vec_each(s, &cause->rule->symptoms) {
			vec_each(row, &j->by_rule[s->rule->number]) {
				if (!(*row)->owner && number_of(s->test, &(*row)->alone, cause)) {
					(*row)->owner = owner;
					vec_push(j->arena, causes, *row);
				}
			}
		}
	}
}

static void add_finding(struct judge *j, const struct report *r, const struct group *g)
{
	struct finding f = { *g, .harm = g->harm };
	struct judged whole = { *g };
	size_t owner = j->found.count + 1;
	rows causes = { 0 };

	vec_push(j->arena, &causes, &whole);
	vec_each(row, &j->by_rule[g->rule->number]) {
		if (!(*row)->owner && !compare_each(g, &(*row)->alone)) {
			(*row)->owner = owner;
			vec_push(j->arena, &causes, *row);
		}
	}
	take_symptoms(j, &causes, owner);
	count_others(j, &f.cause, owner);
	for (size_t i = g->rule->number + 1; i < r->rules.count; i++) {
		struct group effect = worst_group(j, r->rules.at[i], owner);

		if (!effect.rule)
			continue;
		count_others(j, &effect, owner);
		f.harm = MAX(f.harm, effect.harm);
		vec_push(j->arena, &f.effects, effect);
	}
	vec_push(j->arena, &j->found, f);
}

static int by_harm(const void *x, const void *y)
{
	const struct finding *a = x, *b = y;

	return a->harm != b->harm ? worst_first(a->harm, b->harm)
				  : (int)a->cause.rule->number - (int)b->cause.rule->number;
}

findings findings_judge(struct arena *a, const struct report *r, struct tallies *all,
			uint64_t watched)
{
	struct judge j = { a, all, arena_alloc(a, (r->rules.count + 1) * sizeof(rows)) };

	vec_each(rule, &r->rules)
		read_rows(&j, *rule, watched);
	vec_each(rule, &r->rules) {
		for (int n = 0; n < MOST_PER_RULE; n++) {
			struct group g = worst_group(&j, *rule, 0);

			if (!g.rule)
				break;
			add_finding(&j, r, &g);
		}
	}
	if (j.found.count)
		qsort(j.found.at, j.found.count, sizeof(*j.found.at), by_harm);
	return j.found;
}

static void add_time(struct buf *out, int64_t ns)
{
	if (ns >= (int64_t)(600 * NS_PER_SEC))
		buf_printf(out, "%" PRId64 " min", ns / (int64_t)(60 * NS_PER_SEC));
	else if (ns >= (int64_t)NS_PER_SEC)
		buf_printf(out, "%.1f s", (double)ns / 1e9);
	else
		buf_printf(out, "%.*f ms", ns < (int64_t)(10 * NS_PER_MS), (double)ns / 1e6);
}

/* A name that cannot be typed is matched by its start, as -k allows. */
static void add_shell_word(struct buf *out, const char *text)
{
	CLEANUP(buf_free) struct buf escaped = { 0 };
	size_t length = 0;

	buf_add_escaped(&escaped, text, strlen(text));
	while (text[length] && text[length] != '\\' && text[length] == escaped.data[length])
		length++;
	if (*text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
					"0123456789_-.:/+@")]) {
		buf_add_text(out, text);
		return;
	}
	buf_add_char(out, '\'');
	for (size_t i = 0; i < length; i++)
		buf_add(out, text[i] == '\'' ? "'\\''" : text + i, text[i] == '\'' ? 4 : 1);
	buf_add_text(out, text[length] || !length ? "*'" : "'");
}

const char *group_phrase(struct arena *a, const struct group *g, enum phrase_kind kind)
{
	CLEANUP(buf_free) struct buf out = { 0 };

	vec_each(part, &g->rule->phrases[kind]) {
		const struct term_value *v = &g->values[part->value];

		if (!number_of(part->guard, g, g))
			continue;
		buf_add_text(&out, part->text);
		if (part->shown == SHOWN_TIME)
			add_time(&out, v->number);
		else if (part->shown == SHOWN_SIZE)
			buf_printf(&out, "%.1f MB", (double)v->number / (1 << 20));
		else if (part->shown && !v->text)
			buf_add_signed(&out, v->number);
		else if (part->shown && kind == PHRASE_NEXT)
			add_shell_word(&out, v->text);
		else if (part->shown)
			buf_add_escaped(&out, v->text, strlen(v->text));
	}
	return arena_printf(a, "%s", buf_text(&out));
}

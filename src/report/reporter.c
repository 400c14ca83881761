#include "report/page.h"

#include "report/chart.h"
#include "rules/phrase.h"

#include <inttypes.h>

void reporter_open(struct reporter *r)
{
	r->gaps = arena_alloc(&r->arena, (r->report->kinds.count + 1) * sizeof(*r->gaps));
	rows_open(&r->rows, r->report, r->is_folded || r->flame || r->html);
	r->waits = (struct waits){ .explains_victims = r->report->has_chains,
				   .wants = r->wants,
				   .context = r->context };
}

void reporter_free(struct reporter *r)
{
	for (size_t i = 0; i < r->report->kinds.count; i++)
		buf_free(&r->gaps[i].loss);
	analyses_free(&r->analyses);
	waits_free(&r->waits);
	rows_free(&r->rows);
	arena_release(&r->arena);
}

/* NULL if the report has no facts of this kind. */
static struct gap *gap_of(const struct reporter *r, const char *kind)
{
	for (size_t i = 0; i < r->report->kinds.count; i++)
		if (*r->report->kinds.at[i]->name == *kind &&
		    streq(r->report->kinds.at[i]->name, kind))
			return &r->gaps[i];
	return NULL;
}

/* Facts can come from anywhere, so even dwatch's own words in them are escaped. */
static const char *keep_escaped(struct arena *a, const char *text)
{
	CLEANUP(buf_free) struct buf safe = { 0 };

	buf_add_escaped(&safe, text, strlen(text));
	return arena_printf(a, "%s", buf_text(&safe));
}

/* The text is "KIND(COLUMN COLUMN)KIND(...)". Facts that are written by hand need none. */
static void check_columns(struct reporter *r, const char *text)
{
	CLEANUP(arena_release) struct arena a = { 0 };

	for (char *rest = arena_printf(&a, "%s", text), *columns; (columns = strsep(&rest, ")"));) {
		const char *name = strsep(&columns, "(");
		struct gap *gap = columns ? gap_of(r, name) : NULL;

		if (!gap)
			continue;
		vec_each(field, &r->report->kinds.at[gap - r->gaps]->fields)
			if (!gap->why_older && !strchr(field->name, '.') &&
			    !has_word(columns, field->name))
				gap->why_older =
					arena_printf(&r->arena, "'%s' was recorded without '%s'",
						     name, field->name);
	}
}

static void take_watch(struct reporter *r, const struct fact *f)
{
	for (size_t i = 0; i < r->report->kinds.count; i++) {
		if (has_word(fact_text(f, "kinds"), fact_origin(r->report->kinds.at[i])->name))
			continue;
		r->gaps[i].why_unseen = "its facts were not recorded";
		r->gaps[i].needs_closer_look = false;
	}
	check_columns(r, fact_text(f, "columns"));
	if (r->scope)
		return;
	r->since = f->time;
	r->scope = keep_escaped(&r->arena, fact_text(f, "scope"));
	r->host = keep_escaped(&r->arena, fact_text(f, "host"));
	r->cpus = fact_number(f, "cpus");
	r->is_periodic = fact_number(f, "is_periodic");
}

static void take_unseen(struct reporter *r, const struct fact *f)
{
	struct gap *gap = gap_of(r, fact_text(f, "of"));
	bool needs_closer_look = fact_number(f, "needs_closer_look");

	if (!gap || (gap->why_unseen && (needs_closer_look || !gap->needs_closer_look)))
		return;
	gap->why_unseen = keep_escaped(&r->arena, fact_text(f, "reason"));
	gap->needs_closer_look = needs_closer_look;
}

static void take_loss(struct reporter *r, const struct fact *f)
{
	const char *of = fact_text(f, "of");
	const char *reason = *fact_text(f, "reason") ? fact_text(f, "reason") : "lost facts";

	for (size_t i = 0; i < r->report->kinds.count; i++) {
		if (*of && !streq(of, r->report->kinds.at[i]->name))
			continue;
		r->gaps[i].loss.length = 0;
		buf_add_escaped(&r->gaps[i].loss, reason, strlen(reason));
	}
}

static bool passes(struct page *p, const struct group *g)
{
	return filters_pass_row(p->reporter->filters, group_phrase(&p->arena, g, PHRASE_SUMMARY));
}

static bool row_passes(struct page *p, const struct outline_row *e)
{
	vec_each(child, &e->children)
		if (row_passes(p, *child))
			return true;
	return passes(p, e->group);
}

static void judge(struct page *p, struct reporter *r, int64_t time)
{
	*p = (struct page){ .reporter = r, .watched = MAX(time - r->since, r->least_watched) };

	struct verdict all = findings_judge(&p->arena, &r->rows, p->watched);

	vec_each(f, &all.findings)
		if (passes(p, &f->cause))
			vec_push(&p->arena, &p->verdict.findings, *f);
	vec_each(g, &all.context)
		if (passes(p, g))
			vec_push(&p->arena, &p->verdict.context, *g);
	p->verdict.sections = all.sections;

	outline_rows outline = outline_build(&p->arena, r->report, all.sections);

	vec_each(e, &outline)
		if (row_passes(p, *e))
			vec_push(&p->arena, &p->outline, *e);
}

static void page_free(struct page *p)
{
	arena_release(&p->arena);
}

static struct coverage coverage_of(struct page *p, const struct fact_kind *kind, const char *why)
{
	const struct gap *gap = gap_of(p->reporter, fact_origin(kind)->name);

	if (gap->why_unseen)
		return (struct coverage){ gap->why_unseen,
					  .needs_closer_look = gap->needs_closer_look };
	why = why ?: gap->why_older;
	if (gap->loss.length)
		why = arena_strndup(&p->arena, gap->loss.data, gap->loss.length);
	return (struct coverage){ .obstacle = why, .is_partial = why };
}

struct coverage kind_coverage(struct page *p, const struct fact_kind *kind)
{
	return coverage_of(p, kind, p->reporter->flaw);
}

struct coverage rule_coverage(struct page *p, const struct rule *rule)
{
	const struct rule_rows *rows = &p->reporter->rows.by_rule[rule->number];
	const char *why = p->reporter->flaw;

	if (rows->fault)
		why = arena_printf(&p->arena, "division by zero at %s",
				   place_name(&p->arena, rows->fault->place));
	if (rows->shed)
		why = arena_printf(&p->arena, "left out the least %" PRIu64 " rows of a full table",
				   rows->shed);
	if (rows->dropped)
		why = arena_printf(&p->arena, "lost %" PRIu64 " facts to a full table",
				   rows->dropped);
	return coverage_of(p, rule->source, why);
}

/* A topic is as well covered as the worst of its rules, but for those that it names apart. */
static struct coverage topic_coverage(struct page *p, const struct topic *topic)
{
	struct coverage worst = { 0 };
	bool has_rule = false;

	vec_each(rule, &p->reporter->report->rules) {
		if ((*rule)->topic != topic)
			continue;

		struct coverage own = rule_coverage(p, *rule);

		has_rule = true;
		if (!(own.needs_closer_look && topic->costly_part) && coverage_is_worse(own, worst))
			worst = own;
	}
	for (size_t i = 0; topic->costly_part && i < p->reporter->report->kinds.count; i++)
		if (p->reporter->gaps[i].needs_closer_look)
			worst.left_out = p->reporter->gaps[i].why_unseen;
	return has_rule ? worst : (struct coverage){ .obstacle = "it has no rule" };
}

static void note_metrics(const struct page *p, struct metrics *m)
{
	const struct report *report = p->reporter->report;

	for (size_t i = 0; i < report->topics.count; i++) {
		struct coverage c = p->coverage[i];

		if (c.needs_closer_look)
			metrics_note_question(m, report->topics.at[i].question);
		else
			metrics_note_topic(m, report->topics.at[i].question,
					   !c.obstacle || c.is_partial, c.is_partial);
	}
	vec_each(f, &p->verdict.findings) {
		const struct rule *rule = f->cause.rule;

		metrics_note_finding(
			m, rule->topic->question,
			rule->execname == NO_COLUMN ? NULL : f->cause.values[rule->execname].text);
	}
}

static void cover(struct page *p)
{
	const struct report *report = p->reporter->report;

	p->coverage = arena_alloc(&p->arena, (report->topics.count + 1) * sizeof(*p->coverage));
	for (size_t i = 0; i < report->topics.count; i++) {
		p->coverage[i] = topic_coverage(p, &report->topics.at[i]);
		p->is_partial |= p->coverage[i].is_partial;
	}
	p->is_partial |= page_chain_coverage(p).is_partial;
	vec_each(rule, &report->rules)
		p->is_partial |= rule_is_section(*rule) && rule_coverage(p, *rule).is_partial;
}

static uint64_t troubles_of(const struct page *p)
{
	uint64_t rules = 0;

	vec_each(f, &p->verdict.findings)
		rules |= 1ULL << f->cause.rule->number % 64;
	return rules;
}

static void take_end(struct reporter *r, const struct fact *f)
{
	CLEANUP(page_free) struct page p;

	judge(&p, r, f->time);
	cover(&p);
	p.wall_ns = (uint64_t)fact_number(f, "wall_us") * 1000;
	if (r->review)
		r->review(r->reviewer, &p);
	if (r->html) {
		r->html->length = 0;
		page_add_html(&p, r->html);
	}
	if (r->flame) {
		r->flame->length = 0;
		page_add_flame(&p, r->flame);
	}
	if (r->is_folded && !r->stacks_gap && page_stacks_gap(&p))
		r->stacks_gap = arena_printf(&r->arena, "%s", page_stacks_gap(&p));
	if (r->is_folded)
		page_add_folded(&p, r->out);
	else if (r->out &&
		 (p.verdict.findings.count || p.outline.count || p.is_partial || !r->is_periodic))
		(r->style.json ? page_add_json : page_add_text)(&p, r->out);
	if (r->metrics)
		note_metrics(&p, r->metrics);
	r->last_troubles = troubles_of(&p);
	r->since = f->time;
	rows_free(&r->rows);
	rows_open(&r->rows, r->report, r->rows.keeps_stacks);
	for (size_t i = 0; i < r->report->kinds.count; i++)
		r->gaps[i].loss.length = 0;
}

static const struct handler {
	const char *kind;
	void (*take)(struct reporter *r, const struct fact *f);
} handlers[] = {
	{ FACT_WATCH, take_watch },
	{ FACT_UNSEEN, take_unseen },
	{ FACT_LOSS, take_loss },
	{ FACT_END, take_end },
};

static void note_topics(struct reporter *r, const struct fact *f, uint64_t topics)
{
	for (size_t i = 0; r->chart && topics; i++, topics >>= 1)
		if (topics & 1)
			chart_count(r->chart, LANE_TOPIC, r->report->topics.at[i].words, f);
}

static void take_declared(struct reporter *r, const struct fact *f)
{
	struct gap *gap = gap_of(r, f->kind);
	struct term_value fields[MAX_FACT_VALUES];

	if (!gap)
		return;

	const struct fact_kind *kind = r->report->kinds.at[gap - r->gaps];
	const struct fact_field *mistyped = read_fields(kind, f, fields);

	/* A recording may have been edited, or made with other declarations. */
	if (mistyped && !gap->loss.length)
		buf_printf(&gap->loss, "'%s' in a fact '%s' is not %s", mistyped->name, f->kind,
			   mistyped->type->kind == TY_STRING ? "text" : "a number");
	if (!r->wants || r->wants(r->context, f))
		note_topics(r, f, rows_add(&r->rows, kind, fields, f->time, r->rules));
}

static void take_analysed(void *reporter, const struct fact *f)
{
	struct reporter *r = reporter;

	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++) {
		if (fact_is(f, handlers[i].kind)) {
			handlers[i].take(r, f);
			return;
		}
	}
	take_declared(r, f);
}

/* Chains come last, since what the other analyses find can name their ends. */
static void follow_waits(void *reporter, const struct fact *f)
{
	struct reporter *r = reporter;

	if (r->rules != RULES_BUT_FINDINGS || r->report->has_chains)
		waits_take(&r->waits, f, (struct fact_sink){ take_analysed, r });
	take_analysed(r, f);
}

void reporter_take(void *reporter, const struct fact *f)
{
	struct reporter *r = reporter;

	analyses_take(&r->analyses, f, (struct fact_sink){ follow_waits, r });
}

void reporter_note_coverage(struct reporter *r)
{
	CLEANUP(page_free) struct page p = { .reporter = r };

	cover(&p);
	note_metrics(&p, r->metrics);
}

size_t reporter_count(struct reporter *r, int64_t time)
{
	CLEANUP(page_free) struct page p;

	judge(&p, r, time);
	return p.verdict.findings.count;
}

uint64_t reporter_troubles(struct reporter *r, int64_t time)
{
	CLEANUP(page_free) struct page p;

	judge(&p, r, time);
	return troubles_of(&p) | r->last_troubles;
}

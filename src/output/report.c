#include "output/report.h"

#include "output/findings.h"
#include "output/json.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define METRICS_EVERY (10 * NS_PER_SEC) /* without a report */
#define MOST_EFFECTS 2
#define INDENT "   "

struct page {
	struct arena arena;
	struct output *output;
	findings found;
	uint64_t watched;
	size_t width, height;
	loss_list losses;
	strings lost; /* for each topic, what it lost in this interval, or NULL */
	bool has_lost;
};

static void page_free(struct page *p)
{
	arena_release(&p->arena);
}

static void judge(struct page *p, struct output *o)
{
	findings all;

	*p = (struct page){ .output = o, .watched = now_ns() - o->reporting.since, 80, 24 };
	tallies_collect(&o->tallies);
	if (!o->program->report)
		return;
	all = findings_judge(&p->arena, o->program->report, &o->tallies, p->watched);
	vec_each(f, &all)
		if (filters_pass_row(o->filters,
				     group_phrase(&p->arena, &f->cause, PHRASE_SUMMARY)))
			vec_push(&p->arena, &p->found, *f);
}

/* Why the kernel cannot answer this topic, or NULL. */
static const char *obstacle(const struct output *o, const struct topic *topic)
{
	const char *why = NULL;

	vec_each(provider, &topic->providers)
		why = why ? why : o->reporting.why_absent(o->tallies.context, *provider);
	return why;
}

/* A topic that has lost anything in this interval gets no all-clear for it. */
static void count_losses(struct page *p)
{
	struct output *o = p->output;
	const struct report *r = o->program->report;

	p->losses = o->reporting.losses(o->tallies.context, &p->arena);
	if (r && !o->reporting.lost_before)
		o->reporting.lost_before = xcalloc(r->topics.count + 1, sizeof(struct dw_losses));
	for (size_t i = 0; r && i < r->topics.count; i++) {
		struct dw_losses now = losses_of_topic(&p->losses, r, i, &o->tallies);
		const char *lost = losses_describe(&p->arena, &o->reporting.lost_before[i], &now);

		vec_push(&p->arena, &p->lost, obstacle(o, &r->topics.at[i]) ? NULL : lost);
		p->has_lost |= p->lost.at[i] != NULL;
		o->reporting.lost_before[i] = now;
	}
}

static bool is_mentioned(const struct page *p, size_t topic)
{
	vec_each(f, &p->found) {
		if (f->cause.rule->topic == topic)
			return true;
		vec_each(effect, &f->effects)
			if (effect->rule->topic == topic)
				return true;
	}
	return false;
}

static strings evidence_of(struct page *p, const struct finding *f)
{
	const char *line = group_phrase(&p->arena, &f->cause, PHRASE_EVIDENCE);
	size_t effects = 0;
	strings lines = { 0 };

	if (*line)
		vec_push(&p->arena, &lines, line);
	vec_each(effect, &f->effects) {
		line = group_phrase(&p->arena, effect, PHRASE_EFFECT);
		if (*line && effects++ < MOST_EFFECTS)
			vec_push(&p->arena, &lines, line);
	}
	return lines;
}

static void add_json_value(struct buf *out, const char *key, const struct group *g, size_t value)
{
	if (value == SIZE_MAX || g->values[value].text)
		json_text(out, key, value == SIZE_MAX ? NULL : g->values[value].text);
	else
		json_number(out, key, g->values[value].number);
}

static void add_json(struct page *p, struct buf *out, const struct finding *f)
{
	CLEANUP(buf_free) struct buf evidence = { 0 };
	const struct rule *rule = f->cause.rule;
	const char *next = group_phrase(&p->arena, &f->cause, PHRASE_NEXT);
	strings lines = evidence_of(p, f);

	vec_each(line, &lines)
		buf_printf(&evidence, "%s%s", evidence.length ? "; " : "", *line);
	json_begin(out, "finding",
		   p->output->reporting.since + p->watched + p->output->wall_offset);
	json_text(out, "profile", p->output->program->report->profile);
	json_number(out, "rank", f - p->found.at + 1);
	json_text(out, "question", arena_strndup(&p->arena, next, strcspn(next, " ,")));
	json_text(out, "rule", rule->decl->name);
	add_json_value(out, "execname", &f->cause, rule->execname);
	add_json_value(out, "pid", &f->cause, rule->pid);
	json_text(out, "summary", group_phrase(&p->arena, &f->cause, PHRASE_SUMMARY));
	json_text(out, "evidence", buf_text(&evidence));
	json_text(out, "next", arena_printf(&p->arena, "dwatch -X %s", next));
	json_number(out, "watched_ns", (int64_t)p->watched);
	json_key(out, "fields");
	buf_add_char(out, '{');
	for (size_t i = 0; i < rule->rows->columns.count; i++)
		add_json_value(out, rule->rows->columns.at[i].decl->name, &f->cause, i);
	buf_add_char(out, '}');
	json_end(out);
}

static void print_json(struct page *p, struct buf *out)
{
	const struct output *o = p->output;

	vec_each(f, &p->found)
		add_json(p, out, f);
	vec_each(topic, &o->program->report->topics) {
		const char *lost = p->lost.at[topic - o->program->report->topics.at];

		if (!obstacle(o, topic) && !lost)
			continue;
		json_begin(out, "row", o->reporting.since + p->watched + o->wall_offset);
		json_text(out, "profile", o->program->report->profile);
		json_text(out, "question", topic->question);
		json_text(out, "status", "not checked");
		json_text(out, "reason", lost ? lost : obstacle(o, topic));
		json_end(out);
	}
}

/* As a terminal folds them. */
static size_t lines_of(const struct page *p, const char *text)
{
	size_t lines = 0;

	for (const char *end; (end = strchr(text, '\n')); text = end + 1)
		lines += (MAX((size_t)(end - text), 1) - 1) / p->width + 1;
	return lines;
}

static void add_text(struct page *p, struct buf *out, const struct finding *f)
{
	bool colour = p->output->colour;
	strings lines = evidence_of(p, f);

	buf_printf(out, "%s%td. %s%s\n", colour ? "\033[1m" : "", f - p->found.at + 1,
		   group_phrase(&p->arena, &f->cause, PHRASE_SUMMARY), colour ? "\033[22m" : "");
	vec_each(line, &lines)
		buf_printf(out, INDENT "%s\n", *line);
	buf_printf(out, INDENT "next: dwatch -X %s\n",
		   group_phrase(&p->arena, &f->cause, PHRASE_NEXT));
}

static void add_topics(const struct page *p, struct buf *out)
{
	const struct report *r = p->output->program->report;
	const char *before = "Nothing found:";

	for (size_t i = 0; i < r->topics.count; i++) {
		if (obstacle(p->output, &r->topics.at[i]) || p->lost.at[i] || is_mentioned(p, i))
			continue;

		const char *line = strrchr(buf_text(out), '\n') + 1;
		bool fits = strlen(line) + strlen(r->topics.at[i].words) + 3 < p->width;

		buf_printf(out, "%s%s%s", before, fits ? " " : "\n" INDENT, r->topics.at[i].words);
		before = ",";
	}
	buf_add_text(out, *before == ',' ? "\n" : "");
	vec_each(topic, &r->topics)
		if (obstacle(p->output, topic))
			buf_printf(out, "Not checked: %s (%s)\n", topic->words,
				   obstacle(p->output, topic));
	for (size_t i = 0; i < r->topics.count; i++)
		if (p->lost.at[i])
			buf_printf(out, "Not fully checked: %s (%s)\n", r->topics.at[i].words,
				   p->lost.at[i]);
}

static const char *count_of(struct page *p)
{
	return p->found.count ? arena_printf(&p->arena, "%zu finding%s", p->found.count,
					     p->found.count == 1 ? "" : "s")
			      : "No findings";
}

static void print_text(struct page *p, struct buf *out)
{
	CLEANUP(buf_free) struct buf foot = { 0 }, body = { 0 };
	const size_t spare = 4; /* the title and its gap, what is left out, and the prompt */
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct winsize size;
	size_t shown = 0;

	if (ioctl(p->output->sink.fd, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row) {
		p->width = size.ws_col;
		p->height = size.ws_row;
	}
	buf_add_char(&foot, '\n');
	add_topics(p, &foot);
	for (; shown < p->found.count; shown++) {
		size_t before = body.length;

		add_text(p, &body, &p->found.at[shown]);
		if (shown && !p->output->reporting.lists_all &&
		    lines_of(p, buf_text(&body)) + lines_of(p, buf_text(&foot)) + spare >
			    p->height) {
			body.length = before;
			break;
		}
	}
	if (shown < p->found.count)
		buf_printf(&body, "... and %zu more, which -v and --json list\n",
			   p->found.count - shown);
	buf_printf(out, "Watched %.1f s on %ld CPU%s", (double)p->watched / 1e9, cpus,
		   cpus == 1 ? "" : "s");
	if (p->output->metrics) {
		buf_add_text(out, " until ");
		add_date(out, now_ns() + p->output->wall_offset);
	}
	buf_printf(out, ": %s\n%s%s%s%s", count_of(p), shown ? "\n" : "", buf_text(&body),
		   buf_text(&foot), p->output->metrics ? "\n" : "");
}

static void note_metrics(struct page *p)
{
	struct output *o = p->output;
	const struct report *r = o->program->report;

	for (size_t i = 0; r && i < r->topics.count; i++)
		metrics_note_topic(o->metrics, r->topics.at[i].question,
				   !obstacle(o, &r->topics.at[i]), p->has_lost && p->lost.at[i]);
	for (size_t i = 0; r && i < p->found.count; i++) {
		const struct finding *f = &p->found.at[i];
		const struct rule *rule = f->cause.rule;

		metrics_note_finding(
			o->metrics, r->topics.at[rule->topic].question,
			rule->execname == SIZE_MAX ? NULL : f->cause.values[rule->execname].text);
	}
	metrics_write(o->metrics, &o->tallies, &p->losses);
}

/* The cursor goes back to the start, so that a warning overwrites the line. */
static void show_progress(struct output *o)
{
	CLEANUP(page_free) struct page p;
	uint64_t planned = o->reporting.planned;

	judge(&p, o);
	fprintf(stderr, "\033[K%.0f%s s: %s so far. Ctrl-C prints the report.\r",
		(double)p.watched / 1e9,
		planned ? arena_printf(&p.arena, " of %.0f", (double)planned / 1e9) : "",
		count_of(&p));
}

static void conclude(struct output *o)
{
	CLEANUP(page_free) struct page p;
	const struct report *r = o->program->report;

	judge(&p, o);
	count_losses(&p);
	if (r && (p.found.count || p.has_lost || !o->metrics))
		(o->json ? print_json : print_text)(&p, &o->sink.pending);
	if (o->metrics)
		note_metrics(&p);
	o->reporting.since += p.watched;
	for (size_t i = 0; r && i < r->rules.count; i++)
		tally_keep(&o->tallies.each[r->rules.at[i]->rows->number], 0);
}

static uint64_t interval(const struct output *o)
{
	if (!o->metrics)
		return NS_PER_SEC;
	if (o->screen.interval)
		return o->screen.interval;
	return o->program->report ? o->program->report->interval : METRICS_EVERY;
}

uint64_t report_tick(struct output *o, uint64_t now)
{
	struct reporting *r = &o->reporting;
	bool is_first = !r->since;

	if (is_first)
		r->since = now;
	if (!o->metrics && !r->shows_progress)
		return UINT64_MAX;
	if (now < r->due)
		return r->due;
	if (!o->metrics) {
		show_progress(o);
	} else if (is_first) {
		CLEANUP(page_free) struct page p = { .output = o };

		/* The counters start from zero, so that the first interval's losses show as a rise.
		 */
		p.losses = r->losses(o->tallies.context, &p.arena);
		vec_each(each, &p.losses)
			each->lost = (struct dw_losses){ 0 };
		note_metrics(&p);
	} else if (!r->planned || r->due + interval(o) / 2 < r->began + r->planned) {
		/* A scrap of an interval would be judged on too little, so the last is longer. */
		conclude(o);
		o->count += o->program->report && !o->has_events;
	}
	r->began = is_first ? now : r->began;
	r->due = now + interval(o);
	return r->due;
}

void report_finish(struct output *o)
{
	if (o->reporting.shows_progress)
		fputs("\r\033[K", stderr);
	if (o->program->report || o->metrics)
		conclude(o);
}

/* A report from a recording. A single watch that is replayed whole gets the report that it printed.
 * Anything else is a window, whose findings have their times. */
#include "cli/replay.h"

#include "output/notice.h"
#include "output/page_file.h"
#include "output/sink.h"
#include "report/chart.h"
#include "report/history.h"
#include "rules/phrase.h"

struct report_replay {
	struct replay *replay;
	struct sink sink;
	struct page_file flame, html;
	struct chart chart;

	struct reporter single; /* its report is NULL unless it is in use */
	struct fact watch;
	int64_t ended, ended_us; /* its end waits until it is known whether damage follows */
	bool is_at_end;

	struct history history; /* the same holds for its `whole` */
};

/* The events of net hold those of net-refused. */
static bool widen_to_recorded(const struct fact *watch, char *name)
{
	for (char *end = name + strlen(name); end; end = memrchr(name, '-', (size_t)(end - name))) {
		char kept = *end;

		*end = '\0';
		if (has_word(fact_text(watch, "events"), name))
			return true;
		*end = kept;
	}
	return false;
}

/* The process of a past finding may be long gone, so its next step stays in the past if it can. */
static const char *replay_options(void *report_replay, char *name)
{
	CLEANUP(buf_free) struct buf path = { 0 };
	struct report_replay *p = report_replay;
	struct job *j = p->replay->job;
	struct profile profile;

	if (!widen_to_recorded(&p->history.watch, name) &&
	    (!is_plain_word(name) ||
	     store_find(&j->store, name, &profile, &(struct diag){ 0 }) < 0 ||
	     !profile_decl(&profile, DECL_REPORT)))
		return NULL;
	if (streq(j->options.replay, SERVICE_RECORDING))
		return "";
	add_shell_word(&path, j->options.replay);
	return arena_printf(&j->arena, " --replay %s", buf_text(&path));
}

static struct reporter new_reporter(struct report_replay *p)
{
	struct job *j = p->replay->job;
	const char *filters = job_filter_words(j);
	struct reporter r = {
		j->program.report,
		&j->filters,
		{ j->options.json, job_output_colour(j), j->options.verbose },
		&p->sink.pending,
		.wants = filters ? fact_filter_wants : NULL,
		.context = &p->replay->filter,
		.narrowed_by = filters,
		.replay_options = replay_options,
		.replay = p,
		.is_folded = j->options.folded,
		.flame = j->options.flame ? &p->flame.text : NULL,
		.html = j->options.html ? &p->html.text : NULL,
		.chart = j->options.html ? &p->chart : NULL,
	};

	sink_measure(&p->sink, &r.style.width, &r.style.height);
	return r;
}

static void end_single(struct report_replay *p)
{
	struct fact end;

	p->single.flaw = replay_flaw(p->replay);
	if (!p->is_at_end && !p->single.flaw)
		p->single.flaw = "the recording was cut short";
	if (p->replay->extent.gaps && !p->single.flaw)
		p->single.flaw = "the recording has a gap";
	fact_begin(&end, FACT_END, p->ended);
	fact_set_number(&end, "wall_us", p->ended_us);
	reporter_take(&p->single, &end);
}

static void take_single(struct report_replay *p, const struct fact *f)
{
	if (fact_is(f, FACT_TICK) && p->is_at_end)
		return;
	if (p->is_at_end)
		end_single(p);
	p->is_at_end = fact_is(f, FACT_END);
	p->ended = p->is_at_end ? f->time : MAX(p->ended, f->time);
	p->ended_us = p->is_at_end ? fact_number(f, "wall_us")
				   : extent_wall_us(&p->replay->extent, p->ended);
	if (!p->is_at_end)
		reporter_take(&p->single, f);
}

/* Facts that someone has written by hand have no `run`, and get a report at each of their ends. */
static bool begins_single_watch(const struct replay *r, const struct fact *f)
{
	return window_is_whole(r->window) && !fact_number(f, "is_excerpt") &&
	       (!fact_number(f, "run") || (!fact_number(f, "is_periodic") && !f->time));
}

static void choose_reporter(struct report_replay *p, const struct fact *f)
{
	if (!p->single.report && begins_single_watch(p->replay, f)) {
		p->single = new_reporter(p);
		reporter_open(&p->single);
		p->watch = *f;
		fact_keep(&p->watch, &p->replay->job->arena);
	} else if (!p->single.report ||
		   (fact_is(f, FACT_WATCH) && !watch_is_same_run(&p->watch, f))) {
		p->history.whole = new_reporter(p);
		history_open(&p->history);
	}
}

static void take(void *report_replay, const struct fact *f)
{
	struct report_replay *p = report_replay;

	if (!p->history.whole.report)
		choose_reporter(p, f);
	fact_filter_learn(&p->replay->filter, f);
	if (p->history.whole.report)
		history_take(&p->history, f);
	else if (!fact_is(f, FACT_GAP))
		take_single(p, f);
	if (p->html.path) /* last, since a new watch first ends the interval before it */
		chart_take(&p->chart, f);
}

static void report_replay_free(struct report_replay *p)
{
	if (p->single.report)
		reporter_free(&p->single);
	if (p->history.whole.report)
		history_free(&p->history);
	arena_release(&p->chart.arena);
	sink_close(&p->sink);
}

static void finish(struct report_replay *p)
{
	if (p->single.report)
		end_single(p);
	if (p->history.whole.report)
		history_finish(&p->history, replay_flaw(p->replay));
	sink_flush(&p->sink);

	const char *stacks_gap = p->history.whole.stacks_gap ?: p->single.stacks_gap;

	if (stacks_gap)
		notice_warn("the stacks are incomplete: %s", stacks_gap);
}

int replay_report(struct replay *r, struct diag *d)
{
	CLEANUP(report_replay_free) struct report_replay p = { r };
	const struct options *o = &r->job->options;

	if (o->count)
		return diag_fail(d, "-N counts events, and a report prints none; drop it");
	if (sink_open(&p.sink, o->output, d) == 0 &&
	    page_file_open(&p.flame, "--flame", o->flame, d) == 0 &&
	    page_file_open(&p.html, "--html", o->html, d) == 0 &&
	    replay_read(r, (struct fact_sink){ take, &p }, d) == 0)
		finish(&p);
	page_file_close(&p.flame, d);
	page_file_close(&p.html, d);
	if (diag_failed(d) || sink_result(&p.sink, d) < 0 || replay_conclude(r, d) < 0)
		return -1;
	if (p.single.report && !p.is_at_end)
		return diag_fail(d,
				 "'%s' stops after %.1f s, and all before that was read; its watch "
				 "was killed or still runs, or the copy is incomplete",
				 o->replay, (double)p.ended / 1e9);
	return 0;
}

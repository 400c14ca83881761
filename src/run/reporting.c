#include "run/reporting.h"

#include "fact/segment.h"
#include "output/notice.h"
#include "report/page.h"
#include "run/endurance.h"

#include <stdio.h>

#define METRICS_EVERY (10 * NS_PER_SEC) /* without a report */

/* Three times in an interval of 10 s. It bounds what a crash loses. */
#define LIGHT_SUMS_EVERY (3340 * NS_PER_MS)

static bool is_light(const struct reporting *r)
{
	return program_option(r->output->program, "light");
}

static int64_t watched_at(const struct reporting *r, uint64_t now)
{
	return (int64_t)(MAX(now, r->collector.began) - r->collector.began);
}

/* The ring keeps its events while dwatch is held up, so that time would look recorded, although
 * nothing was scanned, sampled or summed up in it. A window may begin at any second of it. */
static void note_hold_up(struct reporting *r, int64_t time)
{
	struct fact loss;

	if (time - r->accounted > LONGEST_SILENCE + (int64_t)NS_PER_SEC) /* That is a gap. */
		r->accounted = time;
	while (time - r->accounted >= (int64_t)NS_PER_SEC) {
		fact_begin(&loss, FACT_LOSS, r->accounted += NS_PER_SEC);
		fact_set_text(&loss, "reason", "the recorder was held up");
		recorder_take(r->recorder, &loss);
	}
}

static void take_fact(void *reporting, const struct fact *f)
{
	struct reporting *r = reporting;

	if (r->recorder && r->is_periodic && watched_at(r, now_ns()) - r->summed > LONGEST_SILENCE)
		note_hold_up(r, f->time);
	if (r->recorder)
		recorder_take(r->recorder, f);
	if (r->html_path)
		chart_take(&r->chart, f);
	r->has_hunch |= fact_is(f, FACT_HUNCH);
	reporter_take(&r->reporter, f);
}

int reporting_open(struct reporting *r, struct tracer *t, struct output *o, struct diag *d)
{
	r->output = o;
	r->collector = (struct collector){ t, o, { take_fact, r } };
	if (!o->program->report)
		return 0;
	r->reporter = (struct reporter){ o->program->report,
					 o->filters,
					 { o->json, o->colour, r->is_verbose },
					 &o->sink.pending,
					 o->metrics,
					 .is_folded = r->is_folded,
					 .flame = r->flame_path ? &r->flame.text : NULL,
					 .html = r->html_path ? &r->html.text : NULL,
					 .chart = r->html_path ? &r->chart : NULL };
	reporter_open(&r->reporter);
	if (page_file_open(&r->flame, "--flame", r->flame_path, d) < 0 ||
	    page_file_open(&r->html, "--html", r->html_path, d) < 0)
		return -1;
	evade_oom_killer();
	if (!r->directory)
		return 0;
	if (is_light(r))
		endure_shortage();
	o->record_event = collector_send_event;
	o->recorder = &r->collector;
	r->caps.continues = r->is_periodic;
	r->recorder = recorder_open(r->directory, r->caps, d);
	if (r->recorder && r->is_periodic && (!o->has_events || o->hides_events) &&
	    (r->spool = spool_open(o->sink.fd)))
		r->reporter.out = &r->spooled;
	return r->recorder ? 0 : -1;
}

static void send_pressure(struct reporting *r)
{
	if (r->recorder || r->html_path)
		pressure_send(&r->pressure, watched_at(r, now_ns()), r->collector.to);
}

static void record_process_tree(struct reporting *r)
{
	const struct dw_config *config = tracer_config(r->collector.tracer);

	collector_send_process_tree(&r->collector,
				    config->filters & DW_FILTER_RUN ? config->child : 0,
				    (struct fact_sink){ recorder_take, r->recorder });
}

static void save(struct reporting *r)
{
	const char *obstacle = recorder_obstacle(r->recorder);

	if (recorder_wants_births(r->recorder))
		record_process_tree(r);
	recorder_flush(r->recorder, watched_at(r, now_ns()));
	if (r->is_periodic && obstacle && !r->is_obstructed)
		notice_warn(
			"cannot write to '%s': %s; keeping what fits in memory, and trying again",
			r->directory, obstacle);
	if (!obstacle && r->is_obstructed)
		notice_warn("writing to '%s' again", r->directory);
	r->is_obstructed = obstacle;
}

static void consider_closer_look(struct reporting *r, uint64_t now)
{
	int64_t time = watched_at(r, now);
	int64_t interval_end = r->reporter.since + (int64_t)r->reporter.report->interval;
	bool was_looking = r->lookout.ends;
	uint64_t troubles = reporter_troubles(&r->reporter, MAX(time, interval_end));
	bool is_looking = lookout_decide(&r->lookout, now, troubles, r->has_hunch);
	struct fact f;

	r->has_hunch = false;
	if (is_looking != was_looking)
		tracer_look_closer(r->collector.tracer, is_looking);
	if (was_looking || !is_looking)
		return;
	fact_begin(&f, FACT_CLOSER, time);
	fact_set_number(&f, "ns", LOOK_LENGTH);
	take_fact(r, &f);
}

static uint64_t interval(const struct output *o)
{
	if (o->screen.interval)
		return o->screen.interval;
	return o->program->report ? o->program->report->interval : METRICS_EVERY;
}

static void write_metrics(struct reporting *r)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	loss_list losses = collector_losses(&r->collector, &a);

	if (r->recorder)
		metrics_note_recording(r->output->metrics, !r->is_obstructed);
	metrics_write(r->output->metrics, &r->output->aggs, &losses);
}

/* The metrics are written now too, so that the first interval shows as a rise from zero. */
void reporting_start(struct reporting *r)
{
	struct output *o = r->output;

	r->began = r->next_sums = now_ns();
	r->interval_ends = r->is_periodic ? r->began + interval(o) : UINT64_MAX;
	if (o->program->report)
		collector_start(&r->collector, r->scope, r->is_periodic);
	if (r->recorder)
		record_process_tree(r);
	if (o->program->report && o->metrics)
		reporter_note_coverage(&r->reporter);
	if (o->metrics)
		write_metrics(r);
	if (!r->recorder && !r->html_path && !r->shows_progress && !is_light(r))
		r->next_sums = UINT64_MAX;
}

static void warn_of_lost_reports(const struct reporting *r, const char *trouble)
{
	if (trouble)
		notice_warn("cannot write a report to %s: %s; ask the recording for it",
			    r->output->sink.name, trouble);
}

static void end_interval(struct reporting *r)
{
	struct output *o = r->output;

	sink_measure(&o->sink, &r->reporter.style.width, &r->reporter.style.height);
	if (o->program->report)
		collector_end_interval(&r->collector);
	else
		aggs_collect(&o->aggs);
	if (r->spooled.length)
		warn_of_lost_reports(r, spool_add(r->spool, &r->spooled));
	if (o->metrics)
		write_metrics(r);
}

/* The cursor goes back to the start, so that a warning overwrites the line. */
static void show_progress(struct reporting *r, uint64_t watched)
{
	CLEANUP(buf_free) struct buf line = { 0 };

	buf_printf(&line, "%.0f", (double)watched / 1e9);
	if (r->planned)
		buf_printf(&line, " of %.0f", (double)r->planned / 1e9);
	buf_add_text(&line, " s");
	if (r->reporter.report->topics.count) {
		buf_add_text(&line, ": ");
		add_finding_count(&line, reporter_count(&r->reporter, (int64_t)watched));
	}
	fprintf(stderr, "\033[K%s so far. Ctrl-C prints the report.\r", buf_text(&line));
}

static void collect_sums(struct reporting *r, uint64_t now)
{
	collector_send_sums(&r->collector);
	send_pressure(r);
	r->summed = r->accounted = watched_at(r, now_ns());
	if (r->shows_progress)
		show_progress(r, now - r->began);
	r->next_sums = now + (is_light(r) ? LIGHT_SUMS_EVERY : NS_PER_SEC);
}

/* A step may lead out of the window that someone later asks about. So all that came before it,
 * and the step itself, are summed up while the old date still holds. */
static void follow_clock(struct reporting *r, uint64_t now)
{
	if (r->recorder) {
		tracer_refresh(r->collector.tracer, false);
		collect_sums(r, now);
	}
	collector_follow_clock(&r->collector);
}

uint64_t reporting_tick(struct reporting *r, uint64_t now)
{
	struct output *o = r->output;
	bool has_sums = now >= r->next_sums || (r->recorder && now >= r->interval_ends);

	if (o->program->report && collector_clock_has_stepped(&r->collector))
		follow_clock(r, now);
	if (has_sums)
		collect_sums(r, now);
	if (now >= r->interval_ends) {
		/* A scrap of an interval would be judged on too little, so the last is longer. */
		if (!r->planned || r->interval_ends + interval(o) / 2 < r->began + r->planned) {
			end_interval(r);
			o->count += o->program->report && !o->has_events;
		}
		r->interval_ends = now + interval(o);
	}
	if ((has_sums || r->has_hunch) && is_light(r))
		consider_closer_look(r, now);
	if (has_sums && r->recorder)
		save(r);
	return MIN(r->interval_ends, r->next_sums);
}

bool reporting_has_failed(const struct reporting *r)
{
	return r->is_obstructed && !r->is_periodic;
}

void reporting_finish(struct reporting *r)
{
	if (r->shows_progress)
		fputs("\r\033[K", stderr);
	send_pressure(r);
	if (r->output->program->report || r->output->metrics)
		end_interval(r);
}

int reporting_close(struct reporting *r, struct diag *d)
{
	if (r->reporter.stacks_gap)
		notice_warn("the stacks are incomplete: %s", r->reporter.stacks_gap);
	page_file_close(&r->flame, d);
	page_file_close(&r->html, d);
	arena_release(&r->chart.arena);
	if (r->reporter.report)
		reporter_free(&r->reporter);
	collector_free(&r->collector);

	int result = recorder_close(r->recorder, d);

	warn_of_lost_reports(r, spool_close(r->spool));
	buf_free(&r->spooled);
	return result;
}

#include "run/reporting.h"

#include "output/notice.h"
#include "report/page.h"

#include <stdio.h>

#define METRICS_EVERY (10 * NS_PER_SEC) /* without a report */

static void take_fact(void *reporting, const struct fact *f)
{
	struct reporting *r = reporting;

	if (r->recorder)
		recorder_add(r->recorder, f);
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
					 .flame = r->flame_path ? &r->flame.text : NULL };
	reporter_open(&r->reporter);
	if (page_file_open(&r->flame, "--flame", r->flame_path, d) < 0)
		return -1;
	r->recorder = r->directory ? recorder_open(r->directory, d) : NULL;
	return r->directory && !r->recorder ? -1 : 0;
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

	metrics_write(r->output->metrics, &r->output->aggs, &losses);
}

/* The metrics are written now too, so that the first interval shows as a rise from zero. */
void reporting_start(struct reporting *r)
{
	struct output *o = r->output;

	r->began = r->next_second = now_ns();
	r->interval_ends = o->metrics ? r->began + interval(o) : UINT64_MAX;
	if (o->program->report)
		collector_start(&r->collector, r->scope, o->metrics);
	if (r->recorder && !(tracer_config(r->collector.tracer)->filters & DW_FILTER_RUN))
		collector_send_process_tree(&r->collector);
	if (o->program->report && o->metrics)
		reporter_note_coverage(&r->reporter);
	if (o->metrics)
		write_metrics(r);
	if (!r->recorder && !r->shows_progress)
		r->next_second = UINT64_MAX;
}

static void end_interval(struct reporting *r)
{
	struct output *o = r->output;

	sink_measure(&o->sink, &r->reporter.style.width, &r->reporter.style.height);
	if (o->program->report)
		collector_end_interval(&r->collector);
	else
		aggs_collect(&o->aggs);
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

uint64_t reporting_tick(struct reporting *r, uint64_t now)
{
	struct output *o = r->output;

	if (now >= r->interval_ends) {
		/* A scrap of an interval would be judged on too little, so the last is longer. */
		if (!r->planned || r->interval_ends + interval(o) / 2 < r->began + r->planned) {
			end_interval(r);
			o->count += o->program->report && !o->has_events;
		}
		r->interval_ends = now + interval(o);
	}
	if (now >= r->next_second) {
		collector_send_sums(&r->collector);
		if (r->recorder)
			recorder_flush(r->recorder);
		if (r->shows_progress)
			show_progress(r, now - r->began);
		r->next_second = now + NS_PER_SEC;
	}
	return MIN(r->interval_ends, r->next_second);
}

bool reporting_has_failed(const struct reporting *r)
{
	return r->recorder && recorder_has_failed(r->recorder);
}

void reporting_finish(struct reporting *r)
{
	if (r->shows_progress)
		fputs("\r\033[K", stderr);
	if (r->output->program->report || r->output->metrics)
		end_interval(r);
}

int reporting_close(struct reporting *r, struct diag *d)
{
	if (r->reporter.stacks_gap)
		notice_warn("the stacks are incomplete: %s", r->reporter.stacks_gap);
	page_file_close(&r->flame, d);
	if (r->reporter.report)
		reporter_free(&r->reporter);
	collector_free(&r->collector);
	return recorder_close(r->recorder, d);
}

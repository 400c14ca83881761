#include "run/session.h"

#include "output/notice.h"
#include "output/aggregation/screen.h"
#include "run/marked.h"
#include "run/reader.h"
#include "run/signals.h"
#include "system/file.h"
#include "system/readers.h"
#include "system/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <unistd.h>

#define WARN_EVERY NS_PER_SEC
#define LIGHT_WARN_EVERY (10 * NS_PER_SEC) /* To count losses takes a call for each hook. */
#define LAST_SAMPLES_TIME (300 * NS_PER_MS)
#define DAEMON_TIME (10 * NS_PER_SEC)
#define SETTLE_US 1000 /* for a hook that was under way when the probes went off */

/* The counts that have been reported so far. */
struct gaps {
	uint64_t lost, skipped, faults;
	uint64_t next_look;
	struct dw_fault_report fault;
};

static void handle(void *session, const struct dw_header *record)
{
	struct session *s = session;

	if (record->clause != DW_MESSAGE && s->output->program->clauses.at[record->clause]->fact)
		collector_send_record(&s->reporting.collector, (const struct dw_record *)record);
	else if (record->clause != DW_MESSAGE)
		output_record(s->output, (const struct dw_record *)record);
	else if (stop_is_late)
		tracer_discard(s->tracer, record);
	else
		tracer_deliver(s->tracer, record);
}

const volatile __u64 *session_collect(struct aggs *all)
{
	struct session *s = all->context;

	tracer_collect(s->tracer, aggs_add, all);
	if (s->reader)
		reader_look_ahead(s->reader); /* for the stacks in the newest keys */
	return tracer_state(s->tracer)->dropped;
}

/* Keeps `*latest` as it is if a probe is describing a fault at this moment. */
static void take_fault(volatile struct dw_state *state, struct dw_fault_report *latest)
{
	if (__sync_val_compare_and_swap(&state->fault_lock, 0, 1))
		return;
	*latest = state->fault;
	__sync_lock_release(&state->fault_lock);
}

static void warn_of_faults(const struct session *s, uint64_t count, const struct dw_fault_report *f)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const char *what = "division by zero";

	if (f->kind == DW_FAULT_ADDRESS)
		what = arena_printf(&a, "invalid address 0x%llx", f->value);
	if (f->kind == DW_FAULT_RANGE)
		what = arena_printf(&a, "argument %lld out of range", f->value);
	if (f->kind == DW_FAULT_INDEX)
		what = arena_printf(&a, "index %lld out of range", f->value);
	if (f->kind == DW_FAULT_SCRATCH)
		what = arena_printf(&a, "no room for %lld bytes of scratch memory", f->value);
	if (f->kind == DW_FAULT_SIGNAL)
		what = "no signal sent, as the actor was not running or cannot take it,";
	if (f->kind == DW_FAULT_ANCESTRY)
		what = "the ancestors of a process that has ended are unknown";
	notice_warn("abandoned %" PRIu64 " clause%s: %s at %s", count, count == 1 ? "" : "s", what,
		    place_name(&a, s->output->program->fault_sites.at[f->site]));
}

static void pass_on_warnings(struct session *s)
{
	CLEANUP(buf_free) struct buf safe = { 0 }; /* one may name a traced program's function */

	for (const char *text; (text = tracer_warning(s->tracer)); safe.length = 0) {
		buf_add_escaped(&safe, text, strlen(text));
		notice_warn("%s", buf_text(&safe));
	}
}

static void report_gaps(struct session *s, struct gaps *told)
{
	uint64_t pause =
		program_option(s->output->program, "light") ? LIGHT_WARN_EVERY : WARN_EVERY;
	struct dw_losses lost = tracer_losses(s->tracer, NULL);
	struct gaps now = { lost.of[DW_LOSS_EVENT] + s->output->sink.unwritten,
			    lost.of[DW_LOSS_MESSAGE] + lost.of[DW_LOSS_FIRING] +
				    lost.of[DW_LOSS_ENTRY] + lost.of[DW_LOSS_VARIABLE],
			    lost.of[DW_LOSS_CLAUSE], now_ns() + pause, told->fault };

	take_fault(tracer_state(s->tracer), &now.fault);
	if (!now.fault.kind) /* the first is still being described, so it is reported next time */
		now.faults = 0;
	pass_on_warnings(s);
	if (now.lost > told->lost)
		output_lost(s->output, now.lost - told->lost);
	if (now.skipped > told->skipped)
		notice_warn("skipped up to %" PRIu64 " firings: a probe was nested or a table full",
			    now.skipped - told->skipped);
	if (now.faults > told->faults)
		warn_of_faults(s, now.faults - told->faults, &now.fault);
	output_report_skipped(s->output);
	screen_report_drops(s->output);
	s->output->screen.gaps = now.skipped + now.faults;
	*told = now;
}

static void serve_tracer(struct session *s, uint64_t now)
{
	tracer_tick(s->tracer, now);
	reader_poll(s->reader);
	if (tracer_state(s->tracer)->rows_made >= DW_MANY_ROWS)
		aggs_collect(&s->output->aggs);
}

/* Until the time `end`, or the end of the process of `pidfd`, at the latest. */
static enum ending watch(struct session *s, struct gaps *told, int pidfd, uint64_t end)
{
	struct reader *r = s->reader;

	reader_watch(r, pidfd, EPOLLIN | EPOLLONESHOT);
	for (;;) {
		uint64_t now = now_ns();

		serve_tracer(s, now);
		if (s->output->screen.due && now >= s->output->screen.due)
			tracer_refresh(s->tracer, true);

		uint64_t redraw = screen_tick(s->output, now);
		uint64_t report = reporting_tick(&s->reporting, now);

		output_flush(s->output);
		if (now >= told->next_look)
			report_gaps(s, told);
		if (stop_signal)
			return ENDED_BY_SIGNAL;
		if (tracer_state(s->tracer)->exited)
			return ENDED_BY_EXIT;
		if (now >= end || output_is_done(s->output) || reporting_has_failed(&s->reporting))
			return ENDED_BY_LIMIT;

		uint64_t due = tracer_next_tick(s->tracer);
		int ready = reader_wait(r, MIN(MIN(due, redraw), MIN(report, end)));

		if (ready >= 0 && ready == pidfd)
			return stop_signal ? ENDED_BY_SIGNAL : ENDED_BY_CHILD;
		if (ready >= 0)
			s->output->sink.error = EPIPE;
	}
}

/* A daemon often fails just after it has left its parent, so a report waits a while for that. */
static void follow_daemons(struct session *s, struct gaps *told, uint64_t end)
{
	CLEANUP(buf_free) struct buf names = { 0 };
	bool waits = s->output->program->report && !output_is_done(s->output);

	child_wait(s->child);
	signals_command_has_ended();
	if (stop_signal || !marked_name_survivors(s->tracer, &names))
		return;
	notice_info("The command has left %s running; %s", buf_text(&names),
		    waits ? "watching on for at most 10 s" : "-p or -k can watch on");
	end = MIN(end, now_ns() + DAEMON_TIME);
	while (waits) {
		CLEANUP(close_fd) int pidfd = marked_open_survivor(s->tracer);

		waits = pidfd >= 0 && watch(s, told, pidfd, end) == ENDED_BY_CHILD;
	}
}

static void watch_to_the_end(struct session *s, struct gaps *told)
{
	uint64_t end = s->time_limit ? now_ns() + s->time_limit : UINT64_MAX;
	bool has_command = tracer_config(s->tracer)->filters & DW_FILTER_RUN;

	if (!stop_signal && !tracer_state(s->tracer)->exited)
		child_release(s->child);
	if (has_command && s->child->is_released)
		signals_leave_keys_to(s->child->pid, s->child->pidfd);
	s->ending = watch(s, told, s->child->pidfd, end);
	if (has_command && s->ending == ENDED_BY_CHILD)
		follow_daemons(s, told, end);
}

/* Scans can be seconds apart, so a report has one more at its end. That may pause for the reader.
 */
static void take_last_samples(struct session *s)
{
	uint64_t limit = now_ns() + LAST_SAMPLES_TIME;

	tracer_refresh(s->tracer, true);
	for (uint64_t now; (now = now_ns()) < limit && tracer_next_tick(s->tracer) <= now;)
		serve_tracer(s, now);
}

static void save_output(void *sink)
{
	sink_flush(sink);
}

/* Leaves out the readers of our output. Each line would make tee or sshd write, and so cause
 * another line. */
static void hide_readers(const struct session *s)
{
	if (!tracer_config(s->tracer)->hides_readers)
		return;

	CLEANUP(buf_free) struct buf names = { 0 };
	struct readers r = readers_of(s->output->sink.fd, s->output->command ? STDOUT_FILENO : -1);

	for (size_t i = 0; i < r.count; i++) {
		tracer_state(s->tracer)->readers[i] = r.at[i].pid;
		buf_add_text(&names, i ? ", " : "");
		buf_add_escaped(&names, r.at[i].name, strlen(r.at[i].name));
		buf_printf(&names, "[%d]", r.at[i].pid);
	}
	tracer_state(s->tracer)->reader_count = (uint32_t)r.count;
	if (r.count)
		notice_info("Leaving out the readers of this output (-o FILE avoids that): %s",
			    buf_text(&names));
	if (r.is_partial)
		notice_warn("may have missed a reader of this output; if its lines cause more, use "
			    "-o FILE");
}

static void detach(void *tracer)
{
	tracer_stop(tracer, &stop_signal);
}

/* Many function probes take seconds to attach, and there is nothing to print yet. */
static int attach(struct session *s, struct diag *d)
{
	signals_end_at_once(detach, s->tracer);

	int result = tracer_attach(s->tracer, d);

	signals_end_tidily();
	return result;
}

int session_run(struct session *s, struct diag *d)
{
	struct reader *r = reader_new(s->tracer, handle, s, d);
	struct gaps told = { 0 };

	if (!r || attach(s, d) < 0) {
		reader_free(r);
		return -1;
	}
	s->reader = r;
	reader_watch(r, s->output->sink.fd, 0);
	matcher_on_overrun(save_output, &s->output->sink);
	marked_add_existing(s->tracer);
	thread_while_waiting(reader_keep_up, r);
	hide_readers(s);
	pass_on_warnings(s);
	reporting_start(&s->reporting);
	tracer_start(s->tracer);
	s->ready(s->context);
	watch_to_the_end(s, &told);
	if (s->output->program->report)
		take_last_samples(s);
	/* On a busy machine the hooks take seconds to come off, which are no part of a report's
	 * time. */
	tracer_state(s->tracer)->live = 0;
	if (!s->output->program->report)
		tracer_stop(s->tracer, &stop_signal);
	usleep(SETTLE_US);
	reader_drain(r);
	tracer_finish(s->tracer);
	reader_drain(r);
	output_backlog(s->output);
	screen_finish(s->output);
	reporting_finish(&s->reporting);
	tracer_stop(s->tracer, &stop_signal);
	output_flush(s->output);
	report_gaps(s, &told);
	matcher_on_overrun(NULL, NULL);
	thread_while_waiting(NULL, NULL);
	s->reader = NULL;
	reader_free(r);
	if (s->ending == ENDED_BY_CHILD && output_is_done(s->output))
		s->ending = ENDED_BY_LIMIT;
	if (tracer_state(s->tracer)->exited) {
		s->ending = s->ending == ENDED_BY_SIGNAL ? s->ending : ENDED_BY_EXIT;
		s->exit_status = (int)(tracer_state(s->tracer)->exited & 0xff);
	}
	return 0;
}

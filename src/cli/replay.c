/* --replay: a report from a recording. It needs no privileges, and loads nothing. */
#include "cli/job.h"

#include "fact/recording.h"
#include "output/json.h"
#include "output/notice.h"
#include "output/sink.h"
#include "report/fact_filter.h"
#include "report/reporter.h"

#include <inttypes.h>
#include <unistd.h>

struct replay {
	struct arena arena;
	struct recording_flaws flaws;
	struct fact watch; /* its kind is NULL until it has come */
	uint64_t count;
	int64_t latest; /* of the facts' times */

	/* The end of an interval waits until it is known whether damage follows it. */
	struct fact end;
	bool is_at_end;

	struct sink sink;
	struct fact_filter filter;
	struct reporter reporter; /* its report is NULL without -X */
};

static void replay_free(struct replay *r)
{
	if (r->reporter.report)
		reporter_free(&r->reporter);
	fact_filter_free(&r->filter);
	sink_close(&r->sink);
	arena_release(&r->arena);
}

/* What is wrong with the part that has been read, or NULL. */
static const char *flaw_so_far(const struct replay *r)
{
	if (r->flaws.version > RECORDING_VERSION)
		return "the recording is from a newer dwatch";
	if (r->flaws.is_cut_short && !r->flaws.bad_frames)
		return "the recording was cut short";
	if (r->flaws.bad_frames || r->flaws.bad_lines || r->flaws.version <= 0 || !r->watch.kind)
		return "the recording is damaged";
	return NULL;
}

static void end_interval(struct replay *r)
{
	r->reporter.flaw = flaw_so_far(r);
	if (r->reporter.report)
		reporter_take(&r->reporter, &r->end);
	sink_flush(&r->sink);
}

static void hold_end(struct replay *r, int64_t time, int64_t wall_us)
{
	fact_begin(&r->end, FACT_END, time);
	fact_set_number(&r->end, "wall_us", wall_us);
}

static void take(void *replay, const struct fact *f)
{
	struct replay *r = replay;

	if (r->is_at_end)
		end_interval(r);
	r->count++;
	r->latest = MAX(r->latest, f->time);
	r->is_at_end = streq(f->kind, FACT_END);
	if (streq(f->kind, FACT_WATCH) && !r->watch.kind) {
		r->watch = *f;
		fact_keep(&r->watch, &r->arena);
	}
	if (r->is_at_end) {
		hold_end(r, f->time, fact_number(f, "wall_us"));
	} else if (r->reporter.report) {
		fact_filter_learn(&r->filter, f);
		reporter_take(&r->reporter, f);
	}
}

/* A watch that was killed, or still runs, has written no end. */
static void end_recording(struct replay *r)
{
	uint64_t began = (uint64_t)fact_number(&r->watch, "wall_us");

	if (!r->is_at_end) {
		r->flaws.is_cut_short = true;
		hold_end(r, r->latest, (int64_t)(began + (uint64_t)r->latest / 1000));
	}
	end_interval(r);
}

static int explain_flaw(const struct replay *r, const char *path, struct diag *d)
{
	const struct recording_flaws *f = &r->flaws;

	if (f->version > RECORDING_VERSION)
		return diag_fail(d,
				 "'%s' has format version %" PRId64 ", and this dwatch knows %d; "
				 "upgrade dwatch to be sure of all that it holds",
				 path, f->version, RECORDING_VERSION);
	if (!r->count)
		return diag_fail(d,
				 "'%s' holds no facts; name the directory that --record made, or a "
				 "file with one JSON object to a line, as from jq -c",
				 path);
	if (!f->bad_frames && !f->bad_lines && (f->version <= 0 || !r->watch.kind))
		return diag_fail(d,
				 "'%s' does not start with the facts 'recording' and 'watch'; add "
				 "them as docs/rules.md shows",
				 path);
	if (f->is_cut_short && !f->bad_frames && f->bad_lines <= 1)
		return diag_fail(d,
				 "'%s' stops after %.1f s, and all before that was read; its watch "
				 "was killed or still runs, or the copy is incomplete",
				 path, (double)r->latest / 1e9);
	if (f->bad_lines && !f->bad_frames)
		return diag_fail(d,
				 "line %" PRIu64 " of '%s' is no fact, and all %" PRIu64
				 " facts were read without it; mend or remove it",
				 f->first_bad_line, path, r->count);
	if (flaw_so_far(r))
		return diag_fail(d,
				 "'%s' is damaged, and only its %" PRIu64
				 " whole facts were read; copy it again if you can",
				 path, r->count);
	return 0;
}

static void describe(struct replay *r, bool as_json)
{
	struct buf *out = &r->sink.pending;
	const char *profile = fact_text(&r->watch, "profile"),
		   *scope = fact_text(&r->watch, "scope");
	uint64_t began = (uint64_t)fact_number(&r->watch, "wall_us") * 1000;

	if (as_json) {
		json_begin(out, "row", began);
		json_text(out, "profile", profile);
		json_text(out, "scope", scope);
		json_number(out, "watched_ns", r->latest);
		json_number(out, "facts", (int64_t)r->count);
		json_end(out);
		return;
	}
	buf_printf(out, "Recorded %.1f s from ", (double)r->latest / 1e9);
	add_date(out, began);
	buf_printf(out, ": %" PRIu64 " facts\nScope: ", r->count);
	buf_add_escaped(out, scope, strlen(scope));
	buf_printf(out, "\nAdd this for its report: %s", *profile ? "-X " : "-s and its script");
	buf_add_escaped(out, profile, strlen(profile));
	buf_add_char(out, '\n');
}

static int refuse_live_options(const struct options *o, struct diag *d)
{
	const struct {
		bool is_given;
		const char *name;
	} live[] = {
		{ o->run, "--run" },	   { o->bound_command, "-c" },	{ o->bound_pid, "-- -p" },
		{ o->record, "--record" }, { o->metrics, "--metrics" }, { o->time, "-T" },
		{ o->count, "-N" },	   { o->ancestry, "-R" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(live); i++)
		if (live[i].is_given)
			return diag_fail(d,
					 "%s is for a live watch, and --replay reads a past one; "
					 "drop one of them",
					 live[i].name);
	return 0;
}

static void open_report(struct job *j, struct replay *r)
{
	const struct options *o = &j->options;
	const char *filters = job_filter_words(j);

	r->filter = (struct fact_filter){ &j->filters, &j->settings.config, j->settings.jail };
	r->reporter = (struct reporter){
		j->program.report,
		&j->filters,
		{ o->json, job_output_colour(j), o->verbose },
		&r->sink.pending,
		.wants = filters ? fact_filter_wants : NULL,
		.context = &r->filter,
		.narrowed_by = filters,
	};
	sink_measure(&r->sink, &r->reporter.style.width, &r->reporter.style.height);
	reporter_open(&r->reporter);
}

int command_replay(struct job *j, struct diag *d)
{
	CLEANUP(replay_free) struct replay r = { 0 };
	const struct options *o = &j->options;
	bool has_report = o->profiles.count || o->script || o->probes;

	if (refuse_live_options(o, d) < 0 ||
	    (has_report && (job_request(j, d) < 0 || job_compile(j, 0, d) < 0)) ||
	    sink_open(&r.sink, o->output, d) < 0)
		return -1;
	notice_configure(o->quiet, job_colour(j, STDERR_FILENO));
	if (has_report)
		open_report(j, &r);
	if (recording_read(o->replay, (struct fact_sink){ take, &r }, &r.flaws, d) < 0)
		return -1;
	if (r.count && !has_report && r.watch.kind)
		describe(&r, o->json);
	if (r.count)
		end_recording(&r);
	if (sink_result(&r.sink, d) < 0 || explain_flaw(&r, o->replay, d) < 0)
		return -1;
	if (r.filter.offered && !r.filter.chosen)
		notice_warn("no process in the recording matches %s; check the filter, or drop it",
			    r.reporter.narrowed_by);
	return 0;
}

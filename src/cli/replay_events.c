/* The lines of profiles that print events, from a recording. */
#include "cli/replay.h"

#include "base/dates.h"
#include "output/notice.h"
#include "report/event_fact.h"

#define BATCH (64 << 10)

struct event_replay {
	struct replay *replay;
	struct output output;
	const char *missing, *recorded; /* a profile that some watch lacks, and what that has */
	bool has_any;			/* some watch has one of the profiles */
	const char *partial;		/* a profile of which some events were not seen */
	size_t losses;
	int64_t first_loss_us;
};

static bool is_asked(const struct job *j, const char *profile)
{
	vec_each(q, &j->request.questions)
		if (q->profile && streq(q->profile->name, profile))
			return true;
	return false;
}

static void check_watch(struct event_replay *p, const struct fact *f)
{
	struct job *j = p->replay->job;

	vec_each(q, &j->request.questions) {
		if (has_word(fact_text(f, "events"), q->profile->name)) {
			p->has_any = true;
		} else if (!p->missing) {
			p->missing = q->profile->name;
			p->recorded = arena_printf(&j->arena, "%s", fact_text(f, "events"));
		}
	}
}

static void check_unseen(struct event_replay *p, const char *of)
{
	struct job *j = p->replay->job;

	if (starts_with(of, FACT_EVENT ".") && is_asked(j, of + strlen(FACT_EVENT ".")))
		p->partial = arena_printf(&j->arena, "%s", of + strlen(FACT_EVENT "."));
}

static void take(void *event_replay, const struct fact *f)
{
	struct event_replay *p = event_replay;
	struct replay *r = p->replay;
	int64_t wall_us = extent_wall_us(&r->extent, f->time);
	const char *of = fact_text(f, "of");

	if (fact_is(f, FACT_WATCH)) {
		check_watch(p, f);
		fact_filter_learn(&r->filter, f);
	}
	if (fact_is(f, FACT_UNSEEN) && !p->partial)
		check_unseen(p, of);
	if (fact_is(f, FACT_LOSS) && (!*of || streq(of, FACT_EVENT)) && !p->losses++)
		p->first_loss_us = wall_us;
	if (fact_is(f, FACT_EVENT) && !output_is_done(&p->output) &&
	    is_asked(r->job, fact_text(f, "profile")) && fact_filter_wants(&r->filter, f))
		output_event_fact(&p->output, f, (uint64_t)wall_us * 1000);
	if (p->output.sink.pending.length >= BATCH)
		sink_flush(&p->output.sink);
}

static void warn_of_gaps(const struct event_replay *p)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	extent_add_text(&text, &p->replay->extent, MOST_BREAKS);
	if (p->losses) {
		buf_add_text(&text, "the recorder lost some events, first around ");
		add_local_time(&text, p->first_loss_us, NO_DATE);
	}
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n")) && *line;)
		notice_warn("%s", line);
	if (p->partial)
		notice_warn(
			"not checked: the events of %s that need a hook on every call, but for the "
			"recorder's closer looks",
			p->partial);
	if (p->missing && p->has_any)
		notice_warn("some of this time has no events of %s, which was not recorded",
			    p->missing);
}

static int check_questions(const struct job *j, struct diag *d)
{
	if (j->options.script || j->options.probes)
		return diag_fail(d, "a replay has no probes to watch; name a report or a recorded "
				    "profile with -X");
	if (j->options.minimum)
		return diag_fail(d,
				 "--min is for a live watch, and a replay has only the lines that "
				 "it printed; drop it");
	return 0;
}

int replay_events(struct replay *r, struct diag *d)
{
	struct job *j = r->job;
	struct event_replay p = { r,
				  { .program = &j->program,
				    .filters = &j->filters,
				    .layout = j->settings.layout,
				    .json = j->options.json,
				    .colour = job_output_colour(j),
				    .limit = j->count_limit } };

	if (check_questions(j, d) < 0)
		return -1;
	if (output_open(&p.output, j->options.output, NULL, d) == 0 &&
	    replay_read(r, (struct fact_sink){ take, &p }, d) == 0 && p.output.json && p.has_any)
		extent_add_json(&p.output.sink.pending, &r->extent);
	if (output_close(&p.output, d) < 0 || diag_failed(d))
		return -1;
	if (p.missing && !p.has_any)
		return diag_fail(d,
				 "'%s' has no events of %s; ask it for a report such as triage%s%s",
				 j->options.replay, p.missing,
				 *p.recorded ? ", or for one of: " : "", p.recorded);
	warn_of_gaps(&p);
	return replay_conclude(r, d);
}

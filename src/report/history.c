#include "report/history.h"

#include "base/dates.h"
#include "fact/window.h"

static void note_coverage(struct history *h, struct coverage *worst, struct coverage now)
{
	CLEANUP(buf_free) struct buf reason = { 0 };

	if (now.left_out && !worst->left_out)
		worst->left_out = arena_printf(&h->arena, "%s", now.left_out);
	if (!coverage_is_worse(now, *worst))
		return;
	buf_add_text(&reason, now.obstacle);
	if (now.is_partial) {
		buf_add_text(&reason, ", first around ");
		add_local_time(&reason, extent_wall_us(&h->extent, h->extent.latest),
			       h->extent.first_us);
	}
	*worst = (struct coverage){ arena_printf(&h->arena, "%s", buf_text(&reason)),
				    now.is_partial, now.needs_closer_look, worst->left_out };
}

static void review_interval(void *history, struct page *p)
{
	struct history *h = history;
	struct episode interval = { extent_wall_us(&h->extent, h->interval.since),
				    extent_wall_us(&h->extent, h->extent.latest) };

	incidents_add(&h->incidents, p, interval, h->extent.offset_us);
	for (size_t i = 0; i < h->whole.report->topics.count; i++)
		note_coverage(h, &h->coverage[i], p->coverage[i]);
}

static void review_whole(void *history, struct page *p)
{
	struct history *h = history;
	const char *flaw = h->whole.flaw;

	if (h->incidents.left_out)
		flaw = "the least of too many findings are left out";
	incidents_to_page(&h->incidents, p);
	for (size_t i = 0; i < h->whole.report->topics.count; i++) {
		p->coverage[i] = h->coverage[i];
		if (flaw && !p->coverage[i].obstacle)
			p->coverage[i] = (struct coverage){ flaw, .is_partial = true,
							    .left_out = h->coverage[i].left_out };
		p->is_partial |= p->coverage[i].is_partial;
	}
}

void history_open(struct history *h)
{
	h->coverage =
		arena_alloc(&h->arena, (h->whole.report->topics.count + 1) * sizeof(*h->coverage));
	h->whole.rules = RULES_BUT_FINDINGS;
	h->whole.extent = &h->extent;
	h->whole.review = review_whole;
	h->whole.reviewer = h;
	reporter_open(&h->whole);
}

static void send_end(struct reporter *r, int64_t time, int64_t wall_us)
{
	struct fact end;

	fact_begin(&end, FACT_END, time);
	fact_set_number(&end, "wall_us", wall_us);
	reporter_take(r, &end);
}

static int64_t interval_length(const struct history *h)
{
	return (int64_t)h->whole.report->interval;
}

static void end_interval(struct history *h)
{
	if (h->interval.report)
		send_end(&h->interval, MAX(h->extent.latest, h->interval.since), 0);
}

/* The last interval of a stretch can be very short, and a few events would then look like a high
 * rate. So it counts as at least half an interval. */
static void open_interval(struct history *h)
{
	const struct reporter *whole = &h->whole;

	if (h->interval.report)
		reporter_free(&h->interval);
	h->interval = (struct reporter){ whole->report,
					 whole->filters,
					 whole->style,
					 .wants = whole->wants,
					 .context = whole->context,
					 .chart = whole->chart,
					 .rules = RULES_OF_FINDINGS,
					 .least_watched = interval_length(h) / 2,
					 .review = review_interval,
					 .reviewer = h };
	reporter_open(&h->interval);
}

/* After a restart the pids are those of other processes, so the analyses begin anew. */
static void begin_stretch(struct history *h, const struct fact *f)
{
	bool has_findings = h->whole.report->topics.count;

	end_interval(h);
	h->incidents.interval += 2;
	if (!h->watch.kind)
		h->first_time = f->time;
	if (has_findings && (!h->watch.kind || !watch_is_same_run(&h->watch, f)))
		open_interval(h);
	h->interval.since = f->time;
	h->is_periodic = fact_number(f, "is_periodic");
	h->shift = (int64_t)((uint64_t)h->first_time + (uint64_t)h->extent.recorded -
			     (uint64_t)f->time);
	arena_release(&h->watch_arena);
	h->watch = *f;
	fact_keep(&h->watch, &h->watch_arena);
}

static int64_t shifted(const struct history *h, int64_t time)
{
	return MAX((int64_t)((uint64_t)time + (uint64_t)h->shift), 0);
}

static void send_to_whole(struct history *h, const struct fact *f)
{
	struct fact moved;

	if (!h->shift) {
		reporter_take(&h->whole, f);
		return;
	}
	memcpy(&moved, f, offsetof(struct fact, values) + f->count * sizeof(*f->values));
	moved.time = shifted(h, f->time);
	reporter_take(&h->whole, &moved);
}

/* An interval ends where the recorder's own did, or else just after its sums were collected. */
static bool ends_interval(const struct history *h, const struct fact *f)
{
	int64_t length = f->time - h->interval.since, usual = interval_length(h);

	if (h->is_periodic && fact_is(f, FACT_END))
		return length >= usual / 2;
	return fact_is(f, FACT_TICK) && length >= (h->is_periodic ? usual + usual / 2 : usual);
}

void history_take(void *history, const struct fact *f)
{
	struct history *h = history;

	if (fact_is(f, FACT_WATCH))
		begin_stretch(h, f);
	extent_take(&h->extent, f);
	if (ends_interval(h, f))
		end_interval(h);
	if (fact_is(f, FACT_END) || fact_is(f, FACT_TICK) || fact_is(f, FACT_GAP) ||
	    fact_is(f, FACT_CLOCK))
		return;
	if (h->interval.report)
		reporter_take(&h->interval, f);
	send_to_whole(h, f);
}

void history_finish(struct history *h, const char *flaw)
{
	end_interval(h);
	h->whole.is_periodic = false;
	h->whole.flaw = flaw ?: h->extent.gaps ? "the recording has a gap" : NULL;
	send_end(&h->whole, shifted(h, h->extent.latest), h->extent.last_us);
}

void history_free(struct history *h)
{
	if (h->interval.report)
		reporter_free(&h->interval);
	reporter_free(&h->whole);
	incidents_free(&h->incidents);
	arena_release(&h->extent.arena);
	arena_release(&h->watch_arena);
	arena_release(&h->arena);
}

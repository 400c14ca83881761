#include "output/aggregation/screen.h"

#include "output/aggregation/distribution.h"
#include "output/aggregation/table.h"
#include "output/json.h"
#include "output/notice.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#define HOME_AND_CLEAR "\033[H\033[J"

static size_t table_count(const struct output *o)
{
	size_t count = 0;

	each_agg(t, &o->aggs)
		count += t->of->table != NULL;
	return count;
}

/* Several tables are redrawn together, as often as the quickest wants. */
static uint64_t interval(const struct output *o)
{
	uint64_t least = UINT64_MAX;

	each_agg(t, &o->aggs)
		if (t->of->table)
			least = MIN(least, t->of->table->number);
	return o->screen.interval ? o->screen.interval : least;
}

/* Clearing the screen would wipe out whatever else is printed there. */
static bool owns_terminal(const struct output *o)
{
	return !o->json && !o->has_events && is_capable_terminal(o->sink.fd);
}

static struct table_view view_of(const struct output *o)
{
	struct table_view view = { .wall_ns = o->screen.drawn + o->wall_offset,
				   .json = o->json,
				   .colour = o->colour,
				   .bare = o->screen.bare,
				   .filters = o->filters };
	struct winsize size;

	if (ioctl(o->sink.fd, TIOCGWINSZ, &size) == 0) {
		view.width = size.ws_col ? size.ws_col : 80;
		view.height = size.ws_row ? size.ws_row : 24;
	}
	return view;
}

/* The lines that a table would fill if it had the screen to itself. */
static size_t lines_wanted(struct agg_table *t, const struct table_view *view)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	size_t lines = 0;

	table_draw(&text, t, view);
	for (size_t i = 0; i < text.length; i++)
		lines += text.data[i] == '\n';
	return lines;
}

/* Shares the screen's lines round-robin, so that long tables get what short ones do not need.
 * Each table has a line after it: a blank one, or the cursor's. */
static void deal_lines(struct output *o, const struct table_view *view, size_t spare,
		       size_t *heights)
{
	size_t count = o->aggs.count, *wanted = xcalloc(count, sizeof(*wanted));

	for (size_t i = 0; i < count; i++) {
		if (!o->aggs.each[i].of->table)
			continue;
		wanted[i] = table_count(o) > 1 ? lines_wanted(&o->aggs.each[i], view) : spare;
		spare -= spare > 0;
	}
	for (size_t round = 0; round < view->height; round++) {
		for (size_t i = 0; i < count && spare; i++) {
			if (round < wanted[i]) {
				heights[i]++;
				spare--;
			}
		}
	}
	free(wanted);
}

static void draw(struct output *o, bool clears)
{
	struct table_view view = view_of(o);
	struct buf *out = &o->sink.pending;
	size_t left = table_count(o), *heights = xcalloc(o->aggs.count, sizeof(*heights));
	bool in_place = owns_terminal(o), has_gaps = in_place && o->screen.gaps;

	o->screen.width = view.width;
	o->screen.height = view.height;
	if (in_place)
		deal_lines(o, &view, view.height - has_gaps, heights);
	buf_add_text(out, in_place && clears ? HOME_AND_CLEAR : "");
	each_agg(t, &o->aggs) {
		if (!t->of->table)
			continue;
		view.height = in_place ? MAX(heights[t - o->aggs.each], 1) : 0;
		table_draw(out, t, &view);
		if (!o->json && (--left || !in_place))
			buf_add_char(out, '\n');
	}
	free(heights);
	if (has_gaps) {
		CLEANUP(buf_free) struct buf line = { 0 };

		buf_printf(&line, "WARN missed up to %" PRIu64 " firings so far", o->screen.gaps);
		table_add_line(out, buf_text(&line), &view);
	}
}

static void redraw(struct output *o, bool is_last)
{
	/* Before the first redraw the screen has the command's output, so it is not cleared. */
	bool clears = !is_last || o->screen.drawn;

	aggs_collect(&o->aggs);
	o->screen.drawn = now_ns();
	each_agg(t, &o->aggs) {
		table_advance(t, !is_last);
		t->is_spent = t->of->table && (t->of->table->flags & TABLE_AFRESH);
	}
	draw(o, clears);
}

static void announce(struct output *o)
{
	each_agg(t, &o->aggs)
		if (t->of->table && owns_terminal(o) && !o->screen.bare)
			buf_printf(&o->sink.pending, "%s ...\n", t->of->table->words);
}

static bool is_resized(const struct output *o)
{
	struct table_view view = view_of(o);

	return view.width != o->screen.width || view.height != o->screen.height;
}

uint64_t screen_tick(struct output *o, uint64_t now)
{
	struct screen *s = &o->screen;

	if (!table_count(o) || output_is_done(o))
		return UINT64_MAX;
	if (!s->due) {
		s->due = now + interval(o);
		announce(o);
	} else if (now >= s->due) {
		redraw(o, false);
		/* After a late redraw, count from now, so that the next interval is whole. */
		s->due = MAX(s->due + interval(o), s->drawn + interval(o) / 2);
		o->count += !o->has_events;
	} else if (s->drawn && owns_terminal(o) && is_resized(o)) {
		draw(o, true);
	}
	return s->due;
}

void screen_finish(struct output *o)
{
	struct table_view view = view_of(o);
	struct buf *out = &o->sink.pending;

	/* -N counts the redraws, and the last of them has just been made. */
	if (table_count(o) && (o->has_events || !output_is_done(o)))
		redraw(o, true);
	else
		aggs_collect(&o->aggs);
	each_agg(t, &o->aggs) {
		if (t->of->knob && o->json)
			histogram_add_json(out, t, now_ns() + o->wall_offset);
		else if (t->of->knob)
			histogram_add_text(out, t, view.width ? view.width : 80);
	}
	printa_rest(&o->printa, out);
}

void screen_report_drops(struct output *o)
{
	each_agg(t, &o->aggs) {
		uint64_t count = t->dropped - t->dropped_told;

		if (!count)
			continue;
		t->dropped_told = t->dropped;
		if (o->json) {
			json_begin(&o->sink.pending, "lost", now_ns() + o->wall_offset);
			json_number(&o->sink.pending, "count", (int64_t)count);
			json_text(&o->sink.pending, "table", t->of->name);
			json_end(&o->sink.pending);
		}
		sink_flush(&o->sink);
		notice_warn("dropped %" PRIu64
			    " updates of %s, which was full; narrow the watch or "
			    "raise the option aggsize",
			    count, t->of->name);
	}
}

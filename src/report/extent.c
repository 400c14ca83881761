#include "report/extent.h"

#include "base/dates.h"
#include "fact/window.h"
#include "output/json.h"

static void add_break(struct extent *e, int64_t from_us, int64_t to_us, const char *reason)
{
	if (e->break_count++ >= MOST_BREAKS)
		return;
	reason = reason ? arena_printf(&e->arena, "%s", reason) : NULL;
	vec_push(&e->arena, &e->breaks, ((struct extent_break){ from_us, to_us, reason }));
}

void extent_take(struct extent *e, const struct fact *f)
{
	if (fact_is(f, FACT_GAP)) {
		e->gaps++;
		add_break(e, fact_number(f, "from_us"), fact_number(f, "to_us"),
			  fact_text(f, "reason"));
		return;
	}
	if (fact_is(f, FACT_CLOCK)) {
		add_break(e, fact_number(f, "wall_us") - fact_number(f, "step_us"),
			  fact_number(f, "wall_us"), NULL);
		return;
	}
	if (fact_is(f, FACT_WATCH)) {
		e->offset_us = watch_wall_us(f, 0);
		e->latest = f->time;
		if (!e->stretches++ || extent_wall_us(e, f->time) < e->first_us)
			e->first_us = extent_wall_us(e, f->time);
	}
	e->recorded += MIN(MAX(f->time - e->latest, 0), INT64_MAX - e->recorded);
	e->latest = MAX(e->latest, f->time);
	e->last_us = MAX(e->last_us, extent_wall_us(e, e->latest));
}

void extent_add_dates(struct buf *out, const struct extent *e)
{
	buf_add_text(out, "from ");
	add_local_time(out, e->first_us, NO_DATE);
	buf_add_text(out, " to ");
	add_local_time(out, e->last_us, e->first_us);
}

static void add_break_text(struct buf *out, const struct extent_break *b)
{
	buf_add_text(out, b->reason ? "Gap: from " : "Clock: jumped from ");
	add_local_time(out, b->from_us, NO_DATE);
	buf_add_text(out, " to ");
	add_local_time(out, b->to_us, b->from_us);
	if (b->reason)
		buf_printf(out, " (%s)", b->reason);
	buf_add_char(out, '\n');
}

void extent_add_text(struct buf *out, const struct extent *e, size_t most)
{
	size_t shown = MIN(e->breaks.count, most);

	for (size_t i = 0; i < shown; i++)
		add_break_text(out, &e->breaks.at[i]);
	if (shown < e->break_count)
		buf_printf(out, "... and %zu more gaps or jumps%s\n", e->break_count - shown,
			   shown < e->breaks.count ? ", which -v lists" : "");
}

void extent_add_json(struct buf *out, const struct extent *e)
{
	vec_each(b, &e->breaks) {
		json_begin(out, b->reason ? "gap" : "clock", (uint64_t)b->from_us * 1000);
		json_time(out, "until", (uint64_t)b->to_us * 1000);
		if (b->reason)
			json_text(out, "reason", b->reason);
		json_end(out);
	}
}

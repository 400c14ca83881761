/* extent.h - which times a window of a recording covers, and where it is broken. */
#pragma once

#include "base/buf.h"
#include "fact/fact.h"

#define MOST_BREAKS 256

/* A gap, or a step of the clock. */
struct extent_break {
	int64_t from_us, to_us;
	const char *reason; /* NULL for a step */
};

/* A zeroed one is empty. It takes the facts of window_read(). */
struct extent {
	struct arena arena;
	int64_t first_us, last_us;
	int64_t recorded; /* in nanoseconds */
	size_t stretches, gaps;
	VEC(struct extent_break) breaks; /* the first MOST_BREAKS */
	size_t break_count;

	int64_t offset_us, latest; /* of the stretch at hand */
};

void extent_take(struct extent *e, const struct fact *f);

static inline int64_t extent_wall_us(const struct extent *e, int64_t time)
{
	return e->offset_us + time / 1000;
}

/* "from 2026-12-31 03:10:00 to 03:20:00" */
void extent_add_dates(struct buf *out, const struct extent *e);

/* A line for each break, up to this many. */
void extent_add_text(struct buf *out, const struct extent *e, size_t most);
void extent_add_json(struct buf *out, const struct extent *e);

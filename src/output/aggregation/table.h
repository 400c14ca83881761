/* table.h - a profile's table, as a block of text or as `row` objects. */
#pragma once

#include "output/aggregation/agg_table.h"

/* Where a table is drawn. A size of 0 is no limit. */
struct table_view {
	size_t width, height;
	uint64_t wall_ns;
	bool json, colour;
	bool bare; /* only the rows */
	const struct filters *filters;
};

/* Notes which rows have risen. `is_redraw` is false for the last, partial interval. */
void table_advance(struct agg_table *t, bool is_redraw);

void table_draw(struct buf *out, struct agg_table *t, const struct table_view *view);

/* Adds a line of text, cut to the view's width. */
void table_add_line(struct buf *out, const char *text, const struct table_view *view);

/* The same without the newline. A width of 0 is no limit. */
void table_add_fitted(struct buf *out, const char *text, size_t width);

/* How many cells of a terminal the text takes. */
size_t table_width_of(const char *text);

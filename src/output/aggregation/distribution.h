/* distribution.h - a row's buckets, as bars and as JSON. */
#pragma once

#include "output/aggregation/agg_table.h"

/* What the bars of one chart are measured against. Start with a zeroed one. */
struct scale {
	double total;
	bool has_positive, has_negative;
};

void scale_add(struct scale *s, int64_t weight, const struct output_layout *l);

/* DTrace's heading for a chart whose labels are this wide, and the rest of a line after its label.
 */
void chart_add_heading(struct buf *out, const char *label, int width,
		       const struct output_layout *l);
void chart_add_bar(struct buf *out, const struct scale *s, int64_t weight, int64_t divisor,
		   const struct output_layout *l);

/* The option aggpack: a line for each row, with a character for each bucket from `first` to `last`.
 */
struct packing {
	size_t first, last;
};

struct packing packing_add_heading(struct buf *out, const struct agg_table *t, int key_width);
void packing_add_row(struct buf *out, struct packing p, const struct agg_table *t,
		     const struct agg_row *row, const struct output_layout *l);

/* In DTrace's layout. */
void distribution_add_text(struct buf *out, const struct agg_table *t, const struct agg_row *row,
			   const struct output_layout *l);

/* An array of the buckets that are not empty. */
void distribution_add_json(struct buf *out, const struct agg_table *t, const struct agg_row *row);

/* What --hist prints at the end, in `width` columns; or its `row` object. */
void histogram_add_text(struct buf *out, const struct agg_table *t, size_t width);
void histogram_add_json(struct buf *out, const struct agg_table *t, uint64_t wall_ns);

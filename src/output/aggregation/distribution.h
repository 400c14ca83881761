/* distribution.h - a row's buckets, as bars and as JSON. */
#pragma once

#include "output/aggregation/agg_table.h"

/* In DTrace's layout. */
void distribution_add_text(struct buf *out, const struct agg_table *t, const struct agg_row *row);

/* An array of the buckets that are not empty. */
void distribution_add_json(struct buf *out, const struct agg_table *t, const struct agg_row *row);

/* What --hist prints at the end, in `width` columns; or its `row` object. */
void histogram_add_text(struct buf *out, const struct agg_table *t, size_t width);
void histogram_add_json(struct buf *out, const struct agg_table *t, uint64_t wall_ns);

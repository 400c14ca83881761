/* printa.h - the actions on aggregations: printa(), clear(), trunc() and normalize(). */
#pragma once

#include "output/aggregation/agg_table.h"

struct printa {
	struct aggs *aggs;
	const struct output_layout *layout;
	struct buf *json; /* where `row` objects go in place of text; else NULL */
};

/* Reads the action's items, and does it. Text goes to `out`. */
void printa_act(const struct printa *p, struct buf *out, struct cursor *c, const struct action *a);

/* At the end: each @name that no printa() has printed, in the order of the script. */
void printa_rest(const struct printa *p, struct buf *out);

/* A key as a table shows it, and as a JSON value. */
void key_add_text(struct buf *out, const struct type *t, const struct agg_key *key);
void key_add_json(struct buf *out, const struct type *t, const struct agg_key *key);

/* printa.h - the actions on aggregations: printa(), clear(), trunc() and normalize(). */
#pragma once

#include "output/aggregation/agg_table.h"

struct printa {
	struct aggs *aggs;
	struct agg_order order; /* from the aggsort options */
	struct buf *json;	/* where `row` objects go in place of text; else NULL */
};

/* Reads the action's items, and does it. Text goes to `out`. */
void printa_act(const struct printa *p, struct buf *out, struct cursor *c, const struct action *a);

/* As printa(@name) does. */
void printa_plain(const struct printa *p, struct buf *out, const struct aggregation *a);

/* A key as a table shows it, and as a JSON value. */
void key_add_text(struct buf *out, const struct type *t, const struct agg_key *key);
void key_add_json(struct buf *out, const struct type *t, const struct agg_key *key);

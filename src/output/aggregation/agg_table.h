/* agg_table.h - the rows of aggregations, as they have been collected from the kernel.
 *
 * To read one: aggs_collect(), agg_sort(), then agg_value() for each row.
 * Deferred keys are text by now, and rows whose keys read the same are one row. */
#pragma once

#include "base/hash.h"
#include "d/program.h"
#include "output/filter.h"
#include "output/script/layout.h"

struct agg_key {
	const char *text; /* not escaped; NULL for a number */
	uint64_t number;
};

/* What a row is sorted by. Distributions of equal value go by the weight of their bucket for 0. */
struct agg_rank {
	int64_t value, zeroes;
};

struct agg_row {
	struct agg_key *keys;
	size_t packed_size;   /* of its key in the index */
	struct agg_rank rank; /* at the last sort */
	bool is_cleared;      /* zero words alone could be a min() or max() at its extreme */

	/* For a table's `rising` column: its value at the last redraw, and how it has moved. */
	int64_t drawn;
	unsigned rises;
	bool has_paused;

	uint64_t words[]; /* of the summaries; or the weight in each bucket */
};

struct agg_table {
	const struct aggregation *of;
	struct agg_row **rows;
	size_t count, room;
	struct hash index; /* the same rows, by their keys */
	size_t bytes;
	int64_t divisor;  /* from normalize() */
	uint64_t refused; /* rows that found no room here */
	uint64_t dropped; /* those, and the updates that found none in the kernel */
	uint64_t dropped_told;
	bool is_of_fact; /* its stacks take the form of fact/frames.h */
	bool is_spent;	 /* its rows go at the next collection */
	bool is_printed; /* so it is not printed at the end */
};

/* Fill in the first part, then call aggs_open(). */
struct aggs {
	/* Calls aggs_add() for each row that the kernel has, and returns its counts of drops. */
	const volatile __u64 *(*collect)(struct aggs *all);
	void *context;
	size_t most_bytes; /* for each one */

	const struct filters *filters;
	const struct names *names;
	struct agg_table *each; /* as in program.aggregations */
	size_t count;
	uint64_t collected; /* when */
};

#define each_agg(t, all)                                                                           \
	for (struct agg_table *t = (all)->each; t && t < (all)->each + (all)->count; t++)

void aggs_open(struct aggs *all, const struct program *p, const struct filters *f);
void aggs_free(struct aggs *all);
bool aggs_add(void *all, const struct aggregation *a, const char *key, size_t bucket,
	      const uint64_t *words, bool may_wait);

/* Adds one value to a distribution that has no keys. */
void aggs_measure(struct aggs *all, const struct aggregation *a, int64_t value);

/* Brings every table up to date. */
void aggs_collect(struct aggs *all);

/* The row with these keys, or NULL. */
struct agg_row *agg_find_row(const struct agg_table *t, const struct agg_key *keys);

/* `summary` is 0 unless it is a table. A distribution's value is the weight of all its buckets. */
int64_t agg_value(const struct agg_table *t, const struct agg_row *row, size_t summary);

/* The middle of the bucket that holds this percentile of a distribution's values from 0 up, or its
 * start for sizes of whole sectors; -1 if there are none. */
int64_t agg_percentile(const struct agg_table *t, const struct agg_row *row, unsigned percent,
		       bool of_sizes);

/* Orders t->rows. Ties go by the keys, ascending. */
void agg_sort(struct agg_table *t, struct agg_order order);
/* As strcmp(). Keys are compared from `first` on, and then those before it. */
int agg_compare_keys(const struct aggregation *of, const struct agg_key *a, const struct agg_key *b,
		     size_t first);
int agg_compare_ranks(struct agg_rank a, struct agg_rank b);

/* `row` may be NULL, which ranks as 0. */
struct agg_rank agg_rank(const struct agg_table *t, const struct agg_row *row, size_t summary);

void agg_clear(struct agg_table *t);

/* Keeps the first rows of t->rows. */
void agg_keep(struct agg_table *t, size_t count);

/* aggregate.h - adding to the rows of aggregations.
 *
 * Every change to a row is atomic, since probes nest and CPUs share rows. A row's key has the
 * current generation in it. To collect, user space starts the next generation, waits for the
 * writers that were under way, and takes out the old rows, which nobody can reach any more. */
#pragma once

#include "bpf/shared.h"

#define DW_CMPXCHG_TRIES 64

/* Using the result makes clang emit the fetching form of the atomic, which is a full barrier. */
DW_INLINE void dw_count_writer(long change)
{
	__u64 before = __sync_fetch_and_add(
		&dw_state.writers[bpf_get_smp_processor_id() % DW_WRITER_SLOTS].count, change);

	dw_opaque(before);
}

DW_INLINE void dw_row_drop(__u64 aggregation)
{
	__sync_fetch_and_add(&dw_state.dropped[aggregation % DW_MAX_AGGREGATIONS], 1);
	dw_lose(DW_LOSS_ROW);
}

DW_ROUTINE long dw_row_close(void)
{
	dw_count_writer(-1);
	return 0;
}

/* Fills in the key's first word, and returns the row, which must be closed; or NULL. */
DW_STATIC_ROUTINE void *dw_row_open(void *map, __u64 *key, const void *zeroes, __u64 aggregation,
				    __u64 bucket)
{
	__u64 shard = bpf_get_smp_processor_id() / DW_SHARD_CPUS % DW_MAX_SHARDS;

	dw_count_writer(1);
	*key = DW_ROW_TAG(dw_state.generation, shard, bucket);

	void *row = bpf_map_lookup_elem(map, key);

	if (row)
		return row;
	/* If another writer has just made the row, this fails and the lookup finds that one. */
	bpf_map_update_elem(map, key, zeroes, BPF_NOEXIST);
	__sync_fetch_and_add(&dw_state.rows_made, 1);
	row = bpf_map_lookup_elem(map, key);
	if (!row) {
		dw_row_drop(aggregation);
		dw_count_writer(-1);
	}
	return row;
}

/* An atomic maximum. Each failed attempt means that another CPU has raised the word. */
DW_ROUTINE long dw_row_max(__u64 *word, __u64 value, __u64 aggregation)
{
	if (!word)
		return 0;
#pragma nounroll
	for (int i = 0; i < DW_CMPXCHG_TRIES; i++) {
		__u64 seen = *(volatile __u64 *)word;

		if (seen >= value || __sync_val_compare_and_swap(word, seen, value) == seen)
			return 0;
	}
	dw_row_drop(aggregation);
	return 0;
}

struct dw_u128 {
	__u64 low, high;
};

DW_ROUTINE long dw_row_add_square(struct dw_u128 *sum, long value)
{
	if (!sum)
		return 0;

	__u64 size = value < 0 ? -(__u64)value : value;
	__u64 top = size >> 32, bottom = (__u32)size, low = size * size;

	dw_opaque(top); /* or clang sees a 128-bit product, which BPF lacks */

	__u64 high = top * top + ((top * bottom + (bottom * bottom >> 33)) >> 31);

	if (__sync_fetch_and_add(&sum->low, low) + low < low)
		high++;
	__sync_fetch_and_add(&sum->high, high);
	return 0;
}

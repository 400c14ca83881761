/* Takes the rows of aggregations out of the kernel. bpf/aggregate.h says why none is lost. */
#include "load/loader.h"

#include <errno.h>
#include <unistd.h>

#define BATCH 256
#define MOST_WAITS 16
#define NAP_US 50
#define PATIENCE (200 * NS_PER_MS)

/* A writer that starts now uses the new generation, so each slot has to be seen idle only once. */
static bool await_writers(const volatile struct dw_state *state)
{
	uint64_t limit = now_ns() + PATIENCE;

	for (size_t i = 0; i < DW_WRITER_SLOTS; i++) {
		while (state->writers[i].count) {
			if (now_ns() > limit)
				return false;
			usleep(NAP_US);
		}
	}
	__sync_synchronize();
	return true;
}

/* A probe may hold the bucket for a moment, and a row that stayed would be counted twice. */
static void remove_row(int fd, const char *key)
{
	while (bpf_map_delete_elem(fd, key) == -EBUSY)
		usleep(NAP_US);
}

/* Takes those of the other aggregations that share its map too. */
static void take_rows(struct tracer *t, const struct aggregation *a, row_handler take,
		      void *context)
{
	const struct map *m = &t->program->maps.at[a->map];
	char *keys = xcalloc(BATCH, m->key_size);
	uint64_t *values = xcalloc(BATCH, m->value_size);
	int fd = tracer_map(t, a->map), result = 0;
	uint32_t place, *from = NULL;

	for (; result == 0; from = &place) {
		uint32_t count = BATCH;

		result = bpf_map_lookup_batch(fd, from, &place, keys, values, &count, NULL);
		for (size_t i = 0; i < count && (result == 0 || result == -ENOENT); i++) {
			const char *key = keys + i * m->key_size;
			uint64_t tag;

			memcpy(&tag, key, sizeof(tag));

			uint32_t age = t->state->generation - (uint32_t)DW_ROW_GENERATION(tag);
			const struct aggregation *owner =
				m->sharers ? t->program->aggregations.at[DW_ROW_BUCKET(tag)] : a;

			if (age && take(context, owner, key + sizeof(tag), DW_ROW_BUCKET(tag),
					values + i * m->value_size / sizeof(*values),
					t->state->live && age <= MOST_WAITS))
				remove_row(fd, key);
		}
	}
	free(keys);
	free(values);
}

/* What a stalled writer holds up stays in the kernel, and comes with the next call. */
void tracer_collect(struct tracer *t, row_handler take, void *context)
{
	t->state->rows_made = 0;
	__sync_fetch_and_add(&t->state->generation, 1);
	if (!await_writers(t->state))
		return;

	size_t last_map = 0; /* maps are numbered in the order of their first aggregations */

	vec_each(a, &t->program->aggregations) {
		if ((*a)->map > last_map)
			take_rows(t, *a, take, context);
		last_map = MAX(last_map, (*a)->map);
	}
}

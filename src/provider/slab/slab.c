/* slab:::sample, for each slab cache whose size has changed. Nothing is hooked. */
#include "load/provider.h"
#include "system/slab.h"

#include <stdio.h>

#define PAUSE NS_PER_SEC

struct slab_payload {
	int64_t change, size;
	const char *name;
	uint64_t is_reclaimable, is_merged;
};

DW_PAYLOAD(slab);

/* The sizes at the last sample. */
struct snapshot {
	struct arena arena;
	slab_sizes sizes;
	uint64_t due;
};

static const struct probe_value values[] = {
	{ "slab_change", "int64_t", FROM_PAYLOAD(slab, change) },
	{ "slab_size", "int64_t", FROM_PAYLOAD(slab, size) },
	{ "slab_name", "string", FROM_PAYLOAD_STRING(slab, name) },
	{ "slab_reclaimable", "int", FROM_PAYLOAD(slab, is_reclaimable) },
	{ "slab_merged", "int", FROM_PAYLOAD(slab, is_merged) },
	{ 0 },
};

static const struct probe slab_probes[] = {
	{ "slab", "", "", "sample", 0, values, SITE_USER, PROBE_UNFILTERED },
};

/* The list seldom changes, so the search starts at the cache's place in the other one. */
static const struct slab_size *find(const slab_sizes *sizes, const char *name, size_t place)
{
	for (size_t i = 0; i < sizes->count; i++) {
		const struct slab_size *cache = &sizes->at[(place + i) % sizes->count];

		if (streq(cache->name, name))
			return cache;
	}
	return NULL;
}

static void fire(struct hooks *h, const char *name, int64_t before, int64_t now)
{
	if (now == before)
		return;

	struct dw_user_fire u = { .data_args = DW_IN_DATA(slab, name) };

	slab_payload(&u.fire)->change = now - before;
	slab_payload(&u.fire)->size = now;
	slab_payload(&u.fire)->is_reclaimable = slab_is_reclaimable(name);
	slab_payload(&u.fire)->is_merged = hooks_reads(h, "slab_merged") && slab_is_merged(name);
	snprintf(u.data, sizeof(u.data), "%s", name);
	hooks_fire(h, &u);
}

static void compare(struct hooks *h, const slab_sizes *before, const slab_sizes *now)
{
	vec_each(cache, now) {
		const struct slab_size *old = find(before, cache->name, (size_t)(cache - now->at));

		fire(h, cache->name, old ? old->bytes : 0, cache->bytes);
	}
	vec_each(old, before)
		if (!find(now, old->name, (size_t)(old - before->at)))
			fire(h, old->name, old->bytes, 0);
}

static void sample(struct hooks *h)
{
	struct snapshot *s = hooks_state(h), now = { .due = now_ns() + PAUSE };

	now.sizes = slab_measure(&now.arena);
	if (!now.sizes.count)
		hooks_skipped(h, 1);
	else if (s->sizes.count)
		compare(h, &s->sizes, &now.sizes);
	arena_release(&s->arena);
	*s = now;
}

static int choose(struct hooks *h, struct diag *d)
{
	CLEANUP(arena_release) struct arena a = { 0 };

	if (!slab_measure(&a).count)
		return diag_unsupported(d, "/proc/slabinfo cannot be read; it takes root, and a "
					   "kernel with CONFIG_SLUB_DEBUG");
	return 0;
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	const struct snapshot *s = hooks_state(h);

	if (now >= s->due)
		sample(h);
	return s->due;
}

static void release(struct hooks *h)
{
	arena_release(&((struct snapshot *)hooks_state(h))->arena);
}

const struct provider provider_slab = {
	.name = "slab",
	.probes = slab_probes,
	.probe_count = ARRAY_SIZE(slab_probes),
	.never_echoes = true,
	.state_size = sizeof(struct snapshot),
	.choose = choose,
	.start = sample,
	.tick = tick,
	.finish = sample,
	.release = release,
};

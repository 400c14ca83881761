/* slab:::sample, for each slab cache whose size has changed. Nothing is hooked. */
#include "load/provider.h"
#include "system/slab.h"

#include <stdio.h>

#define PAUSE NS_PER_SEC

enum {
	ARG_CHANGE,
	ARG_SIZE,
	ARG_NAME,
	ARG_RECLAIMABLE,
};

/* The sizes at the last sample. */
struct snapshot {
	struct arena arena;
	slab_sizes sizes;
	uint64_t due;
};

static const struct probe_value values[] = {
	{ "slab_change", "int64_t", FROM_ARG, ARG_CHANGE },
	{ "slab_size", "int64_t", FROM_ARG, ARG_SIZE },
	{ "slab_name", "string", FROM_STRING, ARG_NAME },
	{ "slab_reclaimable", "int", FROM_ARG, ARG_RECLAIMABLE },
	{ 0 },
};

static const struct probe slab_probes[] = {
	{ "slab", "", "", "sample", 0, values, SITE_USER, PROBE_UNFILTERED },
};

/* The list seldom changes, so the search starts at the cache's present place. */
static int64_t last_size(const struct snapshot *s, const char *name, size_t place)
{
	for (size_t i = 0; i < s->sizes.count; i++) {
		const struct slab_size *old = &s->sizes.at[(place + i) % s->sizes.count];

		if (streq(old->name, name))
			return old->bytes;
	}
	return 0;
}

static void sample(struct hooks *h)
{
	struct snapshot *s = hooks_state(h), now = { .due = now_ns() + PAUSE };

	now.sizes = slab_measure(&now.arena);
	if (!now.sizes.count)
		hooks_skipped(h, 1);
	vec_each(cache, &now.sizes) {
		int64_t change =
			cache->bytes - last_size(s, cache->name, (size_t)(cache - now.sizes.at));

		if (!change || !s->sizes.count)
			continue;

		struct dw_user_fire u = { .data_args = 1 << ARG_NAME };

		u.fire.arg[ARG_CHANGE] = (uint64_t)change;
		u.fire.arg[ARG_SIZE] = (uint64_t)cache->bytes;
		u.fire.arg[ARG_RECLAIMABLE] = slab_is_reclaimable(cache->name);
		snprintf(u.data, sizeof(u.data), "%s", cache->name);
		hooks_fire(h, &u);
	}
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

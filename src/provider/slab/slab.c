/* slab:::sample, for each slab cache whose size has changed. */
#include "provider/slab/allocators.h"

#include "system/memory.h"

#include <stdio.h>

#define PAUSE NS_PER_SEC
#define CALM_PAUSE (7 * NS_PER_SEC) /* a reading takes milliseconds, with interrupts off */
#define JUMP (4 << 20)		    /* of all caches together, which cuts a calm pause short */

struct slab_payload {
	int64_t change, size;
	const char *name;
	uint64_t is_reclaimable, is_merged;
	const char *allocator;
	int64_t allocator_pid;
};

DW_PAYLOAD(slab);

/* The sizes at the last sample. */
struct snapshot {
	struct arena arena;
	slab_sizes sizes;
	int64_t unreclaimable;
	uint64_t due;
};

struct sampler {
	struct snapshot last;
	struct allocators allocators;
};

static const struct probe_value values[] = {
	{ "slab_change", "int64_t", FROM_PAYLOAD(slab, change) },
	{ "slab_size", "int64_t", FROM_PAYLOAD(slab, size) },
	{ "slab_name", "string", FROM_PAYLOAD_STRING(slab, name) },
	{ "slab_reclaimable", "int", FROM_PAYLOAD(slab, is_reclaimable) },
	{ "slab_merged", "int", FROM_PAYLOAD(slab, is_merged) },
	{ "slab_allocator", "string", FROM_PAYLOAD_STRING(slab, allocator) },
	{ "slab_allocator_pid", "int", FROM_PAYLOAD(slab, allocator_pid) },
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

static bool names_allocators(const struct hooks *h)
{
	return hooks_reads(h, "slab_allocator") || hooks_reads(h, "slab_allocator_pid");
}

static void fire(struct hooks *h, const struct slab_size *cache, int64_t change)
{
	if (!change)
		return;

	struct dw_user_fire u = { .data_args =
					  DW_IN_DATA(slab, name) | DW_IN_DATA(slab, allocator) };
	struct slab_payload *p = slab_payload(&u.fire);
	struct sampler *s = hooks_state(h);
	const struct dw_who *who = NULL;

	p->change = change;
	p->size = cache->bytes;
	p->is_reclaimable = slab_is_reclaimable(cache->name);
	p->is_merged = hooks_reads(h, "slab_merged") && slab_is_merged(cache->name);
	if (change > 0 && !p->is_reclaimable && names_allocators(h))
		who = allocators_find(&s->allocators, h, cache, change);
	p->allocator_pid = who ? who->pid : 0;
	p->name = (const char *)DW_NAME_MAX; /* the allocator's comes first */
	snprintf(u.data, DW_NAME_MAX, "%s", who ? who->name : "");
	snprintf(u.data + DW_NAME_MAX, sizeof(u.data) - DW_NAME_MAX, "%s", cache->name);
	hooks_fire(h, &u);
}

static void compare(struct hooks *h, const slab_sizes *before, const slab_sizes *now)
{
	vec_each(cache, now) {
		const struct slab_size *old = find(before, cache->name, (size_t)(cache - now->at));

		fire(h, cache, cache->bytes - (old ? old->bytes : 0));
	}
	vec_each(old, before)
		if (!find(now, old->name, (size_t)(old - before->at)))
			fire(h, &(struct slab_size){ old->name }, -old->bytes);
}

static void sample(struct hooks *h)
{
	struct sampler *sampler = hooks_state(h);
	struct snapshot *s = &sampler->last, now = { 0 };

	now.unreclaimable = memory_in_unreclaimable_slabs();
	now.sizes = slab_measure(&now.arena);
	if (!now.sizes.count)
		hooks_skipped(h, 1);
	else if (s->sizes.count)
		compare(h, &s->sizes, &now.sizes);
	now.due = now_ns() + (names_allocators(h) && s->sizes.count &&
					      !allocators_suspect(&sampler->allocators)
				      ? CALM_PAUSE
				      : PAUSE);
	arena_release(&s->arena);
	*s = now;
	allocators_rest(&sampler->allocators, h);
}

static int choose(struct hooks *h, struct diag *d)
{
	CLEANUP(arena_release) struct arena a = { 0 };

	if (!slab_measure(&a).count)
		return diag_unsupported(d, "/proc/slabinfo cannot be read; it takes root, and a "
					   "kernel with CONFIG_SLUB_DEBUG");
	return names_allocators(h) ? allocators_choose(h, d) : 0;
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	const struct snapshot *s = &((struct sampler *)hooks_state(h))->last;

	if (now >= s->due || memory_in_unreclaimable_slabs() >= s->unreclaimable + JUMP)
		sample(h);
	return MIN(s->due, now + PAUSE);
}

static void release(struct hooks *h)
{
	struct sampler *s = hooks_state(h);

	allocators_detach(&s->allocators);
	arena_release(&s->last.arena);
}

const struct provider provider_slab = {
	.name = "slab",
	.probes = slab_probes,
	.probe_count = ARRAY_SIZE(slab_probes),
	.never_echoes = true,
	.state_size = sizeof(struct sampler),
	.choose = choose,
	.start = sample,
	.tick = tick,
	.finish = sample,
	.release = release,
};

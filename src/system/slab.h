/* slab.h - the names and sizes of the kernel's slab caches. */
#pragma once

#include "base/arena.h"

struct slab_cache {
	const char *name;
	const char *shared; /* the same for caches that the kernel has merged; else NULL */
};

typedef VEC(struct slab_cache) slab_caches;

/* Empty if the kernel does not tell. */
slab_caches slab_list(struct arena *a);

struct slab_size {
	const char *name;
	int64_t bytes; /* in objects that are in use */
	int64_t object_size;
};

typedef VEC(struct slab_size) slab_sizes;

/* Empty if /proc/slabinfo cannot be read. Merged caches go by the name of the first. */
slab_sizes slab_measure(struct arena *a);

/* Whether other caches share this one's objects, so that its name may not be the one that grows. */
bool slab_is_merged(const char *name);

/* Whether the kernel takes the cache's objects back when memory runs short. */
bool slab_is_reclaimable(const char *name);

/* slab.h - the names of the kernel's slab caches. */
#pragma once

#include "base/arena.h"

struct slab_cache {
	const char *name;
	const char *shared; /* the same for caches that the kernel has merged; else NULL */
};

typedef VEC(struct slab_cache) slab_caches;

/* Empty if the kernel does not tell. */
slab_caches slab_list(struct arena *a);

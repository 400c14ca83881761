/* slab.h - what the two halves of the slab provider agree on. */
#pragma once

#include "bpf/abi.h"

#define SLAB_ONE_IN 16 /* of the addresses is followed */
#define SLAB_ALLOCATORS 1024

/* A cache as its tracepoint shows it: by name; or, for kmalloc, only by the size of its objects. */
struct slab_key {
	char name[32];
	__u64 size;
};

struct allocator_key {
	__u32 cache; /* the value that its slab_key has */
	__u32 tgid;  /* 0 in an interrupt */
};

struct allocator {
	__s64 objects; /* of those followed, that it was the last to allocate */
	struct dw_who who;
};

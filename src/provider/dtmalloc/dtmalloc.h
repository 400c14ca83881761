/* dtmalloc.h - what the two halves of the dtmalloc provider agree on. */
#pragma once

#include "bpf/abi.h"

enum dtmalloc_probe {
	DTMALLOC_MALLOC,
	DTMALLOC_FREE,
	DTMALLOC_HELD,
};

struct dtmalloc_payload {
	__u64 address;
	__u64 cache; /* the address of the struct kmem_cache; 0 where it has not been looked up */
	__u64 site;  /* 0 where the allocation was not seen */
	__s64 size;  /* arg3, as on FreeBSD */
	__u64 kind;  /* an enum dtmalloc_kind */
	__s64 count;
	const char *type; /* at `held` */
};

DW_PAYLOAD(dtmalloc);

enum dtmalloc_kind {
	DTMALLOC_KMALLOC,
	DTMALLOC_CACHE,
	DTMALLOC_VMALLOC,
};

#define DTMALLOC_WAYS 8 /* places in a bucket */
#define DTMALLOC_MAX_NAMES 8
#define DTMALLOC_MAX_RANGES 64
#define DTMALLOC_MAX_ALLOCATORS 24
#define DTMALLOC_MAX_BUCKETS (80 << 10) /* 10 MB */
#define DTMALLOC_NAME_MAX 64
#define DTMALLOC_SCAN_STEP 2048 /* buckets in one run, during which the CPU does nothing else */

/* What a function is to the allocator. */
enum dtmalloc_role {
	DTMALLOC_CALLER, /* it allocates for itself */
	DTMALLOC_KMALLOC_CORE,
	DTMALLOC_KMALLOC_WRAPPER,
	DTMALLOC_VMALLOC_WRAPPER,
};

/* The functions whose names start with these bits have this role. All zero matches the rest. */
struct dtmalloc_allocator {
	__u64 name[2], mask[2];
	__u64 role;
};

/* A function that the script names. */
struct dtmalloc_range {
	__u64 start;
	__u32 size;
	__u32 names; /* a bit for each of the settings' names that means it */
};

struct dtmalloc_settings {
	__u32 buckets;
	__u32 has_events, has_frees;
	__u32 name_count, range_count;
	__u32 name_probes[DTMALLOC_MAX_NAMES][2]; /* of malloc and of free */
	struct dtmalloc_range ranges[DTMALLOC_MAX_RANGES];
	struct dtmalloc_allocator allocators[DTMALLOC_MAX_ALLOCATORS];
};

/* The value of a cache's name: the bits of the names that mean it, or a cache merged with it. */
struct dtmalloc_cache_names {
	__u32 own, merged;
};

/* What is held of one type, under the address of its cache or its site. */
struct dtmalloc_total {
	__s64 bytes, count;
	__s64 reported_bytes, reported_count;
	__u64 is_site; /* the name may go on with suffixes and a module */
	char name[2 * DTMALLOC_NAME_MAX];
};

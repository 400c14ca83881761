/* dtmalloc.h - what the two halves of the dtmalloc provider agree on. */
#pragma once

#include <linux/types.h>

enum dtmalloc_probe {
	DTMALLOC_MALLOC,
	DTMALLOC_FREE,
	DTMALLOC_HELD,
};

enum dtmalloc_arg {
	DTMALLOC_ARG_ADDRESS,
	DTMALLOC_ARG_CACHE, /* 0 where it has not been looked up */
	DTMALLOC_ARG_SITE,  /* 0 where the allocation was not seen */
	DTMALLOC_ARG_SIZE,  /* arg3, as on FreeBSD */
	DTMALLOC_ARG_KIND,
	DTMALLOC_ARG_COUNT,
	DTMALLOC_ARG_TYPE, /* at `held` */
};

enum dtmalloc_kind {
	DTMALLOC_KMALLOC,
	DTMALLOC_CACHE,
	DTMALLOC_VMALLOC,
};

#define DTMALLOC_WAYS 8 /* places in a bucket */
#define DTMALLOC_MAX_NAMES 8
#define DTMALLOC_MAX_RANGES 64
#define DTMALLOC_NAME_MAX 64
#define DTMALLOC_CENSUS_STEP 2048 /* buckets in one run, during which the CPU does nothing else */

struct dtmalloc_range {
	__u64 start;
	__u32 size;
	__u32 names; /* a bit for each of the settings' names that means this function */
};

struct dtmalloc_ranges {
	__u64 count;
	struct dtmalloc_range at[DTMALLOC_MAX_RANGES];
};

struct dtmalloc_settings {
	__u64 text; /* any address in the kernel's code */
	__u32 buckets;
	__u32 has_events, has_frees;
	__u32 name_count;
	__u32 name_probes[DTMALLOC_MAX_NAMES][2]; /* of malloc and of free */

	/* Functions that allocate for others: kmalloc's own end at `cores`, those that call kmalloc
	 * at `wrappers`, and the rest call vmalloc. */
	__u32 cores, wrappers;
	struct dtmalloc_ranges allocators;
	struct dtmalloc_ranges named;
};

/* The value of a cache's name: the bits of the names that mean it, or a cache merged with it. */
struct dtmalloc_cache_names {
	__u32 own, merged;
};

/* What is held of one type, under the address of its cache or its site. */
struct dtmalloc_total {
	__s64 bytes, count;
	__s64 told_bytes, told_count;
	char cache[DTMALLOC_NAME_MAX]; /* empty for a site */
};

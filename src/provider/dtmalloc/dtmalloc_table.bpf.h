/* dtmalloc_table.bpf.h - the allocations that have not been freed, in a set-associative table that
 * needs no lock. */
#pragma once

#include "provider/dtmalloc/dtmalloc_site.bpf.h"

#define WAYS DTMALLOC_WAYS
#define GROUP 8 /* buckets */

/* What the scan needs of an allocation. The size is in pages for vmalloc. */
struct object {
	__u32 site; /* the low half: all code lies within 2 GB */
	__u32 size : 29, kind : 2, is_wanted : 1;
};

/* What only the probes on frees need. */
struct caller {
	__u32 thread; /* see thread_tag(); 0 for an interrupt */
	__u16 slot, names;
};

struct allocation {
	struct object object;
	struct caller caller;
};

/* A search reads one cache line. */
struct bucket {
	__u64 address[WAYS];
	struct object of[WAYS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, BPF_F_MMAPABLE); /* only for the alignment that comes with it */
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct bucket));
} allocations SEC(".maps");

/* A place for each of those in `allocations`. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct caller));
} callers SEC(".maps");

__u32 untracked; /* allocations that found no room, or lost it */
__u64 any_site;	 /* a whole one, for the high half of the others */

/* The scan passes over each group of buckets that has never been used. */
bool is_used[DTMALLOC_MAX_BUCKETS / GROUP];

DW_INLINE __u32 index_of(__u64 address)
{
	return ((address >> 3) * 0x9e3779b97f4a7c15ULL >> 32) * settings.buckets >> 32;
}

DW_INLINE struct bucket *bucket_at(__u32 index)
{
	return bpf_map_lookup_elem(&allocations, &index);
}

DW_INLINE bool *use_of_group(__u64 group)
{
	return &is_used[dw_at_most(group, sizeof(is_used) - 1)];
}

DW_INLINE struct caller *caller_at(__u64 address, __u64 way)
{
	__u32 place = index_of(address) * WAYS + way;

	return settings.has_frees ? bpf_map_lookup_elem(&callers, &place) : NULL;
}

/* WAYS if it is not there. */
DW_INLINE __u64 way_of(const struct bucket *b, __u64 address)
{
#pragma unroll
	for (__u64 i = 0; i < WAYS; i++)
		if (b->address[i] == address)
			return i;
	return WAYS;
}

DW_INLINE __u64 site_of(const struct object *a)
{
	return any_site + (__s32)(a->site - (__u32)any_site);
}

DW_INLINE __u64 size_of(const struct object *a)
{
	return a->size * (a->kind == DTMALLOC_VMALLOC ? PAGE_BYTES : 1);
}

/* A full bucket gives up its smallest allocation. Returns WAYS if that is the new one. */
DW_ROUTINE long evict_smallest(struct bucket *b, __u64 size)
{
	__u64 smallest = WAYS;

	if (!b)
		return WAYS;
	if (dw_enabled(DTMALLOC_HELD)) {
		__sync_fetch_and_add(&untracked, 1);
		dw_lose(DW_LOSS_ENTRY);
	}
	for (__u64 i = 0; i < WAYS; i++) {
		if (size_of(&b->of[i]) < size) {
			size = size_of(&b->of[i]);
			smallest = i;
		}
	}
	return (long)smallest;
}

/* If the address is in the table already, it was freed without a tracepoint, and is replaced. */
DW_ROUTINE long table_add(__u64 address, struct allocation *a)
{
	struct bucket *b = bucket_at(index_of(address));

	if (!b || !a)
		return 0;

	__u64 way = way_of(b, address);

	if (!settings.has_frees && !a->object.is_wanted) {
		if (way < WAYS)
			b->address[way] = 0;
		return 0;
	}
	if (way == WAYS) {
		way = way_of(b, 0);
		if (way == WAYS || __sync_val_compare_and_swap(&b->address[way], 0, address)) {
			way = way_of(b, 0);
			way = way < WAYS ? way : (__u64)evict_smallest(b, size_of(&a->object));
		}
	}
	dw_opaque(way);
	if (way >= WAYS)
		return 0;
	b->of[way] = a->object;
	b->address[way] = address;

	bool *used = use_of_group(index_of(address) / GROUP);
	struct caller *caller = caller_at(address, way);

	if (!*used) /* a store would take the cache line from the other CPUs */
		*used = true;
	if (caller)
		*caller = a->caller;
	return 0;
}

/* Returns whether it was known. */
DW_ROUTINE long table_remove(__u64 address, struct allocation *a)
{
	struct bucket *b = bucket_at(index_of(address));
	__u64 way = b ? way_of(b, address) : WAYS;

	dw_opaque(way);
	if (!b || !a || way >= WAYS)
		return false;

	const struct caller *caller = caller_at(address, way);

	if (caller)
		*a = (struct allocation){ b->of[way], *caller };
	b->address[way] = 0;
	return true;
}

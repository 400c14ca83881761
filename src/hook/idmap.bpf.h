/* idmap.bpf.h - what a user namespace calls the kernel's user and group ids. */
#pragma once

#include "bpf/provider.h"

#define UNMAPPED (-1)
#define MAX_EXTENTS 340

/* The same in the kernel as in /proc/PID/uid_map. */
struct extent {
	__u32 inside, outside, count;
};

struct id_search {
	__u64 extents;
	__u32 id;
	long inside;
};

DW_CALLBACK long extent_step(__u32 i, struct id_search *s)
{
	struct extent e = {};

	bpf_probe_read_kernel(&e, sizeof(e), (struct extent *)s->extents + i);
	if (s->id - e.outside >= e.count)
		return 0;
	s->inside = e.inside + (s->id - e.outside);
	return 1;
}

DW_ROUTINE long id_in_map(__u64 address, __u64 id)
{
	struct uid_gid_map *map = (void *)address;
	__u32 count = BPF_CORE_READ(map, nr_extents);
	struct id_search s = { (__u64)BPF_CORE_READ(map, forward), id, UNMAPPED };

	if (count <= INLINE_EXTENTS)
		s.extents = address + bpf_core_field_offset(struct uid_gid_map, extent);
	bpf_loop(dw_at_most(count, MAX_EXTENTS), extent_step, &s, 0);
	return s.inside;
}

/* These take a struct user_namespace, and return UNMAPPED if it has no number for the id. */
DW_INLINE long uid_inside(void *ns, __u32 uid)
{
	return id_in_map((__u64)ns + bpf_core_field_offset(struct user_namespace, uid_map), uid);
}

DW_INLINE long gid_inside(void *ns, __u32 gid)
{
	return id_in_map((__u64)ns + bpf_core_field_offset(struct user_namespace, gid_map), gid);
}

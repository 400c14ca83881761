/* cgroup_path.bpf.h - the path of a cgroup, from the struct kernfs_node of its directory. */
#pragma once

#include "bpf/provider.h"

/* In the window's `work`. The path is built backwards, a name at a time, from DW_WALK_END. */
struct cgroup_walk {
	__u64 node, length;
};

DW_INLINE __u64 kernfs_parent(__u64 node)
{
	struct kernfs_node *kn = (void *)node;

	if (bpf_core_field_exists(kn->__parent))
		return (__u64)BPF_CORE_READ(kn, __parent);
	return (__u64)BPF_CORE_READ(kn, parent);
}

DW_CALLBACK long cgroup_path_step(__u32 i, struct dw_str **where)
{
	struct dw_str *out = *where;
	struct cgroup_walk *w = (struct cgroup_walk *)out->work;
	__u64 node = w->node, parent = kernfs_parent(node);
	const char *name = BPF_CORE_READ((struct kernfs_node *)node, name);
	long size = bpf_probe_read_kernel_str(out->b, DW_NAME_CHARS + 1, name);
	__u64 length = w->length + size;

	if (!parent || size <= 0 || length > DW_STR_CHARS - sizeof("..."))
		return 1;

	char *to = out->b + DW_STR_MAX + dw_at_most(DW_WALK_END - DW_STR_MAX - length, DW_STR_MAX);

	to[0] = '/';
	bpf_probe_read_kernel(to + 1, dw_at_most(size - 1, DW_NAME_CHARS), name);
	*w = (struct cgroup_walk){ parent, length };
	return 0;
}

/* As in /proc/PID/cgroup, or "" without a node. One that is too long starts with "...". */
DW_INLINE long cgroup_path(struct dw_str *out, __u64 node)
{
	struct cgroup_walk *w = (struct cgroup_walk *)out->work;
	struct dw_str *where = out;

	if (!node)
		return dw_add(out, 0, "");
	*w = (struct cgroup_walk){ node };
	out->b[DW_WALK_END] = '\0';
	bpf_loop(DW_STR_MAX, cgroup_path_step, &where, 0);

	long start = dw_add(out, 0, kernfs_parent(w->node) ? "..." : w->length ? "" : "/");

	return dw_append(out, start, dw_address(out->b) + DW_WALK_END - w->length, 0);
}

/* cgroup.bpf.h - follows cgroups as they come and go. */
#pragma once

#include "bpf/jail.h"
#include "bpf/record.h"

/* A container may be gone before user space reads its events, so the paths are kept here. The key
 * is the cgroup's id, which is never used again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, DW_CGROUP_PATH_MAX);
} cgroup_paths SEC(".maps");

/* A service or container that is restarted gets a new cgroup at its old path. */
DW_INLINE bool is_at_jail_path(struct cgroup *cgroup, const struct dw_str *path, long size)
{
	long start = size - dw_config.jail.path_size;
	long top_level = (long)BPF_CORE_READ(cgroup, level) - dw_config.jail.depth;

	return start >= 0 && top_level >= 0 &&
	       !bpf_strncmp(path->b + dw_at_most(start, DW_STR_MAX), DW_CGROUP_PATH_MAX,
			    (const char *)dw_config.jail.path) &&
	       dw_cgroup_ancestor_id(cgroup, top_level) == dw_config.jail.top;
}

DW_INLINE int note_cgroup(__u64 *ctx)
{
	struct cgroup *cgroup = (struct cgroup *)dw_address((void *)ctx[0]);
	__u64 id = BPF_CORE_READ(cgroup, kn, id);
	__u32 hierarchy = dw_cgroup_hierarchy(cgroup);
	struct dw_str *path =
		hierarchy && hierarchy != dw_config.jail.hierarchy ? NULL : dw_scratch();

	if (!path)
		return 0;

	long size = bpf_probe_read_kernel_str(path->b, DW_STR_MAX, (void *)ctx[1]);

	if (size <= DW_CGROUP_PATH_MAX && !hierarchy)
		bpf_map_update_elem(&cgroup_paths, &id, path->b, BPF_NOEXIST);
	if (dw_config.jail.path[0] && hierarchy == dw_config.jail.hierarchy &&
	    is_at_jail_path(cgroup, path, size))
		dw_state.jail_cgroup = id;
	dw_release(path);
	return 0;
}

DW_HOOK("tp_btf/cgroup_mkdir") int track_mkdir(__u64 *ctx)
{
	return note_cgroup(ctx);
}

DW_HOOK("tp_btf/cgroup_rmdir") int track_rmdir(__u64 *ctx)
{
	return note_cgroup(ctx);
}

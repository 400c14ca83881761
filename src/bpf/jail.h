/* jail.h - a task's namespaces, and whether it is in the container that -j names. */
#pragma once

#include "bpf/shared.h"

#define DW_MAX_PID_LEVELS 33

/* The ids of the pods and containers of -j. User space keeps it up to date. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, 1);
} dw_jails SEC(".maps");

/* The id of the cgroup's ancestor at a level from 0 to its own. */
DW_INLINE __u64 dw_cgroup_ancestor_id(struct cgroup *cgroup, __u64 level)
{
	if (!level)
		return DW_ROOT_CGROUP_ID;

	struct cgroup *ancestor =
		(void *)dw_read64((__u64)cgroup + bpf_core_field_offset(struct cgroup, ancestors) +
				  level * sizeof(__u64));

	return BPF_CORE_READ(ancestor, kn, id);
}

/* As in the first column of /proc/PID/cgroup: 0 is the unified one. */
DW_INLINE int dw_cgroup_hierarchy(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, root, hierarchy_id);
}

DW_INLINE struct upid *dw_upid(struct pid *pid, __u64 level)
{
	return (struct upid *)((__u64)pid + bpf_core_field_offset(struct pid, numbers) +
			       level * bpf_core_type_size(struct upid));
}

/* The number of a task's namespace of one kind; for pid and time, of the one that its children get.
 * It is 0 late in exit, and where the kernel lacks that kind. */
DW_INLINE __u32 dw_namespace(__u64 address, __u32 kind)
{
	struct task_struct *task = (void *)address;
	struct nsproxy *proxy = BPF_CORE_READ(task, nsproxy);

	switch (kind) {
	case DW_NS_CGROUP:
		return BPF_CORE_READ(proxy, cgroup_ns, ns.inum);
	case DW_NS_IPC:
		return BPF_CORE_READ(proxy, ipc_ns, ns.inum);
	case DW_NS_MNT:
		return BPF_CORE_READ(proxy, mnt_ns, ns.inum);
	case DW_NS_NET:
		return BPF_CORE_READ(proxy, net_ns, ns.inum);
	case DW_NS_PID:
		return BPF_CORE_READ(proxy, pid_ns_for_children, ns.inum);
	case DW_NS_TIME:
		if (!bpf_core_type_exists(struct time_namespace))
			return 0;
		return BPF_CORE_READ(proxy, time_ns_for_children, ns.inum);
	case DW_NS_USER:
		return BPF_CORE_READ(task, real_cred, user_ns, ns.inum);
	default:
		return BPF_CORE_READ(proxy, uts_ns, ns.inum);
	}
}

DW_INLINE bool dw_cgroup_is_jailed(struct cgroup *cgroup)
{
	__u32 deepest = BPF_CORE_READ(cgroup, level);

	for (__u32 level = 0; cgroup && level <= DW_JAIL_DEEPEST && level <= deepest; level++) {
		__u64 id = dw_cgroup_ancestor_id(cgroup, level);

		if (dw_config.jail.is_set ? bpf_map_lookup_elem(&dw_jails, &id) != NULL
					  : id == dw_state.jail_cgroup)
			return true;
	}
	return false;
}

/* The task's cgroup in the hierarchy of -j. */
DW_INLINE struct cgroup *dw_jail_cgroup_of(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (!dw_config.jail.hierarchy ||
	    !bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
		return BPF_CORE_READ(set, dfl_cgrp);

	struct cgroup_subsys_state *state = (void *)dw_read64(
		(__u64)set + bpf_core_field_offset(struct css_set, subsys) +
		bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id) * sizeof(__u64));

	return BPF_CORE_READ(state, cgroup);
}

/* Cgroups and pid namespaces nest, and a container holds all that is nested in it. */
DW_INLINE bool dw_is_jailed(struct task_struct *task)
{
	if (dw_config.jail.cgroup)
		return dw_cgroup_is_jailed(dw_jail_cgroup_of(task));
	if (!dw_config.jail.number)
		return false;
	if (dw_config.jail.kind != DW_NS_PID)
		return dw_namespace((__u64)task, dw_config.jail.kind) == dw_config.jail.number;

	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level < DW_MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *upid = dw_upid(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == dw_config.jail.number)
			return true;
	}
	return false;
}

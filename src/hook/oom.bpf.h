/* oom.bpf.h - the OOM killer's state, for a hook that it runs. */
#pragma once

#include "bpf/provider.h"

#define CONSTRAINT_MEMCG 3
#define MAX_STACK_WORDS 8192

/* Whether the text at a kernel address is this one, which is shorter than 16 bytes. */
#define IS_TEXT(address, literal)                                                                  \
	({                                                                                         \
		union {                                                                            \
			char bytes[16];                                                            \
			__u64 words[2];                                                            \
		} found = {}, wanted = { literal };                                                \
		bpf_probe_read_kernel_str(found.bytes, sizeof(found), address);                    \
		found.words[0] == wanted.words[0] && found.words[1] == wanted.words[1];            \
	})

/* Whether this could be the list of zones in a machine, or a set of nodes, with so many pages. */
DW_INLINE bool is_zone_list(struct zoneref *first, __u64 pages)
{
	struct zone *zone = BPF_CORE_READ(first, zone);
	const char *name = BPF_CORE_READ(zone, name);

	return (IS_TEXT(name, "Normal") || IS_TEXT(name, "DMA32") || IS_TEXT(name, "DMA") ||
		IS_TEXT(name, "Movable")) &&
	       pages >= (__u64)BPF_CORE_READ(zone, managed_pages.counter);
}

DW_ROUTINE long dw_is_oom_control(__u64 address)
{
	struct oom_control *oc = (struct oom_control *)address;
	__u32 constraint = BPF_CORE_READ(oc, constraint);
	__u64 pages = BPF_CORE_READ(oc, totalpages);

	if (constraint > CONSTRAINT_MEMCG || !pages || pages >> 40 ||
	    !BPF_CORE_READ(oc, chosen, signal))
		return 0;

	struct mem_cgroup *memcg = BPF_CORE_READ(oc, memcg);

	if (constraint != CONSTRAINT_MEMCG)
		return !memcg && is_zone_list(BPF_CORE_READ(oc, zonelist), pages);
	return bpf_core_type_exists(struct mem_cgroup) && !BPF_CORE_READ(oc, zonelist) &&
	       IS_TEXT(BPF_CORE_READ(memcg, css.ss, name), "memory");
}

DW_CALLBACK long dw_oom_search_step(__u32 i, __u64 *top)
{
	return dw_is_oom_control(*top - i * sizeof(long)) != 0;
}

/* The address of the struct oom_control of the kill in progress, or 0.
 *
 * No tracepoint says whose limit was hit, and it need not be that of the victim's own cgroup. The
 * OOM killer holds the answer in a structure on the running task's stack. The search starts at the
 * oldest frame, so it meets the live structure before any that an earlier call left behind. */
DW_ROUTINE long dw_oom_control(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 top =
		dw_address((void *)bpf_task_pt_regs(task)) - bpf_core_type_size(struct oom_control);
	__u64 words = (top - dw_address(task->stack)) / sizeof(long);
	long steps = bpf_loop(dw_at_most(words, MAX_STACK_WORDS), dw_oom_search_step, &top, 0);
	__u64 last = top - (steps - 1) * sizeof(long);

	return dw_is_oom_control(last) ? (long)last : 0;
}

/* The struct kernfs_node of the cgroup whose limit was hit, or 0. */
DW_INLINE __u64 dw_oom_cgroup(struct oom_control *oc)
{
	if (!bpf_core_type_exists(struct mem_cgroup))
		return 0;
	return (__u64)BPF_CORE_READ(oc, memcg, css.cgroup, kn);
}

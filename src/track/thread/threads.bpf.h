/* threads.bpf.h - for providers that follow threads through the scheduler.
 *
 * Define struct thread_note first. The C half calls threads_keep_notes() if it needs the notes.
 *
 * They are in a preallocated hash, not in task storage: these hooks run under a run queue's lock,
 * where an allocation that wakes kswapd would deadlock. A note stays until its thread is freed, so
 * a context switch pays only for a lookup. */
#pragma once

#include "bpf/interrupt.h"
#include "hook/call.bpf.h"

#define PID_TREE_LEVELS 4 /* of 64 slots each, for 2^22 pids */
#define PID_TREE_SLOTS 64
#define PID_TREE_NODE 2 /* the low bits of an entry that is another node */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct thread_note));
} thread_notes SEC(".maps");

static const struct thread_note blank_note;

DW_INLINE struct thread_note *find_note(__u64 task)
{
	return bpf_map_lookup_elem(&thread_notes, &task);
}

DW_INLINE struct thread_note *add_note(__u64 task)
{
	bpf_map_update_elem(&thread_notes, &task, &blank_note, BPF_NOEXIST);

	struct thread_note *note = find_note(task);

	if (!note)
		dw_skipped();
	return note;
}

DW_HOOK("tp_btf/sched_process_free") int on_thread_free(__u64 *ctx)
{
	__u64 task = dw_address((void *)ctx[0]);

	bpf_map_delete_elem(&thread_notes, &task);
	return 0;
}

/* Names one stay of one thread off the CPU, so that a note about any other is never believed. */
DW_INLINE __u64 absence_of(struct task_struct *t)
{
	return t->start_time + t->nvcsw + t->nivcsw;
}

/* The same for a thread of which there is only the address. */
DW_INLINE __u64 absence_at(struct task_struct *t)
{
	return BPF_CORE_READ(t, start_time) + BPF_CORE_READ(t, nvcsw) + BPF_CORE_READ(t, nivcsw);
}

DW_INLINE bool is_on_cpu(struct task_struct *t)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): within libbpf's macro */
	return BPF_CORE_READ_BITFIELD(t, on_cpu); /* its width differs between kernels */
}

/* At sched_switch. A preempted thread can carry a sleeping state, and so can one whose sleep a
 * signal has cancelled. */
DW_INLINE bool stays_runnable(__u64 *ctx)
{
	return (bool)ctx[0] || !(__u32)ctx[3] || !((struct task_struct *)ctx[1])->__state;
}

/* The thread that a struct pid stands for, or 0. */
DW_INLINE __u64 thread_of_pid(__u64 pid)
{
	__u64 link = (__u64)BPF_CORE_READ((struct pid *)pid, tasks[0].first);

	return link ? link - bpf_core_field_offset(struct task_struct, pid_links) : 0;
}

/* The thread that has this number in a struct pid_namespace, or 0. */
DW_ROUTINE long thread_by_number(__u64 pidns, __u64 number)
{
	__u64 entry = (__u64)BPF_CORE_READ((struct pid_namespace *)pidns, idr.idr_rt.xa_head);

	for (__u64 i = 0; i < PID_TREE_LEVELS && (entry & 3) == PID_TREE_NODE; i++) {
		struct xa_node *node = (struct xa_node *)(entry - PID_TREE_NODE);
		__u64 shift = BPF_CORE_READ(node, shift), slot = number >> shift;

		if (slot >= PID_TREE_SLOTS)
			return 0;
		number -= slot << shift;
		entry = dw_read64((__u64)node + bpf_core_field_offset(struct xa_node, slots) +
				  slot * sizeof(void *));
	}
	return number ? 0 : (long)thread_of_pid(entry);
}

/* The thread that a firing is about. */
DW_INLINE __u64 thread_of(struct dw_fire *fire)
{
	return fire->subject ? fire->subject : fire->actor;
}

DW_ROUTINE long subject_priority(struct dw_fire *fire)
{
	struct task_struct *t = fire ? (struct task_struct *)fire->subject : NULL;

	return t ? BPF_CORE_READ(t, prio) : -1;
}

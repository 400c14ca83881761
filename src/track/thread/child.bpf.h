/* child.bpf.h - which child a thread waits for, in wait4(2), waitid(2) or vfork(2). */
#pragma once

#include "kernel/thread_stack.bpf.h"
#include "track/thread/task.bpf.h"

#define NO_CHILD_WAIT 0
#define ANY_CHILD 1

struct child_wait_search {
	__u64 node, head, task;
};

DW_INLINE __u64 child_waiter_at(__u64 node)
{
	return dw_read64(node - OFFSET(struct wait_queue_entry, entry) +
			 OFFSET(struct wait_queue_entry, private));
}

DW_CALLBACK long child_wait_step(__u32 i, struct child_wait_search *s)
{
	s->node = next_of(s->node);
	return !s->node || s->node == s->head || child_waiter_at(s->node) == s->task;
}

/* The struct wait_opts of a thread in wait4(2) or waitid(2), or 0. */
DW_INLINE __u64 find_child_wait(__u64 task)
{
	__u64 head = (__u64)&BPF_CORE_READ((struct task_struct *)task, signal)->wait_chldexit.head;
	struct child_wait_search s = { head, head, task };

	bpf_loop(BPF_CORE_READ((struct task_struct *)task, signal, nr_threads), child_wait_step, &s,
		 0);
	if (s.node == head || child_waiter_at(s.node) != task)
		return 0;
	return s.node - OFFSET(struct wait_queue_entry, entry) -
	       OFFSET(struct wait_opts, child_wait);
}

/* The child's task, ANY_CHILD or NO_CHILD_WAIT. vfork(2) waits for the youngest child. A wait for
 * any child names one only if nobody else could end it: no other child, and no tracee. */
DW_ROUTINE long awaited_child(__u64 task)
{
	struct wait_opts *wait = (struct wait_opts *)find_child_wait(task);
	__u64 children = task + OFFSET(struct task_struct, children), last = previous_of(children);
	__u64 tracees = task + OFFSET(struct task_struct, ptraced), child = 0;
	__u64 youngest = last == children ? 0 : last - OFFSET(struct task_struct, sibling);

	if (!wait) {
		void *done = BPF_CORE_READ((struct task_struct *)youngest, vfork_done);

		return is_on_stack((__u64)done, task) ? (long)youngest : NO_CHILD_WAIT;
	}
	if (BPF_CORE_READ(wait, wo_type) == PIDTYPE_PID)
		child = thread_of_pid((__u64)BPF_CORE_READ(wait, wo_pid));
	else if (is_single_threaded(task) && next_of(children) == last &&
		 (next_of(tracees) == tracees ||
		  (next_of(tracees) == youngest + OFFSET(struct task_struct, ptrace_entry) &&
		   previous_of(tracees) == next_of(tracees))))
		child = youngest;
	return child ? (long)child : ANY_CHILD;
}

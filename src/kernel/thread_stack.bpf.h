/* thread_stack.bpf.h - the kernel stack of a sleeping thread, and the lists that lead into it.
 *
 * A thread that waits has left a record on its stack, linked to what it waits for. A stack holds
 * stale words too, so believe a record only if its links lead back to it. */
#pragma once

#include "bpf/registers.h"

#define STACK_WORDS 256 /* from the top: the deepest record is that of poll(2) */
#define RTMUTEX_FRAMES 3

#define OFFSET(type, member) bpf_core_field_offset(type, member)
#define NAME_STARTS(name, start) !bpf_strncmp(name, sizeof(start) - 1, start)

DW_INLINE __u64 next_of(__u64 node)
{
	return dw_read64(node + OFFSET(struct list_head, next));
}

DW_INLINE __u64 previous_of(__u64 node)
{
	return dw_read64(node + OFFSET(struct list_head, prev));
}

DW_INLINE bool is_linked(__u64 node)
{
	return previous_of(next_of(node)) == node;
}

/* The bytes below the saved registers. That is the same in every stack, and depends on the page
 * size and on the kernel's configuration. */
DW_INLINE __u64 stack_size(void)
{
	struct task_struct *self = bpf_get_current_task_btf();

	return dw_address((void *)bpf_task_pt_regs(self)) - dw_address(self->stack);
}

DW_INLINE bool is_on_stack(__u64 address, __u64 task)
{
	__u64 stack = (__u64)BPF_CORE_READ((struct task_struct *)task, stack);

	return stack && address - stack < stack_size();
}

/* A read past a stack's end faults, and costs more than all those before it. */
DW_INLINE __u64 stack_end_of(__u64 task)
{
	__u64 stack = (__u64)BPF_CORE_READ((struct task_struct *)task, stack);

	return stack ? stack + stack_size() : 0;
}

DW_ROUTINE long is_rtmutex_code(__u64 address)
{
	char name[16] = "";

	bpf_snprintf(name, sizeof(name), "%ps", &address, sizeof(address));
	return NAME_STARTS(name, "__rt_mutex_") || NAME_STARTS(name, "rt_mutex_");
}

/* An address in the function that waits, for a thread that is off its CPU. The kernel leaves its
 * scheduling and locking functions out of another thread's stack, but for a few of the rtmutex's.
 */
DW_INLINE __u64 wait_site(struct task_struct *task)
{
	__u64 sites[RTMUTEX_FRAMES + 1] = {};

	if (!PREEMPT_RT && !task->pi_blocked_on) {
		bpf_get_task_stack(task, sites, sizeof(*sites), 0);
		return sites[0];
	}
	bpf_get_task_stack(task, sites, sizeof(sites), 0);
	for (int i = 0; i < RTMUTEX_FRAMES; i++)
		if (!is_rtmutex_code(sites[i]))
			return sites[i];
	return sites[RTMUTEX_FRAMES];
}

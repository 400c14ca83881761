/* group_exit.bpf.h - for a hook on sched_process_exit: whether the whole process ends, and how. */
#pragma once

#include "hook/task_storage.bpf.h"

#define SIGNAL_GROUP_EXIT 0x4

/* In the leader of a process with several threads: whether its end has been reported. */
DW_TASK_STORAGE(claimed_exits, __u64);

/* True once for each process, although several of its threads can find that none is left. */
DW_ROUTINE long claim_group_exit(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (task->signal->live.counter)
		return false;

	__u64 *is_claimed =
		dw_task_storage(&claimed_exits, task->group_leader, task->signal->nr_threads > 1);

	return !is_claimed || !__sync_val_compare_and_swap(is_claimed, 0, 1);
}

/* The status that wait(2) will give. The running task must be the last of its process. */
DW_INLINE int group_exit_status(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code
						       : task->exit_code;
}

/* ending.bpf.h - for a hook on sched_process_exit: whether the whole process ends, and how. */
#pragma once

#include "bpf/provider.h"

#include <asm/errno.h>

#define SIGNAL_GROUP_EXIT 0x4

/* The processes whose end has been seen. The C half sizes it if claim_end() is to run. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct dw_image));
	__uint(value_size, 1);
} ended SEC(".maps");

/* True once for each process, although several of its threads can find that none is left. */
DW_ROUTINE long claim_end(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_image image = {};
	char nothing = 0;

	if (task->signal->live.counter)
		return false;
	dw_image_of(&image, (struct task_struct *)dw_current());
	return dw_insert(&ended, &image, &nothing) != -EEXIST;
}

/* As wait(2) will give it. The running task must be the last of its process. */
DW_INLINE int ending_status(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code
						       : task->exit_code;
}

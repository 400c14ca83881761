/* current.bpf.h - what several providers ask of the running task. */
#pragma once

#include "bpf/provider.h"

#define SECCOMP_MODE_DEAD 3

/* The registers that the running task had in user space. */
DW_INLINE struct pt_regs *current_regs(void)
{
	return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

/* `task` must be a pointer that the kernel gave. The mode is 0 on a kernel without seccomp. */
DW_INLINE int seccomp_mode_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->seccomp.mode) ? task->seccomp.mode : 0;
}

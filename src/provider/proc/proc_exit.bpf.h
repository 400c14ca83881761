/* proc_exit.bpf.h - what proc:::exit says of the place of a process among others. That tells
 * whether anyone was waiting to see how it would end. The running task is the one that exits. */
#pragma once

#include "provider/proc/proc_kernel.bpf.h"

#define ignores(task, signal)                                                                      \
	(BPF_CORE_READ(task, sighand, action[(signal)-1].sa.sa_handler) == (void *)DW_SIG_IGN)

DW_INLINE struct pid *process_group(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID]);
}

/* A shell with job control gives each job a process group. It ignores SIGTTOU, which it has to in
 * order to take the terminal back. */
DW_INLINE bool is_shell_job(struct task_struct *task, struct task_struct *parent)
{
	return process_group(task) != process_group(parent) && ignores(parent, SIGTTOU);
}

/* A shell without job control starts a background command with the keyboard's signals ignored. */
DW_INLINE bool is_deaf(struct task_struct *task)
{
	return ignores(task, SIGINT) && ignores(task, SIGQUIT);
}

/* Borrows the firing for the test, since a second one would not fit on the stack of Linux 6.1. */
DW_INLINE bool passes_filters(struct dw_fire *fire, __u64 party)
{
	__u64 actor = fire->actor;

	fire->actor = party;

	bool passes = dw_wanted(fire);

	fire->actor = actor;
	return passes;
}

DW_ROUTINE long exit_number(struct dw_fire *fire, __u64 which)
{
	struct task_struct *leader =
		BPF_CORE_READ((struct task_struct *)dw_current(), group_leader);
	__u64 parent = dw_parent((__u64)leader);

	switch (which) {
	case PROC_EXIT_AGE:
		return (long)(bpf_ktime_get_ns() - BPF_CORE_READ(leader, start_time));
	case PROC_EXIT_LEADS_SESSION:
		return BPF_CORE_READ(leader, signal, leader) != 0;
	case PROC_EXIT_IS_SHELL_JOB:
		return is_shell_job(leader, (struct task_struct *)parent);
	case PROC_EXIT_IN_BACKGROUND:
		return is_deaf(leader) && !is_deaf((struct task_struct *)parent);
	case PROC_EXIT_HAS_EXECED:
		return !(BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC);
	case PROC_EXIT_PARENT_HAS_ENDED: /* as an init has that takes its namespace along */
		return parent && !BPF_CORE_READ((struct task_struct *)parent, signal, live.counter);
	default:
		return fire && parent && passes_filters(fire, parent);
	}
}

/* proc_origin.bpf.h - who sent a signal, and why. All of this runs as the signal is generated. */
#pragma once

#include "bpf/interrupt.h"
#include "hook/cgroup_path.bpf.h"
#include "hook/oom.bpf.h"
#include "provider/proc/proc_fault.bpf.h"
#include "provider/proc/proc_kernel.bpf.h"

#define SEND_SIG_NOINFO 0 /* the kernel sends it for the running task */
#define SEND_SIG_PRIV 1	  /* it sends it on its own account */
#define SI_KERNEL 0x80
#define SI_TIMER (-2)
#define SYS_SECCOMP 1
#define NS_PER_SEC 1000000000ULL

/* How every siginfo starts. */
struct signal_info {
	int number, error, code;
	__u64 address;
	int call; /* for SIGSYS */
};

DW_INLINE bool is_being_killed(struct task_struct *task, __u64 target)
{
	return BPF_CORE_READ(task, signal) == BPF_CORE_READ(task_at(target), signal) ||
	       BPF_CORE_READ(task, signal, oom_mm);
}

DW_ROUTINE long find_oom_cause(struct proc_origin *o, __u64 target)
{
	struct oom_control *oc = (struct oom_control *)dw_oom_control();

	if (!o || !oc || !is_being_killed(BPF_CORE_READ(oc, chosen), target))
		return 0;

	__u32 constraint = BPF_CORE_READ(oc, constraint);

	if (constraint == CONSTRAINT_MEMCG) {
		SET_WORD(o->cause, "oom-cgroup");
		o->cgroup = dw_oom_cgroup(oc);
	} else if (constraint) {
		SET_WORD(o->cause, "oom-node");
	} else {
		SET_WORD(o->cause, "oom-machine");
	}
	return 0;
}

/* Sets the cause if the target is over a CPU limit. The kernel tests those while the target itself
 * is running. */
DW_INLINE bool find_time_limit(struct proc_origin *o, __u64 target, bool hard)
{
	struct task_struct *task = task_at(target);
	struct signal_struct *s = BPF_CORE_READ(task, signal);
	__u64 used = BPF_CORE_READ(s, cputimer.cputime_atomic.utime.counter) +
		     BPF_CORE_READ(s, cputimer.cputime_atomic.stime.counter);
	__u64 cpu = hard ? BPF_CORE_READ(s, rlim[RLIMIT_CPU].rlim_max)
			 : BPF_CORE_READ(s, rlim[RLIMIT_CPU].rlim_cur);
	__u64 real_time = hard ? BPF_CORE_READ(s, rlim[RLIMIT_RTTIME].rlim_max)
			       : BPF_CORE_READ(s, rlim[RLIMIT_RTTIME].rlim_cur);

	if (target != dw_current())
		return false;
	if (used / NS_PER_SEC >= cpu) {
		SET_WORD(o->cause, "cpu-limit");
		o->amount = cpu;
	} else if (real_time != NO_LIMIT && BPF_CORE_READ(task, rt.timeout)) {
		SET_WORD(o->cause, "rttime-limit");
		o->amount = real_time;
	} else {
		return false;
	}
	return true;
}

/* Sets the cause of a signal that the running task sends by exiting. Returns false if it is none of
 * these. */
DW_INLINE bool find_exit_cause(struct proc_origin *o, __u64 signal, __u64 info, __u64 target)
{
	struct task_struct *self = (struct task_struct *)dw_current();
	struct task_struct *task = task_at(target);
	bool is_forced = signal == SIGKILL && info == SEND_SIG_PRIV;
	/* PR_SET_PDEATHSIG goes by the thread that forked, whose process may have others. */
	bool was_asked_for =
		info == SEND_SIG_NOINFO && (__u64)BPF_CORE_READ(task, pdeath_signal) == signal;
	bool lives_on = BPF_CORE_READ(self, signal, live.counter) &&
			!(BPF_CORE_READ(self, signal, flags) & SIGNAL_GROUP_EXIT);

	if (was_asked_for && lives_on)
		SET_WORD(o->cause, "parent-thread");
	else if (was_asked_for)
		SET_WORD(o->cause, "parent-exit");
	else if (signal == SIGHUP)
		SET_WORD(o->cause, "session-end");
	else if (is_forced && BPF_CORE_READ(task, ptrace) && BPF_CORE_READ(task, parent) == self)
		SET_WORD(o->cause, "tracer-exit");
	else if (is_forced && innermost_number(BPF_CORE_READ(self, group_leader, thread_pid)) == 1)
		SET_WORD(o->cause, "namespace-end");
	else
		return false;
	return true;
}

/* Sets the cause of a signal that the kernel sends on its own account, in any task. */
DW_ROUTINE long find_kernel_cause(struct proc_origin *o, __u64 signal, __u64 target)
{
	if (!o)
		return 0;
	SET_WORD(o->cause, "kernel");
	switch (signal) {
	case SIGKILL:
		if (!dw_interrupt())
			find_oom_cause(o, target);
		if (o->cause[0] == 'k') /* still "kernel" */
			find_time_limit(o, target, true);
		break;
	case SIGXCPU:
		find_time_limit(o, target, false);
		break;
	case SIGALRM:
	case SIGVTALRM:
	case SIGPROF:
		SET_WORD(o->cause, "timer");
		break;
	case SIGHUP:
		SET_WORD(o->cause, "hangup");
		break;
	case SIGINT:
	case SIGQUIT:
	case SIGTSTP:
		SET_WORD(o->cause, "terminal");
		break;
	}
	return 0;
}

DW_INLINE __u64 current_arg(__u64 call, __u64 n)
{
	return dw_register_arg(dw_address(current_regs()), n, call & DW_CALL_COMPAT);
}

/* The cgroup whose cgroup.kill the running call writes to, or 0. */
DW_ROUTINE long find_killed_cgroup(__u64 call)
{
	__u64 n = dw_call_of(call)->fd;
	int fd = n ? (int)current_arg(call, n - 1) : -1;
	struct file *file = dw_own_file(fd);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (BPF_CORE_READ(inode, i_sb, s_magic) != CGROUP2_SUPER_MAGIC ||
	    !IS_TEXT(BPF_CORE_READ(file, f_path.dentry, d_name.name), "cgroup.kill"))
		return 0;
	return (long)kernfs_parent((__u64)BPF_CORE_READ(inode, i_private));
}

/* Sets the cause of a signal that the kernel sends in the course of one of the running task's
 * calls. */
DW_INLINE void find_call_cause(struct proc_origin *o, __u64 signal, __u64 call)
{
	if (signal == SIGKILL)
		o->cgroup = find_killed_cgroup(call);
	if (o->cgroup) {
		SET_WORD(o->cause, "cgroup-kill");
	} else if (signal == SIGPIPE) {
		SET_WORD(o->cause, "broken-pipe");
	} else if (signal == SIGXFSZ) {
		SET_WORD(o->cause, "file-limit");
		o->amount =
			BPF_CORE_READ(task_at(dw_current()), signal, rlim[RLIMIT_FSIZE].rlim_cur);
	} else {
		SET_WORD(o->cause, "side-effect");
	}
}

/* The running task's call, plus 1; or 0. */
DW_ROUTINE long current_call(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	int number = dw_call_number(regs);

	if (number < 0 || task->flags & (PF_KTHREAD | PF_EXITING))
		return 0;
	return (long)dw_call_identify(task, regs, number) + 1;
}

/* Fills in the origin, and returns the sender as a party. */
DW_ROUTINE long find_origin(struct proc_origin *o, __u64 signal, __u64 info, __u64 target)
{
	struct signal_info given = { .code = info == SEND_SIG_PRIV ? SI_KERNEL : 0 };
	__u64 sender = dw_actor();

	if (!o)
		return 0;
	__builtin_memset(o, 0, sizeof(*o));
	if (info > SEND_SIG_PRIV)
		bpf_probe_read_kernel(&given, sizeof(given), (void *)info);
	o->code = given.code;
	if (sender && bpf_get_current_task_btf()->flags & PF_EXITING && info <= SEND_SIG_PRIV &&
	    find_exit_cause(o, signal, info, target))
		return (long)sender;
	if (given.code == SI_TIMER) {
		SET_WORD(o->cause, "timer");
		return 0;
	}
	if (!sender || info == SEND_SIG_PRIV) {
		find_kernel_cause(o, signal, target);
		return 0;
	}
	o->call = current_call();
	o->is_from_tracer =
		BPF_CORE_READ(task_at(target), ptrace) &&
		BPF_CORE_READ(task_at(target), parent, tgid) == bpf_get_current_task_btf()->tgid;
	if (signal == SIGSYS && given.code == SYS_SECCOMP &&
	    given.call == dw_call_number(current_regs())) {
		SET_WORD(o->cause, "seccomp");
	} else if (o->call && dw_call_in(o->call - 1, CALL_SIGNALS) && given.code != SI_KERNEL) {
		SET_WORD(o->cause, "call");
	} else if (info == SEND_SIG_NOINFO) {
		find_call_cause(o, signal, o->call ? o->call - 1 : dw_calls.unknown);
	} else if (BIT_OF(signal) & FAULT_SIGNALS && given.code > 0 && target == sender) {
		SET_WORD(o->cause, "fault");
		o->amount = given.code == SI_KERNEL ? 0 : given.address;
		find_fault_place(o->amount, given.code != SI_KERNEL &&
						    (signal == SIGSEGV || signal == SIGBUS));
	} else if (signal == SIGCHLD) {
		SET_WORD(o->cause, "child");
	} else {
		SET_WORD(o->cause, "side-effect");
	}
	return (long)sender;
}

/* The members of the origin, for D. */
DW_ROUTINE long origin_number(struct dw_fire *fire, __u64 offset)
{
	return fire ? (long)dw_read64((__u64)signal_payload(fire)->origin + offset) : 0;
}

DW_ROUTINE long origin_text(struct dw_fire *fire, struct dw_str *out, __u64 offset)
{
	return fire ? dw_append(out, 0, (__u64)signal_payload(fire)->origin + offset, 0) : -1;
}

DW_ROUTINE long origin_call(struct dw_fire *fire, struct dw_str *out)
{
	__u64 call = origin_number(fire, offsetof(struct proc_origin, call));

	return call ? dw_add(out, 0, dw_call_of(call - 1)->name) : dw_add(out, 0, "");
}

DW_ROUTINE long origin_cgroup(struct dw_fire *fire, struct dw_str *out)
{
	if (!out)
		return -1;
	return cgroup_path(out, origin_number(fire, offsetof(struct proc_origin, cgroup)));
}

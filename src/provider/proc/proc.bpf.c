/* The proc probes: a process's birth, its execs and its end. Signals are in proc_signal.bpf.h. */
#include "hook/snapshot/snapshot.bpf.h"
#include "provider/proc/proc_disposition.bpf.h"
#include "provider/proc/proc_exit.bpf.h"
#include "provider/proc/proc_signal.bpf.h"

#define CLD_EXITED 1
#define CLD_KILLED 2
#define CLD_DUMPED 3
#define SIGNALFD_RECORD 128 /* starts with the signal's number */
#define MOST_CLEARED 4	    /* by one read. The clauses are verified once for each. */

/* What the end of an exec needs to know of its start. */
struct exec_start {
	struct dw_who_node caller;
	__u64 entry_is_deferred;
	char old_name[DW_NAME_MAX];
};

DW_TASK_STORAGE(exec_starts, struct exec_start);

DW_INLINE struct exec_start *exec_start(bool create)
{
	return dw_task_storage(&exec_starts, bpf_get_current_task_btf(), create);
}

/* The path is in the call's arguments until the exec has succeeded, and then in the kernel. */
DW_ROUTINE long exec_path(struct dw_fire *fire, struct dw_str *out)
{
	if (fire && !call_payload(fire)->regs)
		return dw_append(out, 0, (__u64)exec_payload(fire)->filename, 0);
	dw_call_path(fire, out, 0);
	return 0;
}

DW_ROUTINE long subject_number(struct dw_fire *fire, __u64 member)
{
	return fire ? dw_member(fire->subject, member) : 0;
}

DW_ROUTINE long subject_name(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? dw_execname(out, fire->subject) : -1;
}

DW_HOOK("tp_btf/sched_process_fork") int on_fork(__u64 *ctx)
{
	struct task_struct *child = (struct task_struct *)ctx[1];
	struct dw_fire fire = { .actor = dw_current(), .subject = dw_address(child) };

	if (child->pid != child->tgid)
		return 0;
	dw_remember_args(); /* which are the child's too */
	create_payload(&fire)->child = fire.subject;
	create_payload(&fire)->parent = fire.actor;
	fire_probe(ctx, &fire, PROC_CREATE);
	return 0;
}

/* A path in a page that was never touched can be read only after the kernel has read it. That is
 * common here: a new child has none of its program's pages mapped. */
DW_ROUTINE long defer_entry(struct dw_fire *fire)
{
	struct dw_str *scratch = dw_scratch();

	if (!scratch)
		return 1;

	long result = dw_call_path(fire, scratch, 0);
	struct exec_start *start = result < 0 ? exec_start(true) : NULL;

	dw_release(scratch);
	if (start) {
		dw_remember_args();
		dw_save_with_parent(&start->caller, dw_current(), 0);
		start->entry_is_deferred = true;
	}
	return result < 0;
}

/* The caller of an exec whose entry probe was deferred, or 0. */
DW_ROUTINE long take_deferred_entry(void)
{
	struct exec_start *start = exec_start(false);

	if (!start || !start->entry_is_deferred)
		return 0;
	start->entry_is_deferred = false;
	start->caller.parent = dw_member(dw_current(), DW_MEMBER_PARENT);
	return (long)dw_saved(&start->caller.who);
}

DW_HOOK("tp_btf/sys_enter") int on_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, (int)ctx[1]);

	if (!dw_call_in(call, CALL_EXECS))
		return 0;

	struct dw_fire fire = {};

	dw_call_entered(&fire, task, regs, call);
	if (!defer_entry(&fire))
		fire_probe(ctx, &fire, PROC_EXEC);
	return 0;
}

/* The `n`th signal that the running task's call has taken, from 0; or 0. */
DW_ROUTINE long cleared_signal(__u64 call, __u64 result, __u64 n)
{
	enum call_decoder decoder = dw_call_decoder(call);
	__u32 signal = 0;

	if (decoder == DECODE_SIGTIMEDWAIT)
		return n ? 0 : (long)result;
	if (decoder != DECODE_READ || result % SIGNALFD_RECORD || n >= result / SIGNALFD_RECORD)
		return 0;

	struct file *file = dw_own_file(current_arg(call, 0));

	if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC &&
	    IS_TEXT(BPF_CORE_READ(file, f_path.dentry, d_name.name), "[signalfd]") &&
	    bpf_probe_read_user(&signal, sizeof(signal),
				(void *)(current_arg(call, 1) + n * SIGNALFD_RECORD)))
		dw_skipped();
	return signal;
}

DW_INLINE void fire_clearings(void *ctx, __u64 call, __u64 result)
{
#pragma nounroll
	for (__u64 n = 0; n < MOST_CLEARED; n++) {
		long signal = cleared_signal(call, result, n);
		struct dw_fire fire = {};

		if (!signal)
			return;
		if (describe_clearing(&fire, signal))
			fire_probe(ctx, &fire, PROC_SIGNAL_CLEAR);
	}
	dw_lose_many(DW_LOSS_FIRING, result / SIGNALFD_RECORD - MOST_CLEARED);
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs));
	int result = (int)ctx[1];

	if (dw_enabled(PROC_SIGNAL_CLEAR) && result > 0) {
		fire_clearings(ctx, call, result);
	} else if (result < 0 && dw_call_in(call, CALL_EXECS)) {
		struct dw_fire fire = {};

		dw_call_entered(&fire, task, regs, call);
		if (dw_enabled(PROC_EXEC) && take_deferred_entry())
			fire_probe(ctx, &fire, PROC_EXEC);
		exec_payload(&fire)->error = fire.error = -result;
		if (!dw_is_restart(result))
			fire_probe(ctx, &fire, PROC_EXEC_FAILURE);
	}
	return 0;
}

/* Reads the task's name padded with zeroes, so that names compare as words. bpf_get_current_comm()
 * does not pad on every kernel. */
DW_INLINE void read_name(void *name)
{
	__builtin_memset(name, 0, DW_NAME_MAX);
	bpf_core_read_str(name, DW_NAME_MAX, &((struct task_struct *)dw_current())->comm);
}

/* Exec always renames the task. This tracepoint fires while it still has its old name. */
DW_HOOK("tp_btf/task_rename") int on_rename(__u64 *ctx)
{
	struct exec_start *start =
		dw_address((void *)ctx[0]) == dw_current() ? exec_start(true) : NULL;

	if (start)
		read_name(start->old_name);
	return 0;
}

/* If the exec has changed the name: the parent, under the name that the process had. Else 0. */
DW_ROUTINE long renaming_caller(void)
{
	struct exec_start *start = exec_start(false);
	__u64 parent = dw_member(dw_current(), DW_MEMBER_PARENT), name[2];

	read_name(name);
	if (!start ||
	    (name[0] == ((__u64 *)start->old_name)[0] && name[1] == ((__u64 *)start->old_name)[1]))
		return 0;
	dw_save_with_parent(&start->caller, parent, dw_member(parent, DW_MEMBER_PARENT));
	__builtin_memcpy(start->caller.who.name, start->old_name, DW_NAME_MAX);
	return (long)dw_saved(&start->caller.who);
}

DW_HOOK("tp_btf/sched_process_exec") int on_exec(__u64 *ctx)
{
	struct dw_fire fire = {};

	exec_payload(&fire)->filename = dw_pointer(((struct linux_binprm *)ctx[2])->filename);
	if (dw_enabled(PROC_EXEC) && (fire.actor = take_deferred_entry()))
		fire_probe(ctx, &fire, PROC_EXEC);
	fire.actor = dw_current();
	fire_probe(ctx, &fire, PROC_EXEC_SUCCESS);
	fire.subject = dw_current();
	if (dw_enabled(PROC_EXEC_RENAME) && (fire.actor = renaming_caller()))
		fire_probe(ctx, &fire, PROC_EXEC_RENAME);
	return 0;
}

/* The running task is the last of its process. */
DW_INLINE void process_ended(void *ctx)
{
	__u32 status = group_exit_status();
	struct dw_fire fire = {};

	if (dw_enabled(PROC_SIGNAL_OUTCOME) && status & PROC_SIGNAL_MASK &&
	    describe_death(&fire, status))
		fire_probe(ctx, &fire, PROC_SIGNAL_OUTCOME);
	if (follows_crashes())
		post_crash_end(status);
	if (followed_signals())
		forget_spare_signals();
	fire = (struct dw_fire){ .actor = dw_current() };
	exit_payload(&fire)->code = status & PROC_DUMPED	? CLD_DUMPED
				    : status & PROC_SIGNAL_MASK ? CLD_KILLED
								: CLD_EXITED;
	exit_payload(&fire)->status = status;
	fire_probe(ctx, &fire, PROC_EXIT);
}

DW_HOOK("tp_btf/sched_process_exit") int on_exit(__u64 *ctx)
{
	if (!(__u8)ctx[1])
		return 0;
	dw_remember_args();
	process_ended(ctx);
	return 0;
}

/* For kernels whose tracepoint does not say which thread is the last. */
DW_HOOK("tp_btf/sched_process_exit") int on_thread_exit(__u64 *ctx)
{
	if (claim_group_exit())
		process_ended(ctx);
	return 0;
}

/* On those kernels the memory, and so the command line, is gone by the time of the tracepoint. */
DW_HOOK("fentry/do_exit") int before_exit(__u64 *ctx)
{
	dw_remember_args();
	return 0;
}

DW_PROVIDER(DW_KEEP(dw_call_failure) DW_KEEP(exec_path) DW_KEEP(exit_number) DW_KEEP(fault_number)
		    DW_KEEP(fault_text) DW_KEEP(origin_call) DW_KEEP(origin_cgroup)
			    DW_KEEP(origin_number) DW_KEEP(origin_text) DW_KEEP(subject_name)
				    DW_KEEP(subject_number) DW_KEEP(signal_disposition)
					    DW_KEEP(signal_inheritance));

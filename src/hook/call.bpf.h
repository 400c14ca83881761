/* call.bpf.h - for providers that hook system calls: which call it is, its arguments and paths.
 *
 * A hook describes the call in its struct dw_fire with dw_call_entered() or dw_call_returned(). The
 * routines read the rest only when a clause asks for it. The C half calls calls_configure(). */
#pragma once

#include "bpf/provider.h"
#include "bpf/registers.h"
#include "hook/call_table.h"
#include "hook/task_storage.bpf.h"

#include <asm/errno.h>

#define DW_MAX_ERRNO 4095
#define DW_ERESTARTSYS 512
#define DW_ERESTARTNOINTR 513
#define DW_ERESTART_RESTARTBLOCK 516
#define DW_SA_RESTART 0x10000000
#define DW_SIG_IGN 1
#define DW_SUN_PATH 108
#define DW_MOST_TASK_WORKS 4
#define DW_PATH_PIECES 32 /* of DW_STR_CHARS each, in which the end of a path is looked for */
#define DW_UNREADABLE "(unreadable path)"
#define DW_BAD_ADDRESS (~0ULL) /* that no process can read */

DW_SETTINGS(struct dw_calls, dw_calls);

/* What a later hook needs to know of a thread's call, and can no longer read from the kernel. */
struct dw_call_state {
	__u32 is_exec_at;     /* its exec is by execveat(2) */
	__s16 number, result; /* on arm64, of the call that a handler is about to interrupt */
	__u64 pc;
	__u64 has_released_file; /* by the call that a handler is about to interrupt */
	struct {
		__u64 call, file[2];
		int fd[2];
	} entry; /* see dw_call_save_files() */
};

DW_TASK_STORAGE(dw_call_states, struct dw_call_state);

DW_INLINE const volatile struct dw_call *dw_call_of(__u64 call)
{
	return &dw_calls.call[dw_at_most(call & DW_CALL_ID, DW_MAX_CALLS - 1)];
}

DW_INLINE bool dw_call_in(__u64 call, __u64 classes)
{
	return dw_call_of(call)->classes & classes;
}

DW_INLINE enum call_decoder dw_call_decoder(__u64 call)
{
	return dw_call_of(call)->decoder;
}

/* The id of the running task's call in the table, with the DW_CALL_ bits that apply. */
DW_INLINE __u64 dw_call_identify(struct task_struct *task, struct pt_regs *regs, int number)
{
	__u64 index = (__u32)number;

	dw_opaque(index);
	if (dw_rarely(index >= DW_CALL_NUMBERS))
		return dw_calls.unknown;
	if (!dw_rarely(dw_is_compat(task)))
		return dw_calls.id[0][index];
	if (dw_calls.id[1][index] != dw_calls.socketcall)
		return dw_calls.id[1][index] | DW_CALL_COMPAT;

	__u64 which = dw_register_arg(dw_address(regs), 0, true);

	if (which >= DW_SOCKETCALLS)
		which = 0;
	return dw_calls.by_socketcall[dw_at_most(which, DW_SOCKETCALLS - 1)] | DW_CALL_COMPAT |
	       DW_CALL_INDIRECT;
}

/* The same at sys_exit, where sigreturn has lost its number and exec may have another. */
DW_INLINE __u64 dw_call_identify_return(struct task_struct *task, struct pt_regs *regs, long result)
{
	int number = dw_call_number(regs);

	if (dw_rarely(number == -1) && result != -ENOSYS)
		return dw_calls.sigreturn;

	__u64 call =
		dw_arm64_has_execed(regs) ? dw_calls.execve : dw_call_identify(task, regs, number);

	if (dw_rarely((call & DW_CALL_ID) == dw_calls.execve) && !result) {
		struct dw_call_state *state = dw_task_storage(&dw_call_states, task, false);

		if (state && state->is_exec_at)
			return dw_calls.execveat;
	}
	return call;
}

/* Exec renames the task just before it rewrites the registers, so this is the last chance to tell
 * execveat(2) from execve(2). */
DW_HOOK("tp_btf/task_rename") int dw_on_exec_rename(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs)) & DW_CALL_ID;
	__u32 is_at = call == dw_calls.execveat;
	struct dw_call_state *state = dw_task_storage(&dw_call_states, task, is_at);

	if (state)
		state->is_exec_at = is_at;
	return 0;
}

DW_INLINE void dw_call_entered(struct dw_fire *fire, struct task_struct *task, struct pt_regs *regs,
			       __u64 call)
{
	fire->actor = dw_address(task);
	call_payload(fire)->call = call;
	call_payload(fire)->regs = dw_address(regs);
}

/* Describes the running task's call. Returns 0 if it is in none. */
DW_ROUTINE long dw_call_in_progress(struct dw_fire *fire)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	int number = task->flags & (PF_KTHREAD | PF_IO_WORKER) ? -1 : dw_call_number(regs);

	if (!fire)
		return 0;
	dw_call_entered(fire, task, regs, dw_call_identify(task, regs, number));
	return number >= 0;
}

/* A quick test that works for any ABI: if it is false, the call has succeeded. */
DW_INLINE bool dw_call_may_have_failed(long result)
{
	return (__u32)result >= (__u32)-DW_MAX_ERRNO;
}

DW_INLINE bool dw_is_restart(long result)
{
	return result <= -DW_ERESTARTSYS && result >= -DW_ERESTART_RESTARTBLOCK && result != -515;
}

/* Whether a signal that has a handler is about to be delivered to the running task. */
DW_ROUTINE long dw_handler_is_pending(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 pending = (task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0]) &
			~task->blocked.sig[0];
	__u64 action =
		dw_address(task->sighand) + bpf_core_field_offset(struct sighand_struct, action);

	for (int i = 0; i < 64 && pending; i++, pending >>= 1) {
		struct k_sigaction *a =
			(void *)(action + i * bpf_core_type_size(struct k_sigaction));

		if ((pending & 1) && (__u64)BPF_CORE_READ(a, sa.sa_handler) > DW_SIG_IGN)
			return 1;
	}
	return 0;
}

/* Whether the running task's call has dropped the last reference to an open file. The kernel then
 * queues the file with the task, to close it after the tracepoint at the return. A call that only
 * uses a descriptor holds the last reference only if another thread has closed the descriptor. */
DW_ROUTINE long dw_call_has_released_file(void)
{
	__u64 work = dw_address(bpf_get_current_task_btf()->task_works);
	__u64 offset = bpf_core_field_exists(struct file, f_task_work)
			       ? bpf_core_field_offset(struct file, f_task_work)
			       : bpf_core_field_offset(struct file, f_rcuhead);

	for (int i = 0; i < DW_MOST_TASK_WORKS && work; i++) {
		struct file *file = (struct file *)(work - offset);
		struct inode *inode = BPF_CORE_READ(file, f_inode);
		struct socket *socket = BPF_CORE_READ(file, private_data);

		/* An accept(2) that fails drops the socket that it had made ready, which is empty.
		 */
		if (inode && BPF_CORE_READ(file, f_path.dentry, d_inode) == inode &&
		    (BPF_CORE_READ(inode, i_sb, s_magic) != SOCKFS_MAGIC ||
		     BPF_CORE_READ(socket, sk)))
			return 1;
		work = (__u64)BPF_CORE_READ((struct callback_head *)work, next);
	}
	return 0;
}

/* Before it delivers a signal, the kernel closes a released file. arm64 also forgets the call, and
 * steps back to repeat it. */
DW_ROUTINE long dw_call_save_interruption(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	long has_released_file = dw_call_has_released_file();
	struct dw_call_state *state =
		dw_task_storage(&dw_call_states, task, DW_ARM64 || has_released_file);

	if (!state)
		return 0;
	state->has_released_file = has_released_file;
	state->number = (__s16)dw_call_number(regs);
	state->result = (__s16)dw_call_result(regs);
	state->pc = dw_program_counter(regs);
	return 0;
}

/* Sets errno and the result as the program will see them. Returns false if that depends on a
 * signal's handler: dw_call_interrupted() then tells. */
DW_INLINE bool dw_call_returned(struct dw_fire *fire, struct task_struct *task,
				struct pt_regs *regs, __u64 call, long result)
{
	dw_call_entered(fire, task, regs, call | DW_CALL_RETURNED);
	if (dw_rarely((call & DW_CALL_ID) == dw_calls.sigreturn))
		return true;
	if (dw_rarely(call & DW_CALL_COMPAT))
		result = dw_call_may_have_failed(result) ? (long)(int)result : (__u32)result;
	if (!dw_rarely((__u64)result >= (__u64)-DW_MAX_ERRNO)) {
		call_payload(fire)->result = result;
		return true;
	}
	call_payload(fire)->result = -1;
	if (!dw_is_restart(result)) {
		fire->error = (__s32)-result;
		return true;
	}
	call_payload(fire)->call |= DW_CALL_RESTARTED;
	if (!dw_handler_is_pending())
		return true;
	dw_call_save_interruption();
	return false;
}

/* For a hook on signal_deliver: the same, if a handler is about to run in the middle of a call.
 * This is the kernel's own rule. */
DW_INLINE bool dw_call_interrupted(struct dw_fire *fire, struct task_struct *task, __u64 *ctx)
{
	struct k_sigaction *action = (struct k_sigaction *)dw_address((void *)ctx[2]);
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	int number = dw_call_number(regs);
	long result = (int)dw_call_result(regs);

	if ((__u64)BPF_CORE_READ(action, sa.sa_handler) <= DW_SIG_IGN)
		return false;

	struct dw_call_state *state = dw_task_storage(&dw_call_states, task, false);

	if (DW_ARM64) {
		if (!state || state->pc - dw_program_counter(regs) > DW_ARM64_INSTRUCTION)
			return false;
		number = state->number;
		result = state->result;
		state->result = 0;
	}
	if (number < 0 || !dw_is_restart(result))
		return false;
	dw_call_entered(fire, task, regs, dw_call_identify(task, regs, number) | DW_CALL_RETURNED);
	call_payload(fire)->result = -1;
	if (state && state->has_released_file)
		call_payload(fire)->call |= DW_CALL_FD_CLOSED;
	if (result == -DW_ERESTARTNOINTR ||
	    (result == -DW_ERESTARTSYS && BPF_CORE_READ(action, sa.sa_flags) & DW_SA_RESTART))
		call_payload(fire)->call |= DW_CALL_RESTARTED;
	else
		fire->error = EINTR;
	return true;
}

/* Argument `n`, from 0. */
DW_ROUTINE long dw_call_arg(struct dw_fire *fire, __u64 n)
{
	if (!fire || !call_payload(fire)->regs)
		return 0;

	__u64 call = call_payload(fire)->call, regs = call_payload(fire)->regs;
	__u32 value = 0;

	/* Paths are mostly among the first two, and the running task's need no helper. */
	if (n < 2 && !(call & DW_CALL_COMPAT)) {
		struct pt_regs *own =
			(struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

		if (dw_address(own) == regs)
			return (long)(n ? dw_second_arg(own) : dw_first_arg(own));
	}
	if (!(call & DW_CALL_INDIRECT))
		return dw_register_arg(regs, n, call & DW_CALL_COMPAT);

	__u64 which = dw_register_arg(regs, 0, true);

	if (n < (which == DW_SOCKETCALL_SEND || which == DW_SOCKETCALL_RECV ? 4 : 6))
		bpf_probe_read_user(&value, sizeof(value),
				    (void *)(dw_register_arg(regs, 1, true) + n * sizeof(value)));
	return value;
}

/* The descriptor that the call acts on or starts a path from, or with `second` the one that it
 * copies to. It is negative if there is none. */
DW_INLINE int dw_call_fd(struct dw_fire *fire, bool second)
{
	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	__u64 n = second ? c->to_fd : c->fd ? c->fd : c->dirfd[0];

	return n ? (int)dw_call_arg(fire, n - 1) : -1;
}

DW_ROUTINE long dw_call_name(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;

	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);

	for (__u64 at = 0; at < sizeof(c->name); at += sizeof(__u64))
		*(__u64 *)(out->b + at) = *(const volatile __u64 *)(c->name + at);
	return 0;
}

/* The call's classes, or 0 where there is no call, as in a kernel thread. */
DW_ROUTINE long dw_call_class(struct dw_fire *fire)
{
	return fire && call_payload(fire)->regs
		       ? (long)dw_call_of(call_payload(fire)->call)->classes
		       : 0;
}

DW_ROUTINE long dw_call_is_compat(struct dw_fire *fire)
{
	return fire && call_payload(fire)->call & DW_CALL_COMPAT;
}

struct dw_call_span {
	__u64 address;
	long length; /* -1 for a path that ends with a NUL */
};

/* Where a Unix socket address has its path. An abstract name is no path. */
DW_INLINE void dw_unix_path(struct dw_fire *fire, __u64 flags, __u64 n, struct dw_call_span *s)
{
	__u64 word = call_payload(fire)->call & DW_CALL_COMPAT ? 4 : 8;
	__u32 length = 0, start = 0;

	if (flags & DW_CALL_MSGHDR) {
		__u64 header = s->address;

		s->address = 0;
		bpf_probe_read_user(&s->address, word, (void *)header);
		bpf_probe_read_user(&length, sizeof(length), (void *)(header + word));
	} else if (s->address) {
		length = dw_call_arg(fire, n + 1);
	}
	if (s->address && length > 2)
		bpf_probe_read_user(&start, 3, (void *)s->address);
	s->address = (start & 0xffff) == DW_AF_UNIX && start >> 16 ? s->address + 2 : 0;
	s->length = length - 2 < DW_SUN_PATH ? length - 2 : DW_SUN_PATH;
}

/* Whether the call has written its result over text of this length in the caller's memory, as
 * readlink(path, path, size) does. */
DW_INLINE bool dw_call_overwrote(struct dw_fire *fire, __u64 text, __u64 length)
{
	__u64 n = dw_call_of(call_payload(fire)->call)->output;
	long size = (long)call_payload(fire)->result;

	if (!dw_rarely(n) || size <= 0)
		return false;

	__u64 buffer = dw_call_arg(fire, n - 1);

	return buffer <= text + length && text < buffer + size;
}

/* Cheaper than dw_call_find_path(), where the answer is mostly no. */
DW_INLINE bool dw_call_takes_path(const struct dw_fire *fire, __u64 which)
{
	return dw_call_of(call_payload(fire)->call)->path[which & 1];
}

/* Finds the call's first or second path in the caller's memory. Returns 0 if it has none. */
DW_ROUTINE long dw_call_find_path(struct dw_fire *fire, struct dw_call_span *s, __u64 which)
{
	if (!fire || !s)
		return 0;

	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	__u64 n = c->path[which & 1], flags = c->flags;

	if (!n)
		return 0;
	s->address = dw_call_arg(fire, n - 1);
	s->length = -1;
	if (flags & (DW_CALL_SOCKADDR | DW_CALL_MSGHDR))
		dw_unix_path(fire, flags, n - 1, s);
	/* The old memory is gone, but the kernel has put the path after the new environment. */
	if (c->classes & CALL_EXECS && call_payload(fire)->call & DW_CALL_RETURNED &&
	    !call_payload(fire)->result)
		s->address = bpf_get_current_task_btf()->mm->env_end;
	if (dw_call_overwrote(fire, s->address, 0))
		s->address = DW_BAD_ADDRESS;
	return s->address != 0;
}

/* Whether the call was given a path, even an empty one. */
DW_ROUTINE long dw_call_has_path(struct dw_fire *fire, __u64 which)
{
	struct dw_call_span s = {};

	return fire && dw_call_takes_path(fire, which) && dw_call_find_path(fire, &s, which);
}

/* `out` has the start of a path that is too long for the kernel. Puts its end in the second half.
 */
DW_ROUTINE long dw_call_add_path_end(struct dw_str *out, __u64 address)
{
	if (!out)
		return -1;
	for (int i = 1; i <= DW_PATH_PIECES; i++) {
		__u64 piece = address + i * DW_STR_CHARS;
		long size = bpf_probe_read_user_str(out->b + DW_STR_MAX, DW_STR_CHARS + 1,
						    (void *)piece);

		if (size <= 0)
			break;
		if (size <= DW_STR_CHARS)
			return dw_append(out, dw_add(out, DW_CUT_CHARS / 2, "..."),
					 piece + size - 1 - DW_CUT_CHARS / 2, 1);
	}
	return 0;
}

/* The path as the caller gave it, or "" if the call has none. Returns -1 if it cannot be read. */
DW_ROUTINE long dw_call_path(struct dw_fire *fire, struct dw_str *out, __u64 which)
{
	struct dw_call_span s = {};

	if (!fire || !dw_call_find_path(fire, &s, which))
		return dw_add(out, 0, "");

	long length = dw_copyinstr(out, s.address, s.length);

	if (dw_rarely(length > DW_STR_CHARS))
		dw_call_add_path_end(out, s.address);
	if (length >= 0 && !dw_call_overwrote(fire, s.address, length))
		return 0;
	dw_add(out, 0, DW_UNREADABLE);
	return -1;
}

/* A path in a page that was never touched can be read only after the kernel has read it. */
DW_ROUTINE long dw_call_paths_are_readable(struct dw_fire *fire)
{
	struct dw_str *scratch = dw_scratch();

	if (!scratch)
		return 0;

	long unreadable = dw_call_path(fire, scratch, 0) | dw_call_path(fire, scratch, 1);

	dw_release(scratch);
	return unreadable >= 0;
}

#define DW_CALL_ROUTINES                                                                           \
	DW_KEEP(dw_call_arg)                                                                       \
	DW_KEEP(dw_call_class)                                                                     \
	DW_KEEP(dw_call_has_path)                                                                  \
	DW_KEEP(dw_call_is_compat)                                                                 \
	DW_KEEP(dw_call_name)                                                                      \
	DW_KEEP(dw_call_path)

/* registers.h - how x86-64 and arm64 pass arguments.
 *
 * One object serves both: DW_ARM64 is settled when it is loaded, and the verifier drops the rest.
 */
#pragma once

#include "bpf/shared.h"

#define DW_ARM64 bpf_core_field_exists(struct pt_regs___arm64, orig_x0)

/* Without the barrier clang makes one load at either offset, which a context does not allow. */
#define DW_ARM64_REGISTER(pointer, name)                                                           \
	({                                                                                         \
		__u64 value_ = ((struct pt_regs___arm64 *)(pointer))->name;                        \
                                                                                                   \
		dw_opaque(value_);                                                                 \
		value_;                                                                            \
	})

#define DW_USER32_CS 0x23
#define DW_TS_COMPAT 0x2 /* set for each call from 32-bit code, also for int 0x80 */
#define DW_ARM64_TIF_32BIT (1 << 22)
#define DW_ARM64_INSTRUCTION 4
#define DW_ARM64_MODE32 0x10
#define DW_ARM64_REGISTER_ARGS 8
#define DW_ARM64_LEAST_ADDRESS_BITS 39
#define DW_CALL_ARGS 6

DW_INLINE bool dw_is_compat(struct task_struct *task)
{
	if (DW_ARM64)
		return task->thread_info.flags & DW_ARM64_TIF_32BIT;
	return task->thread_info.status & DW_TS_COMPAT;
}

/* These take registers as a tracepoint gives them. The number is -1 outside a call. */
DW_INLINE int dw_call_number(struct pt_regs *regs)
{
	return (int)(DW_ARM64 ? DW_ARM64_REGISTER(regs, syscallno) : regs->orig_ax);
}

DW_INLINE long dw_call_result(struct pt_regs *regs)
{
	return (long)(DW_ARM64 ? DW_ARM64_REGISTER(regs, regs[0]) : regs->ax);
}

/* Of a call from 64-bit code. */
DW_INLINE __u64 dw_first_arg(struct pt_regs *regs)
{
	return DW_ARM64 ? DW_ARM64_REGISTER(regs, orig_x0) : regs->di;
}

DW_INLINE __u64 dw_second_arg(struct pt_regs *regs)
{
	return DW_ARM64 ? DW_ARM64_REGISTER(regs, regs[1]) : regs->si;
}

/* Whether the result's register holds what it did before the call, as after a seccomp trap. */
DW_INLINE bool dw_call_was_undone(struct pt_regs *regs)
{
	return dw_call_result(regs) ==
	       (DW_ARM64 ? (long)DW_ARM64_REGISTER(regs, orig_x0) : dw_call_number(regs));
}

/* After an exec, arm64 keeps the number of the old program's ABI. But only exec clears the
 * registers for the number and the return address of both ABIs. */
DW_INLINE bool dw_arm64_has_execed(struct pt_regs *regs)
{
	return DW_ARM64 && !DW_ARM64_REGISTER(regs, regs[8]) && !DW_ARM64_REGISTER(regs, regs[7]) &&
	       !DW_ARM64_REGISTER(regs, regs[30]) && !DW_ARM64_REGISTER(regs, regs[14]);
}

/* Takes the context of a sample or of a probe in a process, or what bpf_task_pt_regs() gives. */
DW_INLINE __u64 dw_program_counter(struct pt_regs *regs)
{
	return DW_ARM64 ? DW_ARM64_REGISTER(regs, pc) : regs->ip;
}

DW_INLINE bool dw_was_in_user_code(struct pt_regs *regs)
{
	return (long)dw_program_counter(regs) >= 0;
}

/* Where a task is in user space, from bpf_task_pt_regs(). */
DW_INLINE __u64 dw_user_sp(struct pt_regs *regs)
{
	return regs->sp;
}

DW_INLINE __u64 dw_user_fp(struct pt_regs *regs)
{
	return DW_ARM64 ? DW_ARM64_REGISTER(regs, regs[29]) : regs->bp;
}

/* The return address of a function that has not saved it, or 0 where calls push it. */
DW_INLINE __u64 dw_user_link(struct pt_regs *regs)
{
	return DW_ARM64 ? DW_ARM64_REGISTER(regs, regs[30]) : 0;
}

/* The size of its pointers. The code segment follows ip, under a name that varies. */
DW_INLINE __u64 dw_user_word(struct pt_regs *regs)
{
	if (DW_ARM64)
		return DW_ARM64_REGISTER(regs, pstate) & DW_ARM64_MODE32 ? 4 : 8;

	__u64 ip = dw_address(regs) + bpf_core_field_offset(struct pt_regs, ip);

	return (__u16)dw_read64(ip + sizeof(__u64)) == DW_USER32_CS ? 4 : 8;
}

/* The result takes the place of the first argument, so the kernel keeps a copy of that. */
DW_INLINE __u64 dw_arm64_arg_offset(__u64 n)
{
	if (!n)
		return bpf_core_field_offset(struct pt_regs___arm64, orig_x0);
	return bpf_core_field_offset(struct pt_regs___arm64, regs) + n * sizeof(__u64);
}

#define DW_OFFSET(name) bpf_core_field_offset(struct pt_regs, name)

DW_INLINE __u64 dw_x86_arg_offset(__u64 n, bool compat)
{
	switch (n) {
	case 0:
		return compat ? DW_OFFSET(bx) : DW_OFFSET(di);
	case 1:
		return compat ? DW_OFFSET(cx) : DW_OFFSET(si);
	case 2:
		return DW_OFFSET(dx);
	case 3:
		return compat ? DW_OFFSET(si) : DW_OFFSET(r10);
	case 4:
		return compat ? DW_OFFSET(di) : DW_OFFSET(r8);
	default:
		return compat ? DW_OFFSET(bp) : DW_OFFSET(r9);
	}
}

/* Argument `n`, from 0, of the call whose registers are at `address`. */
DW_ROUTINE long dw_register_arg(__u64 address, __u64 n, __u64 compat)
{
	if (n >= DW_CALL_ARGS)
		return 0;

	__u64 offset = DW_ARM64 ? dw_arm64_arg_offset(n) : dw_x86_arg_offset(n, compat);

	return (long)(dw_read64(address + offset) & (compat ? ~0U : ~0ULL));
}

/* At a function's first instruction: its first DW_FIRE_ARGS integer arguments. */
DW_INLINE void dw_function_args(struct pt_regs *regs, __u64 *args)
{
	__u64 stack = regs->sp;

	if (DW_ARM64) {
		bpf_probe_read_kernel(
			args, DW_ARM64_REGISTER_ARGS * sizeof(*args),
			(void *)(dw_address(regs) +
				 bpf_core_field_offset(struct pt_regs___arm64, regs)));
		bpf_probe_read_user(&args[DW_ARM64_REGISTER_ARGS],
				    (DW_FIRE_ARGS - DW_ARM64_REGISTER_ARGS) * sizeof(*args),
				    (void *)stack);
		return;
	}
	if (dw_user_word(regs) == 4) {
		for (int i = 0; i < DW_FIRE_ARGS; i++)
			bpf_probe_read_user(&args[i], 4, (__u32 *)stack + 1 + i);
		return;
	}
	args[0] = regs->di;
	args[1] = regs->si;
	args[2] = regs->dx;
	args[3] = regs->cx;
	args[4] = regs->r8;
	args[5] = regs->r9;
	bpf_probe_read_user(&args[6], (DW_FIRE_ARGS - 6) * sizeof(*args), (__u64 *)stack + 1);
}

/* Where the kernel stack of a thread that is off its CPU ends. */
DW_INLINE __u64 dw_stack_pointer(__u64 task)
{
	if (DW_ARM64)
		return dw_read64(task +
				 bpf_core_field_offset(struct task_struct, thread.cpu_context.sp));
	return dw_read64(task + bpf_core_field_offset(struct task_struct, thread.sp));
}

/* How far past `start` a return address on a kernel stack points. arm64 may have signed it, in the
 * bits that addresses leave free. */
DW_INLINE __u64 dw_return_offset(__u64 address, __u64 start)
{
	return (address - start) & (DW_ARM64 ? (1ULL << DW_ARM64_LEAST_ADDRESS_BITS) - 1 : ~0ULL);
}

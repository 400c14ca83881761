/* registers.h - how this architecture passes arguments. */
#pragma once

#include "bpf/shared.h"

struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, bp, r8, r9, r10, orig_ax, ip, sp;
} CORE;

#define DW_USER32_CS 0x23
#define DW_TS_COMPAT 0x2 /* set for each call from 32-bit code, also for int 0x80 */

DW_INLINE bool dw_is_compat(struct task_struct *task)
{
	return task->thread_info.status & DW_TS_COMPAT;
}

/* These two take registers as a tracepoint gives them. The number is -1 outside a call. */
DW_INLINE int dw_call_number(struct pt_regs *regs)
{
	return (int)regs->orig_ax;
}

DW_INLINE long dw_call_result(struct pt_regs *regs)
{
	return (long)regs->ax;
}

/* Where a task is in user space, from bpf_task_pt_regs(). */
DW_INLINE __u64 dw_user_pc(struct pt_regs *regs)
{
	return regs->ip;
}

DW_INLINE __u64 dw_user_sp(struct pt_regs *regs)
{
	return regs->sp;
}

DW_INLINE __u64 dw_user_fp(struct pt_regs *regs)
{
	return regs->bp;
}

/* The size of its pointers. The code segment follows ip, under a name that varies. */
DW_INLINE __u64 dw_user_word(struct pt_regs *regs)
{
	__u64 ip = dw_address(regs) + bpf_core_field_offset(struct pt_regs, ip);

	return (__u16)dw_read64(ip + sizeof(__u64)) == DW_USER32_CS ? 4 : 8;
}

/* Argument `n`, from 0, of the call whose registers are at `address`. */
DW_ROUTINE long dw_register_arg(__u64 address, __u64 n, __u64 compat)
{
	struct pt_regs *r = (struct pt_regs *)address;

	switch (n) {
	case 0:
		return compat ? (__u32)BPF_CORE_READ(r, bx) : BPF_CORE_READ(r, di);
	case 1:
		return compat ? (__u32)BPF_CORE_READ(r, cx) : BPF_CORE_READ(r, si);
	case 2:
		return compat ? (__u32)BPF_CORE_READ(r, dx) : BPF_CORE_READ(r, dx);
	case 3:
		return compat ? (__u32)BPF_CORE_READ(r, si) : BPF_CORE_READ(r, r10);
	case 4:
		return compat ? (__u32)BPF_CORE_READ(r, di) : BPF_CORE_READ(r, r8);
	case 5:
		return compat ? (__u32)BPF_CORE_READ(r, bp) : BPF_CORE_READ(r, r9);
	default:
		return 0;
	}
}

/* The next three take the registers that are the context of a sample or of a probe in a process. */
DW_INLINE __u64 dw_program_counter(struct pt_regs *regs)
{
	return regs->ip;
}

DW_INLINE bool dw_was_in_user_code(struct pt_regs *regs)
{
	return (long)dw_program_counter(regs) >= 0;
}

/* At a function's first instruction: its first DW_FIRE_ARGS integer arguments. */
DW_INLINE void dw_function_args(struct pt_regs *regs, __u64 *args)
{
	__u64 stack = regs->sp;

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

struct thread_struct {
	unsigned long sp;
} CORE;

struct task_struct___registers {
	struct thread_struct thread;
} CORE;

/* Where the kernel stack of a thread that is off its CPU ends. */
DW_INLINE __u64 dw_stack_pointer(__u64 task)
{
	return BPF_CORE_READ((struct task_struct___registers *)task, thread.sp);
}

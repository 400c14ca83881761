/* user_place.h - where any thread is in user space. */
#pragma once

#include "bpf/registers.h"
#include "bpf/stack_abi.h"
#include "kernel/types/user_code.h"

#define DW_X86_REGISTERS 15 /* the general ones, with which struct pt_regs begins */

/* They lie at the same place on every thread's kernel stack. */
DW_INLINE __u64 dw_user_registers(struct task_struct *task)
{
	struct task_struct *current = bpf_get_current_task_btf();

	return (__u64)BPF_CORE_READ(task, stack) + dw_address((void *)bpf_task_pt_regs(current)) -
	       (__u64)BPF_CORE_READ(current, stack);
}

/* A number that is the same only for as long as the thread has not run; 0 if it is running. */
DW_INLINE __u64 dw_time_off_cpu(struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): within libbpf's macro */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return 0;
	return 1 + BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

DW_ROUTINE long dw_find_user_place(struct dw_user_place *p, __u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct pt_regs *x86 = (struct pt_regs *)dw_user_registers(task);
	struct pt_regs___arm64 *arm64 = (struct pt_regs___arm64 *)x86;

	if (!p)
		return 0;
	p->started = BPF_CORE_READ(task, start_time);
	p->time_off_cpu = dw_time_off_cpu(task);
	p->sp = BPF_CORE_READ(x86, sp);
	if (DW_ARM64) {
		bpf_probe_read_kernel(p->registers, sizeof(p->registers), arm64);
		p->pc = BPF_CORE_READ(arm64, pc);
		p->fp = p->registers[29];
		p->link = p->registers[30];
		p->argument =
			BPF_CORE_READ(arm64, syscallno) < 0 ? 0 : BPF_CORE_READ(arm64, orig_x0);
		p->thread_pointer =
			BPF_CORE_READ((struct task_struct___tpidr *)task, thread.uw.tp_value);
		return 0;
	}
	__builtin_memset(p->registers, 0, sizeof(p->registers));
	bpf_probe_read_kernel(p->registers, DW_X86_REGISTERS * sizeof(__u64), x86);
	p->pc = BPF_CORE_READ(x86, ip);
	p->fp = BPF_CORE_READ(x86, bp);
	p->link = 0;
	p->argument = (long)BPF_CORE_READ(x86, orig_ax) < 0 ? 0 : BPF_CORE_READ(x86, di);
	p->thread_pointer = BPF_CORE_READ((struct task_struct___fsbase *)task, thread.fsbase);
	return 0;
}

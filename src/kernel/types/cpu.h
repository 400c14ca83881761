/* cpu.h - registers, and what else differs between x86-64 and arm64. */
#pragma once

#include "kernel/types/base.h"

struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, bp, r8, r9, r10, orig_ax, ip, sp;
} CORE;

struct pt_regs___arm64 {
	__u64 regs[31], pc, pstate, orig_x0;
	__s32 syscallno;
} CORE;

struct cpu_context {
	unsigned long sp;
} CORE;

struct thread_struct {
	unsigned long sp;
	struct cpu_context cpu_context;
} CORE;

struct thread_info {
	unsigned long flags;
	__u32 status;
	__u64 preempt_count;
} CORE;

struct pcpu_hot {
	int preempt_count;
} CORE;

enum cpu_usage_stat {
	CPUTIME_IRQ,
	CPUTIME_STEAL,
};

struct kernel_cpustat {
	__u64 cpustat[1];
} CORE;

/* interrupt_abi.h - what bpf/interrupt.h and hook/interrupt.c agree on. */
#pragma once

#include <linux/types.h>

enum dw_context {
	DW_IN_TASK,
	DW_IN_SOFTIRQ,
	DW_IN_HARDIRQ, /* or in an NMI */
	DW_IN_TIMER,
};

/* How far some of a CPU's variables lie from its run queue; 0 for one that the kernel lacks. */
struct dw_cpu_layout {
	__s64 preempt_count; /* or the struct pcpu_hot that holds it */
	__s64 hrtimer_bases, timer_bases, cpustat;
	__u32 timer_bases_size;
	__u32 hard_mask; /* the bits of the preempt count for hard interrupts and NMIs */
};

/* interrupt.h - whether a hook runs in an interrupt, where the running task is only a bystander.
 *
 * A hook sets fire.actor = dw_actor(). The provider's `choose` calls interrupt_configure().
 *
 * The answer is in the CPU's preempt count. Not every kernel has symbols for its data, but the type
 * information says how far that count lies from the CPU's run queue, to which each task points.
 * arm64 keeps the count in the task itself, and PREEMPT_RT its part for soft interrupts. */
#pragma once

#include "bpf/party.h"
#include "bpf/interrupt_abi.h"

#define DW_SERVING_SOFTIRQ 0x100
#define DW_MAX_TIMER_BASES 3

DW_SETTINGS(struct dw_cpu_layout, dw_cpu_layout);

/* The address of this CPU's struct rq. */
DW_INLINE __u64 dw_run_queue(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return dw_address(task->se.cfs_rq->rq);
}

/* Returns all ones, which reads as an interrupt, if the count cannot be read: naming no task is
 * better than naming the wrong one. */
DW_INLINE __u32 dw_preempt_count(void)
{
	if (bpf_core_field_exists(struct thread_info, preempt_count))
		return (__u32)bpf_get_current_task_btf()->thread_info.preempt_count;

	__u64 address = dw_run_queue() + dw_cpu_layout.preempt_count;
	__u32 count = 0;

	if (bpf_core_field_exists(struct pcpu_hot, preempt_count))
		address += bpf_core_field_offset(struct pcpu_hot, preempt_count);
	return bpf_probe_read_kernel(&count, sizeof(count), (void *)address) ? ~0U : count;
}

/* DW_IN_TASK, which is 0, or else DW_IN_SOFTIRQ or DW_IN_HARDIRQ. It costs one helper's read. */
DW_ROUTINE long dw_interrupt(void)
{
	__u32 count = dw_preempt_count();

	if (!dw_cpu_layout.hard_mask || count & dw_cpu_layout.hard_mask)
		return DW_IN_HARDIRQ;
	if (bpf_core_field_exists(struct task_struct, softirq_disable_cnt))
		count = bpf_get_current_task_btf()->softirq_disable_cnt;
	return count & DW_SERVING_SOFTIRQ ? DW_IN_SOFTIRQ : DW_IN_TASK;
}

/* The running task as a party, or 0 if it has only been interrupted. */
DW_INLINE __u64 dw_actor(void)
{
	return dw_interrupt() ? 0 : dw_current();
}

/* The same as dw_interrupt(), but DW_IN_TIMER while the interrupt runs a timer's function. It costs
 * a few more reads in an interrupt. */
DW_ROUTINE long dw_interrupt_cause(void)
{
	long context = dw_interrupt();

	if (!context)
		return DW_IN_TASK;

	__u64 queue = dw_run_queue(), running = 0;
	__u64 size = bpf_core_type_size(struct hrtimer_clock_base);
	__u64 at = queue + dw_cpu_layout.hrtimer_bases +
		   bpf_core_field_offset(struct hrtimer_cpu_base, clock_base) +
		   bpf_core_field_offset(struct hrtimer_clock_base, running);

	if (context == DW_IN_SOFTIRQ)
		at += DW_HRTIMER_CLOCKS * size;
	for (__u32 i = 0; dw_cpu_layout.hrtimer_bases && i < DW_HRTIMER_CLOCKS; i++)
		running |= dw_read64(at + i * size);
	if (context == DW_IN_SOFTIRQ) {
		size = bpf_core_type_size(struct timer_base);
		at = queue + dw_cpu_layout.timer_bases +
		     bpf_core_field_offset(struct timer_base, running_timer);
		for (__u32 i = 0; i < DW_MAX_TIMER_BASES; i++)
			if (i * size < dw_cpu_layout.timer_bases_size)
				running |= dw_read64(at + i * size);
	}
	return running ? DW_IN_TIMER : context;
}

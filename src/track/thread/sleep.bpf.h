/* sleep.bpf.h - a thread's sleep: its kind, its start, and the call and the kernel function that
 * it is in. These are the routines of thread_sleep_values, with those of sleep_object.bpf.h. */
#pragma once

#include "track/thread/sleep_object.bpf.h"
#include "track/thread/state.bpf.h"

/* A letter as in ps(1), with F for frozen; or 0 for a thread that is not held up by anything.
 * Kernel threads and io_uring's workers wait for work in all but a true D state. */
DW_INLINE char sleep_state_of(struct task_struct *t)
{
	unsigned int state = t->__state;

	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
	    state & TASK_RTLOCK_WAIT)
		return 'D';
	if (t->flags & (PF_KTHREAD | PF_IO_WORKER))
		return 0;
	if (state & (TASK_STOPPED | TASK_TRACED))
		return state & TASK_STOPPED ? 'T' : 't';
	if (!(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_FROZEN)))
		return 0;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): within libbpf's macro */
	return state & TASK_FROZEN || BPF_CORE_READ_BITFIELD(t, frozen) ? 'F' : 'S';
}

/* A stopped or frozen thread has left its call, though the registers still tell of it. */
DW_INLINE void describe_sleep(struct dw_fire *fire, struct task_struct *t, __u8 state)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(t);
	int number = dw_call_number(regs);

	sleep_payload(fire)->ns = -1;
	sleep_payload(fire)->state = state;
	sleep_payload(fire)->stop_signal = state == 'T' ? t->jobctl & JOBCTL_STOP_SIGMASK : 0;
	if (number < 0 || t->flags & (PF_KTHREAD | PF_IO_WORKER) || (state != 'S' && state != 'D'))
		return;
	call_payload(fire)->call = dw_call_identify(t, regs, number);
	call_payload(fire)->regs = dw_address(regs);
}

DW_INLINE void time_sleep(struct dw_fire *fire, struct thread_state *state)
{
	__u64 since = state->since;

	sleep_payload(fire)->ns = fire->time > since ? fire->time - since : 0;
	sleep_payload(fire)->at_least = state->at_least;
}

DW_INLINE void begin_sleep(struct thread_state *state, struct task_struct *t, __u64 since,
			   bool at_least)
{
	state->has_slept = true;
	state->at_least = at_least;
	state->reported = state->waits_for_mutex = false;
	begin_phase(state, t, PHASE_ASLEEP, since);
}

/* At least this long ago the thread last ran. The scheduler notes that on a clock of its CPU that
 * leaves out stolen time, and stands still while the CPU idles; our own CPU's clock is fresh. */
DW_INLINE __u64 least_age(struct task_struct *t)
{
	struct rq *queue = t->se.cfs_rq->rq;
	__u64 now = bpf_get_current_task_btf()->se.cfs_rq->rq->clock;
	__s64 age = (__s64)(now - queue->clock + queue->clock_task - t->se.exec_start);

	/* A thread that was moved has the time of another CPU, or none. */
	if (bpf_core_field_exists(t->sched_info.last_arrival) &&
	    age > (__s64)(now - t->sched_info.last_arrival))
		return 0;
	return t->se.exec_start && age > 0 ? age : 0;
}

/* For an iterator that finds a thread asleep. If no hook saw that sleep begin, it is timed by the
 * scheduler's clock, but from no earlier than `earliest`; with 0 it may be older still. */
DW_INLINE void discover_sleep(struct thread_state *state, struct task_struct *t, __u64 now,
			      __u64 earliest)
{
	if (state->seq == switch_seq(t))
		return;

	__u64 age = least_age(t);

	begin_sleep(state, t, age < now - earliest ? now - age : earliest, !earliest);
}

DW_INLINE long site_of(struct task_struct *task)
{
	return task && !is_on_cpu(task) ? (long)wait_site(task) : 0;
}

DW_ROUTINE long sleep_call(struct dw_fire *fire, struct dw_str *out)
{
	return fire && call_payload(fire)->regs ? dw_call_name(fire, out) : dw_add(out, 0, "");
}

#define SLEEP_ROUTINES                                                                             \
	DW_KEEP(dw_call_class)                                                                     \
	DW_KEEP(sleep_call)                                                                        \
	DW_KEEP(sleep_file_type)                                                                   \
	DW_KEEP(sleep_object)                                                                      \
	DW_KEEP(thread_last_wakeup)

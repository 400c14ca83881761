/* timeout.bpf.h - whether a timer will end a thread's wait for a lock or a child.
 *
 * A call with a timeout, such as that of a PI futex, has its timer on the thread's stack. flock(2),
 * fcntl(2) and wait4(2) take none, so programs such as "flock -w" set a timer whose signal makes
 * the call fail with EINTR. */
#pragma once

#include "provider/scan/scan.bpf.h"

#define SIGALRM 14
#define SIGNALS 64
#define MAX_POSIX_TIMERS 1024

DW_INLINE bool is_armed(__u64 address)
{
	struct hrtimer *timer = (struct hrtimer *)address;
	struct hrtimer_clock_base *base = BPF_CORE_READ(timer, base);
	__u64 cpu_base = (__u64)BPF_CORE_READ(base, cpu_base);
	__u8 state = bpf_core_field_exists(timer->is_queued) ? BPF_CORE_READ(timer, is_queued)
							     : BPF_CORE_READ(timer, state);

	/* The clock lies within its CPU's structure, unless this is no timer at all. */
	return state == 1 && cpu_base &&
	       (__u64)base - cpu_base < bpf_core_type_size(struct hrtimer_cpu_base);
}

DW_ROUTINE long armed_sleeper_at(__u64 word, __u64 task)
{
	return is_armed(word - OFFSET(struct hrtimer_sleeper, task) +
			OFFSET(struct hrtimer_sleeper, timer));
}

/* Without a handler a signal is no timeout: it is ignored, or kills. */
DW_ROUTINE long signal_interrupts_call(__u64 address, __u64 signal)
{
	struct task_struct *task = (struct task_struct *)address;
	__u64 actions = (__u64)BPF_CORE_READ(task, sighand) + OFFSET(struct sighand_struct, action);
	struct k_sigaction *action =
		(void *)(actions + (signal - 1) * bpf_core_type_size(struct k_sigaction));

	return signal - 1 < SIGNALS && !(BPF_CORE_READ(task, blocked.sig[0]) >> (signal - 1) & 1) &&
	       (__u64)BPF_CORE_READ(action, sa.sa_handler) > DW_SIG_IGN &&
	       !(BPF_CORE_READ(action, sa.sa_flags) & DW_SA_RESTART);
}

/* The signal's number starts its siginfo. Before Linux 6.13 the timer has only a pointer to the
 * struct sigqueue. */
DW_INLINE __u32 signal_of_timer(__u64 timer)
{
	__u64 queue = bpf_core_field_exists(struct k_itimer, sigq)
			      ? timer + OFFSET(struct k_itimer, sigq)
			      : dw_read64(timer + OFFSET(struct k_itimer___pointing, sigq));

	return dw_read64(queue + OFFSET(struct sigqueue, info));
}

/* That list has been a ring and a hash list. In both the first word of a node is the next one. */
DW_INLINE __u64 posix_timers_of(__u64 task)
{
	__u64 signal = (__u64)BPF_CORE_READ((struct task_struct *)task, signal);

	if (bpf_core_field_exists(struct signal_struct, posix_timers))
		return signal + OFFSET(struct signal_struct, posix_timers);
	return 0;
}

struct timer_search {
	__u64 task, head, node, found;
};

DW_CALLBACK long timer_step(__u32 i, struct timer_search *s)
{
	s->node = dw_read64(s->node);
	if (!s->node || s->node == s->head)
		return 1;

	__u64 timer = s->node - OFFSET(struct k_itimer, list);

	s->found = is_armed(timer + OFFSET(struct k_itimer, it.real.timer)) &&
		   signal_interrupts_call(s->task, signal_of_timer(timer));
	return s->found != 0;
}

DW_ROUTINE long has_interrupting_timer(__u64 task)
{
	__u64 signal = (__u64)BPF_CORE_READ((struct task_struct *)task, signal);
	struct timer_search s = { task, posix_timers_of(task) };

	if (!s.head)
		return false;
	if (is_armed(signal + OFFSET(struct signal_struct, real_timer)) &&
	    signal_interrupts_call(task, SIGALRM))
		return true;
	s.node = s.head;
	bpf_loop(MAX_POSIX_TIMERS, timer_step, &s, 0);
	return (long)s.found;
}

/* A wait for a futex goes on after a signal's handler, and one in the kernel's own locks is not
 * even interrupted. */
DW_ROUTINE long has_timeout(__u64 task, __u64 kind)
{
	if (kind == HOLD_PI_LOCK)
		return (long)FIND_RECORD(task, armed_sleeper_at);
	return (kind == HOLD_FILE_LOCK || kind == HOLD_CHILD) &&
	       BPF_CORE_READ((struct task_struct *)task, __state) & TASK_INTERRUPTIBLE &&
	       has_interrupting_timer(task);
}

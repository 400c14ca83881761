/* sched.h - what the two halves of the sched provider agree on. */
#pragma once

#include <linux/types.h>

enum sched_probe {
	SCHED_CHANGE_PRI,
	SCHED_DEQUEUE,
	SCHED_ENQUEUE,
	SCHED_LEND_PRI,
	SCHED_LOAD_CHANGE,
	SCHED_OFF_CPU,
	SCHED_ON_CPU,
	SCHED_PREEMPT,
	SCHED_REMAIN_CPU,
	SCHED_SLEEP,
	SCHED_SURRENDER,
	SCHED_TICK,
};

/* Words of struct dw_fire's `arg`. The first four are where FreeBSD has them. */
enum {
	SCHED_ARG_CPU,
	SCHED_ARG_LENGTH,
	SCHED_ARG_NEW_PRIORITY,
	SCHED_ARG_AT_HEAD,
	SCHED_ARG_OLD_PRIORITY,
};

/* The same at on-cpu. Those from QUEUE_ARG_CPU on are filled in when one is first read. */
enum {
	QUEUE_ARG_NS,
	QUEUE_ARG_PREEMPTED,
	QUEUE_ARG_IS_EXAMINED,
	QUEUE_ARG_CPU,
	QUEUE_ARG_RUNNER,
	QUEUE_ARG_RUNNER_NS,
	QUEUE_ARG_IDLE_NS,
};

struct sched_settings {
	__u64 tick_function;
	__u32 times_waits, keeps_history;
};

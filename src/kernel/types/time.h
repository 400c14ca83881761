/* time.h - timers. */
#pragma once

#include "kernel/types/base.h"

#define DW_HRTIMER_CLOCKS 4 /* that expire in hard interrupts; as many soft ones follow */

/* A kernel has either `state` or `is_queued`. */
struct hrtimer {
	void *function;
	struct hrtimer_clock_base *base;
	__u8 state;
	bool is_queued;
} CORE;

struct hrtimer_sleeper {
	struct hrtimer timer;
	struct task_struct *task;
} CORE;

struct hrtimer_clock_base {
	void *running, *cpu_base;
} CORE;

struct hrtimer_cpu_base {
	struct hrtimer_clock_base clock_base[2 * DW_HRTIMER_CLOCKS];
} CORE;

struct timer_list {
	struct hlist_node entry;
} CORE;

struct timer_base {
	void *running_timer;
} CORE;

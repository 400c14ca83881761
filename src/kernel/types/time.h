/* time.h - timers. */
#pragma once

#include "kernel/types/base.h"

#define DW_HRTIMER_CLOCKS 4 /* that expire in hard interrupts; as many soft ones follow */

struct hrtimer {
	void *function;
} CORE;

struct hrtimer_clock_base {
	void *running;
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

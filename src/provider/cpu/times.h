/* times.h - what each CPU has spent its time on since boot, from /proc/stat. */
#pragma once

#include "base/arena.h"

/* In nanoseconds. `interrupt` has both the hard and the soft ones. */
struct cpu_time {
	unsigned cpu;
	uint64_t user, kernel, interrupt, stolen, idle;
};

typedef VEC(struct cpu_time) cpu_times;

/* Of the CPUs that are on line, in order. Empty if the file cannot be read. */
cpu_times cpu_times_read(struct arena *a);

/* sched.h - what the two halves of the sched provider agree on. */
#pragma once

#include "bpf/abi.h"

enum sched_probe {
	SCHED_CHANGE_PRI,
	SCHED_LEND_PRI,
	SCHED_LOAD_CHANGE,
	SCHED_REMAIN_CPU,
	SCHED_TICK,
};

/* The first three are FreeBSD's arg0 to arg2. */
struct sched_payload {
	__u64 cpu, length;
	__s64 new_priority, old_priority;
};

DW_PAYLOAD(sched);

struct sched_settings {
	__u64 tick_function;
};

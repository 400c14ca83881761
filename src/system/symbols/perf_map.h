/* perf_map.h - the names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "base/buf.h"

struct perf_map_owner {
	int pid, own_pid; /* the second is that in its own namespace */
	uint64_t uid;
	uint64_t started; /* on the clock of now_ns() */
};

/* The name of the code at this address, valid until the next call; or NULL. The file is read in
 * the process's root by a child that can be abandoned, and read on as it grows. */
const char *perf_map_name(const struct perf_map_owner *owner, uint64_t address);

/* Whether the last look found a map. */
bool perf_map_exists(const struct perf_map_owner *owner);

void perf_maps_free(void);

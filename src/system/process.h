/* process.h - what /proc says of other processes. It never blocks for long. */
#pragma once

#include "base/util.h"
#include "bpf/abi.h"

/* False if the process is gone, has become another program, or does not answer. */
bool process_args(const struct dw_who *who, struct dw_args *out);

/* When it started, in clock ticks since boot; or UINT64_MAX. */
uint64_t process_start_ticks(int pid);

/* Whether a thread or child of our own has a CPU or waits for one. This needs no errand. */
bool process_is_running(int tid);

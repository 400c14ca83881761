/* thread.h - the thread tracker: one state for each thread, and the only hooks on context switches
 * and wake-ups. A hook can run only the clauses that are linked into its own object, so the tracker
 * also provides the sched probes that fire at those events.
 *
 * A provider asks for it with hooks_track() and bits of enum thread_want, and its BPF half includes
 * track/thread/state.bpf.h. */
#pragma once

#include "load/provider.h"
#include "track/thread/thread_abi.h"
#include "track/thread/wait_abi.h"

extern const struct provider provider_thread;

/* What sleep.bpf.h tells of a sleeping thread. */
extern const struct probe_value thread_sleep_values[];

/* THREAD_WAKERS if the script reads a value that needs it, else 0. */
unsigned thread_wants_wakers(const struct hooks *h);

/* What wait.bpf.h tells of a wait. For `choose`, the second sets that header up, and returns
 * whether the script samples short waits. */
extern const struct probe_value thread_wait_values[];
bool thread_configure_waits(struct hooks *h);

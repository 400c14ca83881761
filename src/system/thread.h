/* errand.h - work that may block for ever, such as reading a sick process's files in /proc.
 *
 * It runs in a thread of its own, which is abandoned if it takes too long. */
#pragma once

#include "base/util.h"

#include <pthread.h>

/* Any thread starts so, without signals: they are for the main thread, whose waits they must
 * interrupt. Sets errno if it fails. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/* False if it has not ended within that time. */
bool thread_join(pthread_t thread, unsigned ms);

/* Runs `work` on a copy of `data`, and copies that back. Returns false if time runs out, or if too
 * many earlier errands are still stuck. One that is runnable at its deadline gets up to 2 s more.
 * `work` must touch nothing but its copy. */
bool thread_run_timed(void (*work)(void *data), void *data, size_t size, unsigned timeout_ms);

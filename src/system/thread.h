/* thread.h - threads, and look-ups that run in one.
 *
 * The main thread drains the kernel's rings, so it never looks anything up on the machine itself.
 * It hands the work to another thread, and goes on draining until the answer is there. */
#pragma once

#include "base/util.h"

#include <pthread.h>

/* Starts a thread with all signals blocked: they are for the main thread, whose waits they must
 * interrupt. Sets errno if it fails. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/* From now on the calling thread runs `task` every few milliseconds while it waits in any of the
 * functions below. NULL ends that. */
void thread_while_waiting(void (*task)(void *context), void *context);

#define WAIT_FOR_EVER UINT32_MAX

/* False if it has not ended within that time. */
bool thread_join(pthread_t thread, unsigned ms);

/* Runs work that is sure to end. That takes another thread only if the caller has a task. */
void thread_run(void (*work)(void *data), void *data);

/* Runs work that may block for ever, such as reading a sick process's files in /proc. `work` gets a
 * copy of `data`, which is copied back, and must touch nothing else.
 *
 * Returns false if time runs out, and abandons the thread; also if too many earlier ones are still
 * stuck. A thread that is runnable at its deadline gets up to 2 s more. */
bool thread_run_timed(void (*work)(void *data), void *data, size_t size, unsigned timeout_ms);

/* subprocess.h - work that may block, in a child process that can be abandoned.
 *
 * A thread will not do for a stranger's files: not even SIGKILL ends the wait for a request that a
 * FUSE server has taken, and a process cannot end before its threads have. */
#pragma once

#include "base/buf.h"

/* Runs `work` in a child that has none of our descriptors, and appends what it adds to `answer`.
 * Returns 0 or an errno: ETIMEDOUT if the child slept for a second, or too many still do. */
int subprocess_output(void (*work)(const void *what, struct buf *answer), const void *what,
		      struct buf *answer);

/* As thread_run_timed(): `data` is changed only if the work gets done. */
bool subprocess_run(void (*work)(void *data), void *data, size_t size);

/* Closes these descriptors, and leaves the wait for what that sets off to a child, which has no
 * others and may outlive us. It can be called in a signal handler. */
void subprocess_close(const int *fds, size_t count);

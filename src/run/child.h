/* child.h - the process whose end ends the watch: one that dwatch starts, or is given. */
#pragma once

#include "base/diag.h"

#include <limits.h>
#include <sys/types.h>

/* Start with NO_CHILD. */
struct child {
	pid_t pid;
	int pidfd; /* readable once it has ended */
	int gate;  /* a socket to a child that we have forked; its exec closes it */
	bool is_ours, is_released, is_reaped;
	int status; /* once it is reaped */
	const char *name;
	char path[PATH_MAX]; /* the program of a child that we have forked */
};

#define NO_CHILD ((struct child){ .pidfd = -1, .gate = -1 })

/* Forks a process that waits for child_release(), and ends by itself if dwatch does first. */
int child_prepare(struct child *c, char *const *argv, struct diag *d);
int child_adopt(struct child *c, pid_t pid, struct diag *d);

/* Lets it exec, which it does as the invoking user. */
void child_release(struct child *c);

/* Once it has ended: whether that was because it could not be started; then `d` says why. */
bool child_has_failed(struct child *c, struct diag *d);

bool child_has_ended(const struct child *c);

/* Its status as a shell would give it, or -1 if a signal has interrupted the wait. */
int child_wait(struct child *c);

/* Ends a child that was never released. A running one is left alone. */
void child_free(struct child *c);

/* As a shell would: a name without a slash is looked for in PATH. */
bool find_program(const char *name, char path[PATH_MAX]);

/* sink.h - where events go: stdout or a file, in batches. */
#pragma once

#include "base/buf.h"
#include "base/diag.h"

#include <signal.h>

struct sink {
	int fd;
	const char *name;
	struct buf pending;
	uint64_t unwritten;		      /* events that were left out by giving up */
	int error;			      /* once set, nothing more is written */
	const volatile sig_atomic_t *give_up; /* set when a blocked write must wait no longer */
	int first_fd; /* once it has been reopened: a copy of what `fd` was at first */
};

/* `path` may be NULL or "-" for stdout. A file is appended to. */
int sink_open(struct sink *s, const char *path, struct diag *d);
void sink_flush(struct sink *s);
void sink_close(struct sink *s);

/* D's freopen() and ftruncate(). The path "" goes back to the first file. The first returns -1 with
 * errno set. */
int sink_reopen(struct sink *s, const char *path);
void sink_truncate(struct sink *s);

/* Whether it is a terminal, and one that understands escape sequences. */
bool is_capable_terminal(int fd);

/* The size of its terminal, or else of a usual one. */
void sink_measure(const struct sink *s, size_t *width, size_t *height);

/* -1 if a write has failed, other than by a closed pipe or by giving up. */
int sink_result(const struct sink *s, struct diag *d);

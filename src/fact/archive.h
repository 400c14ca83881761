/* archive.h - a recording's directory, as its writer sees it: the lock, the caps and the disk.
 *
 * A thread of its own does all the I/O, so a disk that stalls holds up nobody. While the disk is
 * stalled or full, what is added waits in memory, up to a limit. */
#pragma once

#include "base/buf.h"
#include "base/diag.h"

struct archive_policy {
	uint64_t most_bytes, most_age; /* the age is in nanoseconds; 0 is no cap */
	bool continues;		       /* a recording that is there already; else that is refused */
	bool waits;		       /* for a slow disk, in place of refusing bytes */
};

struct archive;

/* Makes the directory if it is missing. Refuses one that another process is writing. */
struct archive *archive_open(const char *directory, struct archive_policy policy, struct diag *d);

#define SAME_SEGMENT INT64_MIN

/* Appends the bytes to the last segment, or begins one that starts at this second. False if too
 * much is waiting; the next call must then begin a segment. */
bool archive_add(struct archive *a, int64_t start, const void *bytes, size_t size);

/* The errno that keeps it from writing at the moment, or 0. It keeps trying. */
int archive_error(struct archive *a);

/* Fails if something could not be written. */
int archive_close(struct archive *a, struct diag *d);

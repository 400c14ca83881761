/* file.h - whole files. */
#pragma once

#include "base/buf.h"

/* Add at most `most` bytes, and one more if there are more. They return -1 with errno set. */
int file_read_fd(int fd, size_t most, struct buf *out);
int file_read(const char *path, size_t most, struct buf *out);

void close_fd(const int *fd); /* for CLEANUP() */

/* Raises the soft limit on descriptors, usually 1,024, to the hard one. The second says what it was
 * before, or 0 if it has not changed. */
void file_raise_limit(void);
unsigned long file_first_limit(void);

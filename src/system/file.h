/* file.h - reading files, and opening those of strangers. */
#pragma once

#include "base/buf.h"

/* Add at most `most` bytes, and one more if there are more. They return -1 with errno set. */
int file_read_fd(int fd, size_t most, struct buf *out);
int file_read(const char *path, size_t most, struct buf *out);

/* A stranger's file is opened in two steps, so that it can be looked at in between, and no device
 * or FIFO is ever opened. First find it, which gives an O_PATH descriptor; no symbolic link leads
 * out of the root. All three can block, and return -1 with errno set. */
int file_find_inside(int root, const char *path);
int file_find_under(const char *root, const char *path); /* an empty path is the root */
int file_open_found(int place);

void close_fd(const int *fd); /* for CLEANUP() */

/* Raises the soft limit on descriptors, usually 1,024, to the hard one. The second says what it was
 * before, or 0 if it has not changed. */
void file_raise_limit(void);
unsigned long file_first_limit(void);

/* output_file.h - the files that dwatch writes, often as root and in a place that others control.
 *
 * What these functions create is private, and belongs to the invoking user. They fail with ELOOP at
 * a symbolic link that belongs to neither that user nor root. A relative path starts at `at`. */
#pragma once

#include "base/diag.h"

/* Opens or creates a file for writing, with these further flags. Another user's file is refused in
 * a directory that all can write. */
int output_file_open(int at, const char *path, int flags);

/* Opens a directory as O_PATH. It is made if it is missing, but its parents are not. */
int output_directory_open(int at, const char *path);

/* Describes the failure of either, for a path that was given to `option`. Returns -1. */
int output_file_fail(struct diag *d, const char *option, const char *path, int error);

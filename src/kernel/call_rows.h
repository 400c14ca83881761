/* call_rows.h - the one table of what system calls take and do, for the calls of every ABI. */
#pragma once

#include "kernel/call_classes.h"

#include <stddef.h>
#include <stdint.h>

/* No call is in two rows. One that is in none has no file among its arguments, and no class.
 *
 * `arguments` has a letter for each argument:
 *     p  a path                      f  a descriptor
 *     t  a path that is only text    o  a descriptor that `f` is copied to
 *     d  the next path's directory   b  a buffer that is read, whose length comes next
 *     a  a socket address            s  a structure that is read
 *     m  a struct msghdr             -  anything else
 * CALL_TAKES_PATH and CALL_TAKES_FD follow from those letters. */
struct call_row {
	const char *names; /* separated by spaces */
	const char *arguments;
	uint64_t classes;
	enum call_decoder decoder;
};

extern const struct call_row call_rows[];
extern const size_t call_row_count;

/* The bit of the class that D calls `name`, such as "CALL_POLLS"; 0 if there is none. */
uint64_t call_class_find(const char *name);

/* call_rows.h - the one table of what system calls take and do, for the calls of every ABI. */
#pragma once

#include "kernel/call_classes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No call is in two rows. One that is in none has no file among its arguments, and no class.
 *
 * `arguments` has a letter for each argument:
 *     p  a path                      f  a descriptor
 *     t  a path that is only text    o  a descriptor that `f` is copied to
 *     d  the next path's directory   b  a buffer that is read, whose length comes next
 *     a  a socket address            s  a structure that is read
 *     m  a struct msghdr             r  a buffer that gets as many bytes as the result says
 *     -  anything else
 * CALL_TAKES_PATH, CALL_TAKES_FD and CALL_TAKES_DIRECTORY follow from those letters. */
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

/* The calls that are in all classes of `all`, and in none of `none`. */
struct call_set {
	uint64_t all, none;
};

/* Reads the function of a probe such as syscall::%reads-receives:return: "%" and a class, and then
 * any more after "+" or "-". Returns false if one of them is no class. */
bool call_set_parse(const char *text, struct call_set *out);

static inline bool call_set_has(const struct call_set *set, uint64_t classes)
{
	return (classes & (set->all | set->none)) == set->all && !(set->all & set->none);
}

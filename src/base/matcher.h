/* matcher.h - POSIX extended regular expressions that take bounded time and memory.
 *
 * The C library does the matching. What would overflow its stack or expand without end is refused
 * beforehand, and a timer on the thread's CPU time stops the rest. For the main thread only. */
#pragma once

#include "base/diag.h"

#include <regex.h>

struct matcher {
	regex_t regex;
	char *source;	      /* as regcomp() was given it */
	char *name;	      /* for messages: "-r 'a|b'" */
	bool can_be_a_number; /* some text of digits matches it as a whole */
};

/* `option` names the pattern in messages, as in "-r". After a failure there is nothing to free. */
int matcher_compile(struct matcher *m, const char *option, const char *pattern, struct diag *d);
void matcher_free(struct matcher *m);

/* Searches the bytes from found->rm_so up to found->rm_eo, and narrows them to the first match.
 * `flags` are those of regexec(). */
bool matcher_find(const struct matcher *m, const char *text, regmatch_t *found, int flags);

/* The C library cannot be interrupted, so a search that takes seconds ends the process with a
 * message and status 1. `save` is called first, in a signal handler, to write what is pending. */
void matcher_on_overrun(void (*save)(void *context), void *context);

/* For the handler of a signal that asks for the end: if it has interrupted a slow search, that is
 * an overrun already, and the status is 0. */
void matcher_leave_if_stuck(void);

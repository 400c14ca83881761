/* diag.h - the one message that explains a failure.
 *
 * Describe an error where its cause is known, with the remedy. Callers pass it up; main prints it.
 * The first message wins, so a caller may add a vaguer one without harm. */
#pragma once

#include "base/util.h"

struct diag {
	char text[4096];
	const char *at;	  /* the text that the message is about, if it is about one */
	bool unsupported; /* nothing is broken: this kernel cannot do what was asked */
};

void diag_set(struct diag *d, bool unsupported, const char *format, ...) PRINTF_LIKE(3, 4);

/* Both have the value -1. */
#define diag_fail(d, ...) (diag_set(d, false, __VA_ARGS__), diag_failure())
#define diag_unsupported(d, ...) (diag_set(d, true, __VA_ARGS__), diag_failure())

static inline int diag_failure(void)
{
	return -1;
}

static inline bool diag_failed(const struct diag *d)
{
	return d->text[0] != '\0';
}

static inline void diag_clear(struct diag *d)
{
	d->text[0] = '\0';
	d->at = NULL;
	d->unsupported = false;
}

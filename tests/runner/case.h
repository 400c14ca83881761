/* case.h - a live test case. CONTRIBUTING.md describes the format. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

#include <sys/types.h>

#define DEFAULT_TIMEOUT 90 /* seconds */

struct step {
	const char *verb, *text;
};

struct test {
	const char *file, *title;
	unsigned line;
	VEC(struct step) steps;
};

/* The text of the first step with this verb, or NULL. */
const char *test_step(const struct test *t, const char *verb);

/* In seconds: for the whole case, and unless it is 0, for what follows `setup` and `before`. */
struct patience {
	unsigned for_case, for_dwatch;
};

/* Runs it in the current directory, which is empty. Adds to `problems` what went wrong. */
void test_run(const struct test *t, struct patience patience, struct buf *problems);

/* Ends the process if it fails, since kill(2) would take a pid of -1 for everybody. */
pid_t must_fork(void);

/* How many lines of a file match; or -1 if the pattern is no good. */
long count_matches(const char *file, const char *pattern);

/* Compares the files `out` and `err` with the test's expectations. */
void test_judge(const struct test *t, struct buf *problems);

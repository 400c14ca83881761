/* session.h - one watch, from attaching to the last line. */
#pragma once

#include "load/tracer.h"
#include "run/child.h"
#include "run/reporting.h"

enum ending {
	ENDED_BY_LIMIT, /* -N, -T or a closed pipe */
	ENDED_BY_SIGNAL,
	ENDED_BY_EXIT, /* D's exit() */
	ENDED_BY_CHILD,
};

struct session {
	struct tracer *tracer;
	struct output *output;
	struct child *child;
	uint64_t time_limit; /* in nanoseconds, or 0 */

	/* Called once every probe is live, and before the child is released. */
	void (*ready)(void *context);
	void *context;

	struct reporting reporting; /* the caller opens and closes it */
	struct reader *reader;
	enum ending ending;
	int exit_status; /* that exit() gave */
};

int session_run(struct session *s, struct diag *d);

/* The `collect` callback of struct aggs, whose context is the session. */
const volatile __u64 *session_collect(struct aggs *all);

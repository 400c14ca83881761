/* replay.h - what the forms of --replay share. */
#pragma once

#include "cli/job.h"
#include "fact/window.h"
#include "report/extent.h"
#include "report/fact_filter.h"

struct replay {
	struct job *job;
	struct window window;
	struct recording_flaws flaws;
	struct fact_filter filter;
	struct fact_sink to;
	struct extent extent;
	uint64_t count; /* of the facts that were read from the files */
};

/* Sends the facts of the window to `to`. Fails if there are none. */
int replay_read(struct replay *r, struct fact_sink to, struct diag *d);

/* What is wrong with the part that has been read, or NULL. A recorder that is killed or still runs
 * leaves a torn end, which is not. */
const char *replay_flaw(const struct replay *r);

/* Fails with the details of that. Otherwise it warns of filters that may not mean what was meant.
 */
int replay_conclude(const struct replay *r, struct diag *d);

/* replay_report.c and replay_events.c, for a job that is compiled. */
int replay_report(struct replay *r, struct diag *d);
int replay_events(struct replay *r, struct diag *d);

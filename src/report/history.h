/* history.h - one report on a window of a recording, however long.
 *
 * A rule knows what is too much for some seconds, and a minute of trouble would vanish in a day. So
 * findings are judged interval by interval, and merged. Tables and context cover the whole window.
 */
#pragma once

#include "report/extent.h"
#include "report/incidents.h"

/* Fill in `whole` as for reporter_open(), and zero the rest. */
struct history {
	struct reporter whole;

	struct reporter interval; /* its report is NULL until a watch has begun */
	struct arena arena;
	struct extent extent;
	struct incidents incidents;
	struct coverage *coverage; /* the worst of all intervals, as in report->topics */

	struct arena watch_arena;
	struct fact watch; /* of the stretch at hand */
	bool is_periodic;  /* so the recording has the ends of its intervals */
	int64_t shift;	   /* of its times for `whole`, to which all stretches seem to be one */
	int64_t first_time;
};

void history_open(struct history *h);

/* For a struct fact_sink, and the facts of window_read(). */
void history_take(void *history, const struct fact *f);

/* Adds the report to `whole.out`. `flaw` is why nothing can be called complete, or NULL. */
void history_finish(struct history *h, const char *flaw);
void history_free(struct history *h);

/* reporting.h - what a watch does at intervals: its report, its recording and its metrics. */
#pragma once

#include "fact/recorder.h"
#include "output/page_file.h"
#include "report/reporter.h"
#include "report/chart.h"
#include "run/collector.h"
#include "run/lookout.h"
#include "run/pressure.h"
#include "run/spool.h"

/* Fill in the first part, then call reporting_open(). */
struct reporting {
	const char *scope;     /* what is being watched, in words */
	const char *directory; /* of --record, or NULL */
	uint64_t planned;      /* how long the watch is to last, or 0 */
	bool is_verbose, shows_progress, is_folded;
	bool is_periodic; /* it runs until it is stopped, and judges each interval afresh */
	struct archive_policy caps;
	const char *flame_path, *html_path; /* or NULL */

	struct output *output;
	struct collector collector;
	struct reporter reporter;
	struct recorder *recorder; /* or NULL */
	struct spool *spool;	   /* or NULL. It takes the reports of a recorder that runs on, */
	struct buf spooled;	   /* from here. */
	int64_t accounted; /* the time up to which the sums were taken, or are noted as late */
	int64_t summed;	   /* when they were last taken */
	struct page_file flame, html;
	struct chart chart;
	uint64_t began, interval_ends, next_sums;
	struct pressure_gauge pressure;
	struct lookout lookout;
	bool has_hunch;	    /* since a closer look was last considered */
	bool is_obstructed; /* the recorder was, when it was last asked */
};

int reporting_open(struct reporting *r, struct tracer *t, struct output *o, struct diag *d);

/* Call this just before the probes go live. */
void reporting_start(struct reporting *r);

/* Does what is due, and returns when it next wants to. */
uint64_t reporting_tick(struct reporting *r, uint64_t now);

/* Whether a single watch cannot write its recording. One that is periodic keeps trying. */
bool reporting_has_failed(const struct reporting *r);

/* Ends the last interval. */
void reporting_finish(struct reporting *r);

/* Takes one that was never opened, too. Fails if the recording is incomplete. */
int reporting_close(struct reporting *r, struct diag *d);

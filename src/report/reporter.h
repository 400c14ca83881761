/* reporter.h - facts in, reports out. It does no I/O and asks the machine nothing, so a live watch,
 * a replay and a test all get the same bytes from the same facts. */
#pragma once

#include "analyze/analyze.h"
#include "analyze/wait/chains.h"
#include "output/aggregation/metrics.h"
#include "output/filter.h"
#include "rules/findings.h"

struct report_style {
	bool json, colour;
	bool is_verbose; /* -v */
	size_t width, height;
};

/* What keeps the facts of one kind from being complete. */
struct gap {
	const char *why_unseen; /* or NULL */
	bool needs_closer_look; /* which is why */
	const char *why_older;	/* the recording lacks one of its columns; or NULL */
	struct buf loss;	/* the latest word on what this interval has lost */
};

struct page;

/* Fill in the first part, then call reporter_open(). */
struct reporter {
	const struct report *report;
	const struct filters *filters; /* -r chooses among the findings */
	struct report_style style;
	struct buf *out;	 /* or NULL */
	struct metrics *metrics; /* or NULL */

	/* May be NULL. Leaves facts out of the rules, once the analyses have seen them all. */
	bool (*wants)(void *context, const struct fact *f);
	void *context;
	const char *narrowed_by; /* what `wants` goes by, in words; or NULL */

	bool is_folded;	     /* `out` gets the stacks in place of the report */
	struct buf *flame;   /* or NULL. It holds the flame graph of the latest report. */
	struct buf *html;    /* the same for its page */
	struct chart *chart; /* for that. Its owner gives it the facts. */

	const char *flaw; /* why nothing can be called complete; or NULL */

	/* For a window of a recording. `review` may change each page before it is printed. */
	enum rule_choice rules;
	const struct extent *extent;
	void (*review)(void *reviewer, struct page *p);
	void *reviewer;

	/* Returns the options with which a profile reads this recording, or NULL if it cannot. It
	 * may cut the name down to that of a wider profile which can. */
	const char *(*replay_options)(void *replay, char *profile);
	void *replay;

	struct arena arena;
	struct analyses analyses;
	struct waits waits;
	struct rows rows;
	struct gap *gaps; /* as in report->kinds */
	const char *scope, *host;
	const char *stacks_gap; /* why some folded stacks were incomplete; or NULL */
	int64_t cpus;
	bool is_periodic;      /* so an interval without findings prints nothing */
	int64_t least_watched; /* a shorter interval is judged as if it were this long */
	int64_t since;	       /* when this interval began */
	uint64_t last_troubles;
};

void reporter_open(struct reporter *r);
void reporter_free(struct reporter *r);

/* For a struct fact_sink. A report is added to `out` at each FACT_END. */
void reporter_take(void *reporter, const struct fact *f);

/* Tells the metrics which topics are being checked, before the first interval has ended. */
void reporter_note_coverage(struct reporter *r);

/* How many findings there would be if the interval ended at this time. */
size_t reporter_count(struct reporter *r, int64_t time);

/* A bit for each rule that would have one, or had one in the last interval. Rules that are 64 apart
 * share a bit. */
uint64_t reporter_troubles(struct reporter *r, int64_t time);

/* incidents.h - the findings of many intervals, merged so that each has its times. However many
 * intervals there are, it keeps a bounded number of findings and of times. */
#pragma once

#include "report/page.h"

#define MOST_EPISODES 64

/* In microseconds since 1970. */
struct episode {
	int64_t began, ended;
};

struct incident {
	struct buf key;

	/* As it was in its worst interval. */
	struct arena arena;
	struct finding finding;
	strings evidence;
	const struct chain *chain; /* or NULL */
	struct episode worst;

	struct episode episodes[MOST_EPISODES]; /* once these run out, the closest are joined */
	size_t episode_count, occurrences, intervals, last_interval;
	int64_t pid;
	bool has_other_pids;
};

/* A zeroed one is empty. */
struct incidents {
	struct hash by_key;
	size_t interval; /* the number of this one. Leave one out for a break in time. */
	size_t left_out; /* the least, for want of room */
};

/* When a finding of this interval was so. A column `waited` says how long it had been. */
struct episode episode_of(const struct finding *f, struct episode interval, int64_t offset_us);

/* Adds the findings of an interval. `offset_us` turns its times into dates. */
void incidents_add(struct incidents *all, struct page *p, struct episode interval,
		   int64_t offset_us);

/* Puts them on a page, the worst first. They point into `all`. */
void incidents_to_page(const struct incidents *all, struct page *p);
void incidents_free(struct incidents *all);

/* "from 03:10:20 to 03:12:00", and so on. Days are left out while they are that of `day_us`. */
void incident_add_times(struct buf *out, const struct incident *i, int64_t day_us, bool lists_all);

/* " --since ... --until ..." around its worst interval. */
void incident_add_window(struct buf *out, const struct incident *i);
void incident_add_json(struct buf *out, const struct incident *i);

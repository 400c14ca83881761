/* chart.h - pressure and events over the time of a report, for its page. It has a fixed number
 * of buckets, which grow wider as the time grows longer. */
#pragma once

#include "base/buf.h"
#include "fact/fact.h"

#define CHART_BUCKETS 2048

enum lane_kind {
	LANE_PRESSURE, /* the highest in each bucket, in thousandths */
	LANE_EVENTS,   /* how many */
	LANE_TOPIC,    /* how many facts the rules of a topic have taken */
};

struct lane {
	enum lane_kind kind;
	const char *name;
	int64_t until_us; /* of pressure: the date of its last sample */
	uint32_t values[CHART_BUCKETS];
};

/* A zeroed one is empty. Dates are in microseconds since 1970. */
struct chart {
	struct arena arena;
	VEC(struct lane *) lanes;
	VEC(int64_t) looks;	   /* the dates of the closer looks */
	int64_t first_us, last_us; /* of the facts */
	int64_t start_us, step_us; /* of the buckets; the step is 0 until there is a date */
	int64_t offset_us;	   /* from the facts' times */
};

/* Must see every fact, with the time that its watch gave it. */
void chart_take(struct chart *t, const struct fact *f);

/* Counts a fact, or as many as its value `count` says. */
void chart_count(struct chart *t, enum lane_kind kind, const char *name, const struct fact *f);

/* Adds an object with the pressure, the events, and the lanes of the topics in this list. */
void chart_add_json(struct buf *out, const struct chart *t, const strings *topics);

/* collector.h - turns what a live watch yields into the facts of its report. */
#pragma once

#include "load/tracer.h"
#include "output/output.h"

/* Set the first three, and zero the rest. */
struct collector {
	struct tracer *tracer;
	struct output *output; /* for its program, filters, names and aggregations */
	struct fact_sink to;   /* is given the facts with their secrets masked */

	uint64_t began, wall_offset, lost_events;
	struct dw_losses *lost_before; /* for each kind of fact, when this interval began */
	struct buf scratch;
};

/* Sends the facts that describe the watch. Time counts from here. */
void collector_start(struct collector *c, const char *scope, bool is_periodic);

/* Sends the pid and the parent of each process, by which a replay finds the descendants of -p. With
 * a `root` other than 0, only for that process and its descendants. */
void collector_send_process_tree(struct collector *c, int root, struct fact_sink to);

/* Whether the date has been set since the start, or since the last FACT_CLOCK, which the second of
 * these sends. */
bool collector_clock_has_stepped(const struct collector *c);
void collector_follow_clock(struct collector *c);

/* For `record_event` of struct output. */
void collector_send_event(void *collector, struct event *e);

/* For a record whose clause makes a fact. */
void collector_send_record(struct collector *c, const struct dw_record *r);

/* Sends what the kernel has summed up, and what has been lost, since the last call. */
void collector_send_sums(struct collector *c);

/* Sends those, and the end of the interval. */
void collector_end_interval(struct collector *c);

/* What each provider has lost since the watch began. */
loss_list collector_losses(const struct collector *c, struct arena *a);

void collector_free(struct collector *c);

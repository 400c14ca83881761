/* event_fact.h - an event as a fact, so that a replay can print its line again. */
#pragma once

#include "output/output.h"

/* Sets all values but the time. Its text lives in `a` and in the event. */
void event_to_fact(struct arena *a, struct event *e, struct fact *f);

/* Filters, counts and prints a FACT_EVENT as a watch would the event. */
void output_event_fact(struct output *o, const struct fact *f, uint64_t wall_ns);

/* pressure.h - how busy the whole machine is, from the kernel's own counters. */
#pragma once

#include "fact/fact.h"

#define PRESSURE_KINDS 4

/* Start with a zeroed one. */
struct pressure_gauge {
	int64_t totals[PRESSURE_KINDS]; /* in microseconds */
	int64_t time;
	bool was_read;
};

/* Sends a FACT_PRESSURE for the time since the last call, unless that is too short to tell. */
void pressure_send(struct pressure_gauge *g, int64_t time, struct fact_sink to);

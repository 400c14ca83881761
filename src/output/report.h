/* report.h - when a report and the metrics are due, and how the report is printed. */
#pragma once

#include "output/output.h"

/* Does what is due, and returns when it next wants to. */
uint64_t report_tick(struct output *o, uint64_t now);

/* The report of the time since the last one, and the metrics once more. */
void report_finish(struct output *o);

/* screen.h - when and where aggregations are shown: redraws, resizes, and the end. */
#pragma once

#include "output/output.h"

/* Does what is due, and returns when it next wants to. */
uint64_t screen_tick(struct output *o, uint64_t now);

/* The tables once more, the histograms, and each aggregation that no printa() has printed. */
void screen_finish(struct output *o);

/* Warns of the updates that have been dropped since the last call. */
void screen_report_drops(struct output *o);

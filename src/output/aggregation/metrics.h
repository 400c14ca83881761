/* metrics.h - --metrics: a file in Prometheus's text format, which is replaced as a whole. */
#pragma once

#include "base/diag.h"
#include "output/losses.h"

struct metrics;

/* Writes the file once, to see that it can. */
struct metrics *metrics_open(const char *path, struct diag *d);
void metrics_close(struct metrics *m);

/* For each interval: the report's topics, then its findings, then the file. */
void metrics_note_topic(struct metrics *m, const char *question, bool is_watched, bool has_lost);
void metrics_note_question(struct metrics *m, const char *question); /* not meant to be checked */
void metrics_note_finding(struct metrics *m, const char *question, const char *execname);
void metrics_note_recording(struct metrics *m, bool is_written);

/* Moves the meters' rows into the counters. A failure is a warning. */
void metrics_write(struct metrics *m, struct aggs *all, const loss_list *losses);

/* recorder.h - facts in, a recording out: compresses them and cuts them into segments. It takes its
 * time from the facts, and never waits for the disk. */
#pragma once

#include "fact/archive.h"
#include "fact/fact.h"

struct recorder;

struct recorder *recorder_open(const char *directory, struct archive_policy policy, struct diag *d);

/* For a struct fact_sink. The first fact must be a FACT_WATCH. */
void recorder_take(void *recorder, const struct fact *f);

/* Notes that all up to this time has been taken, and has it written. */
void recorder_flush(struct recorder *r, int64_t time);

/* True once after it has begun a segment by itself, which should get the process tree. */
bool recorder_wants_births(struct recorder *r);

/* What keeps it from writing at the moment, or NULL. */
const char *recorder_obstacle(struct recorder *r);

/* Writes the rest and frees it. Takes NULL. */
int recorder_close(struct recorder *r, struct diag *d);

/* recording.h - facts in a directory, as lines of JSON under zstd. See docs/recordings.md. */
#pragma once

#include "base/diag.h"
#include "fact/fact.h"

#define RECORDING_VERSION 1
#define RECORDING_FILE "facts.jsonl.zst"

struct recorder;

/* Makes the directory if it is missing. Refuses one that holds a recording already. */
struct recorder *recorder_open(const char *directory, struct diag *d);
void recorder_add(struct recorder *r, const struct fact *f);

/* Writes what has been added as one zstd frame, which can be read even if the others cannot. */
void recorder_flush(struct recorder *r);
bool recorder_has_failed(const struct recorder *r);

/* Flushes and frees it, and reports the first write that failed. Takes NULL. */
int recorder_close(struct recorder *r, struct diag *d);

/* What a reader met besides facts. */
struct recording_flaws {
	int64_t version; /* 0 if its line was not there */
	uint64_t bad_frames, bad_lines, first_bad_line;
	bool is_cut_short;
};

/* Sends every whole fact of a file's content, which may be anything at all. `flaws` is up to date
 * at each fact. */
void recording_decode(const void *bytes, size_t size, struct fact_sink to,
		      struct recording_flaws *flaws);

/* The same for a recording's directory, or its file. Fails only if that cannot be opened. */
int recording_read(const char *path, struct fact_sink to, struct recording_flaws *flaws,
		   struct diag *d);

/* recording.h - reads facts from lines of JSON, plain or under zstd. See docs/recordings.md. */
#pragma once

#include "base/diag.h"
#include "fact/fact.h"

#define RECORDING_VERSION 1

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

enum recording_part {
	READ_ALL,
	READ_HEAD, /* the first frame, which describes the watch */
};

/* The same for a file. Fails only if that cannot be opened, and leaves errno set. */
int recording_read_file(const char *path, enum recording_part part, struct fact_sink to,
			struct recording_flaws *flaws, struct diag *d);

/* Says why errno keeps a recording from being read. Returns -1. */
int recording_fail(const char *path, struct diag *d);

/* segment.h - the files of a recording. Each can be read alone, and its name says when it starts.
 */
#pragma once

#include "base/arena.h"

/* The format promises this, so that a reader can choose segments by their names. */
#define LONGEST_SEGMENT_S 600

/* A recorder writes every few seconds. A longer silence than this is a gap. */
#define LONGEST_SILENCE (15 * (int64_t)NS_PER_SEC)

#define SEGMENT_NAME_SIZE 64

struct segment {
	uint64_t number; /* gives the order, whatever the clock did */
	int64_t start;	 /* in seconds since 1970, rounded down */
};

typedef VEC(struct segment) segments;

/* "dwatch-00000012-20261231T031000Z.jsonl.zst" */
const char *segment_name(struct segment s, char name[SEGMENT_NAME_SIZE]);

/* Lists those of a directory in order, and no other file. Returns -1 with errno set. */
int segments_list(struct arena *a, int at, const char *directory, segments *out);

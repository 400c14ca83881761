/* jit_names.h - the content of a perf map, in which each line is "START SIZE NAME". */
#pragma once

#include "base/buf.h"

/* A zeroed one is empty. */
struct jit_names {
	struct buf rows, texts;
	uint64_t longest;
};

/* Takes whole lines, and leaves out those that are malformed. */
void jit_names_add(struct jit_names *n, char *lines, size_t length);
void jit_names_free(struct jit_names *n);

/* Code is replaced in its place, so the latest line that holds the address counts. NULL if none. */
const char *jit_names_find(const struct jit_names *n, uint64_t address);

/* "JS:*serve /app/a.js:3:14" gives "serve" and "/app/a.js:3"; "int a.B.c(long)" gives "a.B.c". */
void jit_name_split(const char *name, struct buf *function, struct buf *place);

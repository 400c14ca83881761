/* line.h - a fact as one line of JSON: its form in recordings and in tests. */
#pragma once

#include "base/buf.h"
#include "fact/fact.h"

#define MAX_FACT_LINE (2 << 20) /* bytes; every value of a fact fits at its longest, escaped */

/* Adds the line and its newline. Values that are 0 or empty are left out. */
void fact_write_line(struct buf *out, const struct fact *f);

/* Reads a line from anywhere, which a NUL must follow. It is changed, and `f` points into it. False
 * if it is no fact. */
bool fact_read_line(struct fact *f, char *line, size_t length);

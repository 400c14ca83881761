/* outline.h - the rows of a report's sections, each under the row of its parent. */
#pragma once

#include "rules/findings.h"

typedef VEC(struct outline_row *) outline_rows;

struct outline_row {
	const struct group *group;
	outline_rows children; /* section by section, and in each the worst first */
};

/* The rows that have no parent, in that same order. A row whose parent is missing is left out.
 * `sections` is that of a verdict. The result lives in `a`. */
outline_rows outline_build(struct arena *a, const struct report *r, const groups *sections);

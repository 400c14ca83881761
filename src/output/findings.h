/* findings.h - judges the rows of a report's rules: which are findings, and which symptoms. */
#pragma once

#include "output/tally.h"

/* The rows of one rule that agree in its `each` columns. The values are those of the row that does
 * most harm, with the summaries of all. */
struct group {
	const struct rule *rule;
	struct term_value values[MAX_ROW_VALUES];
	int64_t harm;
};

struct finding {
	struct group cause;
	VEC(struct group) effects; /* of each other rule, the worst that it explains */
	int64_t harm;
};

typedef VEC(struct finding) findings;

/* The worst comes first. Their text is valid until the tallies change. */
findings findings_judge(struct arena *a, const struct report *r, struct tallies *all,
			uint64_t watched);

/* Text from the traced system is escaped, and in PHRASE_NEXT quoted for a shell. */
const char *group_phrase(struct arena *a, const struct group *g, enum phrase_kind kind);

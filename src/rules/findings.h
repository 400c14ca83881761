/* findings.h - judges the rows of a report's rules: which are findings, and which symptoms. */
#pragma once

#include "rules/rows.h"

/* The rows of one rule that agree in its `each` columns. The values are those of the row that does
 * most harm, with the summaries of all. */
struct group {
	const struct rule *rule;
	struct rule_rows *rows;
	struct term_value values[MAX_RULE_COLUMNS + EXTRAS];
	int64_t harm;
};

typedef VEC(struct group) groups;

static inline int64_t group_watched(const struct group *g)
{
	return g->values[g->rule->columns.count + EXTRA_WATCHED].number;
}

struct finding {
	struct group cause;
	VEC(struct group) effects; /* of each other rule, the worst that it explains */
	int64_t harm;
	int64_t first, last;		 /* the times of the facts of its cause */
	const struct incident *incident; /* in a window of a recording: see report/incidents.h */
};

struct verdict {
	VEC(struct finding) findings; /* the worst first */
	VEC(struct group) context;    /* of each `context` rule that has any, the worst */
	groups *sections; /* by the number of a `section` rule: all its groups, the worst first */
};

/* The result lives in `a`, and points into the rows. */
struct verdict findings_judge(struct arena *a, struct rows *all, int64_t watched);

/* The group of one row alone. */
struct group group_of_row(const struct rule *rule, struct rule_rows *rows, const struct cell *cells,
			  int64_t watched);

/* A copy in `a`, which outlives the rows. */
struct finding finding_keep(struct arena *a, const struct finding *f);

/* The value of one of the rule's expressions. A fault gives "" or 0, and is noted with the rows. */
struct term_value group_value(const struct group *g, const struct node *n,
			      const struct group *cause);

/* The same for a test, which may be NULL for none. */
bool group_passes(const struct group *g, const struct node *test, const struct group *cause);

/* False if the rule names no culprit for this group. */
bool group_culprit(const struct group *g, const char **execname, int64_t *pid);

/* report.h - a profile's `report` and its `finding` rules, as the checker leaves them.
 *
 * The kernel sums up a rule's rows. What is made of those is decided in user space by terms: trees
 * of N_NUMBER, N_STRING, N_UNARY, N_BINARY, N_CHOICE and N_VARIABLE. The last is value `number` of
 * a row, or of its cause if `op` is set. A row's values are its columns and then the extras. */
#pragma once

#include "d/aggregation.h"
#include "d/syntax/tree.h"

enum extra {
	EXTRA_WATCHED, /* nanoseconds that the report covers */
	EXTRA_OTHERS,  /* processes in the finding, besides the one that it names */
	EXTRAS,
};

#define MAX_ROW_VALUES (MAX_AGGREGATION_KEYS + MAX_SUMMARIES + EXTRAS)

enum phrase_kind {
	PHRASE_SUMMARY,
	PHRASE_EVIDENCE,
	PHRASE_EFFECT, /* said of rows that another finding explains */
	PHRASE_NEXT,
	PHRASE_KINDS,
};

enum shown_as {
	SHOWN_NOT,
	SHOWN_PLAIN,
	SHOWN_TIME,
	SHOWN_SIZE,
};

/* Some text, and then a value. */
struct phrase_part {
	const struct node *guard; /* or NULL */
	const char *text;
	enum shown_as shown;
	size_t value;
};

struct symptom {
	const struct rule *rule;
	const struct node *test;
};

struct rule {
	const struct decl *decl;
	size_t number, topic;
	const struct aggregation *rows;
	size_t pid, execname; /* the columns of those names; SIZE_MAX for none */
	const struct node *needs, *harm;
	VEC(struct phrase_part) phrases[PHRASE_KINDS];
	VEC(struct symptom) symptoms;
};

struct topic {
	const char *question, *words;
	VEC(const struct provider *) providers;
};

struct report {
	const char *profile;
	uint64_t interval;
	VEC(struct topic) topics;
	VEC(struct rule *) rules; /* a cause comes before its symptoms */
};

/* Text, or a number where the text is NULL. */
struct term_value {
	const char *text;
	int64_t number;
};

/* A division by zero gives 0. */
struct term_value term_evaluate(const struct node *term, const struct term_value *row,
				const struct term_value *cause);

/* report.h - a profile's `report`, its facts and its rules, as the checker leaves them.
 *
 * The kernel sends facts, and rules judge them in user space. The expressions of a rule are typed
 * trees like those of any clause. Their inputs are N_COLUMN nodes, which stand for a field of the
 * fact in a rule's test and columns, and for a value of the rule's row everywhere else. */
#pragma once

#include "d/aggregation.h"
#include "d/syntax/tree.h"

#define MAX_FACT_COLUMNS 40
#define MAX_RULE_COLUMNS 24

struct fact_field {
	const char *name;
	const struct type *type; /* an integer or a string */
};

/* A `fact` declaration makes one. So does a finding that names probes, for itself. */
struct fact_kind {
	const char *name;
	const struct decl *decl;       /* NULL for one that an analysis derives, */
	const struct fact_kind *input; /* from this */
	VEC(struct fact_field) fields;
	const struct aggregation *rows; /* if the kernel sums it up; else each firing is a fact */
	VEC(const struct provider *) providers;
	VEC(const struct probe *) probes;
};

/* A fact's avg() column has two more fields, named with these, by which means can be merged. */
#define MEAN_SUM ".sum"
#define MEAN_COUNT ".count"

/* A row's values are its rule's columns and then these. */
enum extra {
	EXTRA_WATCHED, /* nanoseconds that the report covers */
	EXTRA_OTHERS,  /* processes in the finding, besides the one that it names */
	EXTRAS,
};

struct rule_column {
	const char *name;
	unsigned flags; /* COLUMN_EACH, COLUMN_EXAMPLE, COLUMN_LET */
	const struct type *type;
	bool is_key;
	enum summary_kind summary; /* if it is no key */
	const struct node *value;  /* NULL for count() */
	const struct node *weight; /* of avg(): how many numbers `value` sums; NULL for 1 */
};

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
	SHOWN_PERCENT, /* a time, as a share of the watch */
	SHOWN_FOLDED,  /* a stack, from the outermost frame, with semicolons */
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
	const struct node *test; /* or NULL */
};

struct culprit {
	const struct node *guard; /* or NULL */
	const struct node *execname, *pid;
};

#define NO_COLUMN SIZE_MAX

struct rule {
	const struct decl *decl;
	size_t number;
	const struct topic *topic; /* NULL unless it is a finding */
	const struct fact_kind *source;
	const struct node *test; /* or NULL */
	VEC(struct rule_column) columns;
	size_t pid, execname; /* the columns of those names */
	VEC(const struct node *) needs;
	const struct node *harm;
	VEC(struct phrase_part) phrases[PHRASE_KINDS];
	VEC(struct culprit) culprits; /* the first whose guard holds counts */
	VEC(struct symptom) symptoms;
	const struct node *chain; /* the pid whose chain of waits it shows; or NULL */

	/* Of a section; stacks have a title too. */
	const char *title;	   /* or NULL */
	const struct rule *parent; /* or NULL. Its `each` columns are the first of this one's. */
	size_t limit;		   /* of the rows that the text shows in one place; 0 for none */
};

struct topic {
	const char *question, *words;
	const char *costly_part; /* words for its rules that need a closer look; or NULL */
};

struct report {
	const char *profile;
	uint64_t interval;
	bool has_chains; /* it shows where its victims' time went */
	VEC(struct topic) topics;
	strings notes; /* what the report cannot see on any machine */
	VEC(struct fact_kind *) kinds;
	VEC(struct rule *) rules; /* a cause comes before its symptoms */
};

static inline bool rule_is_section(const struct rule *rule)
{
	return rule->decl->kind == DECL_SECTION;
}

static inline bool rule_is_stacks(const struct rule *rule)
{
	return rule->decl->kind == DECL_STACKS;
}

static inline bool report_has_stacks(const struct report *r)
{
	vec_each(rule, &r->rules)
		if (rule_is_stacks(*rule))
			return true;
	return false;
}

static inline const struct type *rule_value_type(const struct rule *rule, size_t value)
{
	return value < rule->columns.count ? rule->columns.at[value].type : &type_long;
}

/* The kind that the kernel has to send for this one to exist. */
static inline const struct fact_kind *fact_origin(const struct fact_kind *kind)
{
	return kind->input ? kind->input : kind;
}

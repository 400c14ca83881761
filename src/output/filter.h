/* filter.h - the filters that are regular expressions, and so run on the text. */
#pragma once

#include "base/matcher.h"
#include "output/text.h"

enum filter_kind {
	FILTER_PID, /* these three must match the whole number */
	FILTER_UID,
	FILTER_GID,
	FILTER_DETAILS,
	FILTER_LINE,
	FILTER_KINDS,
};

/* A zeroed one passes everything. */
struct filters {
	struct filter {
		bool is_set;
		bool in_kernel; /* it has been applied, and only highlights */
		bool anchors_a_word;
		struct matcher matcher;
	} each[FILTER_KINDS];
	bool can_reject;
};

int filters_set(struct filters *f, enum filter_kind kind, const char *regex, bool in_kernel,
		struct diag *d);
void filters_free(struct filters *f);

/* Whether the event passes them all. With `highlight`, marks what has matched. */
bool filters_pass(const struct filters *f, const struct event *e, struct text *t, bool highlight);

/* Applies FILTER_LINE to other text. If `coloured` is given, the text is added to it. */
bool filters_pass_line(const struct filters *f, const char *line, struct buf *coloured);

/* Whether this filter on pids, uids or gids was given, and matches. */
bool filters_match_number(const struct filters *f, enum filter_kind kind, int64_t number);

/* For aggregations. `owners` is the pid, uid and gid of the actor, then of the subject. */
bool filters_need_owners(const struct filters *f);
bool filters_pass_owners(const struct filters *f, const int64_t *owners);
bool filters_pass_row(const struct filters *f, const char *text);

/* Whether a process of this name passes -k, as it would in the kernel. */
bool filters_pass_name(const struct dw_config *config, const char *name);

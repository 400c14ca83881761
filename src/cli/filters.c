/* The values of -p, -u, -g, -j, -z and -r. One that could never match is refused. */
#include "cli/job.h"

#include "base/typed.h"
#include "system/process.h"
#include "system/users.h"
#include "track/process/process.h"

#include <inttypes.h>

#define SEPARATORS ",| \t\r\n"

static bool is_list_of_numbers(const char *text)
{
	return !text[strspn(text, "0123456789" SEPARATORS)];
}

/* "12|34", which is also what highlights them. */
static const char *joined(struct arena *a, const strings *words)
{
	CLEANUP(buf_free) struct buf all = { 0 };

	vec_each(word, words)
		buf_printf(&all, "%s%s", all.length ? "|" : "", *word);
	return arena_printf(a, "%s", buf_text(&all));
}

/* Returns 1 if it is a regular expression that can match no number. */
static int filter_by_regex(struct job *j, enum filter_kind kind, const char *text, struct diag *d)
{
	if (filters_set(&j->filters, kind, text, false, d) < 0)
		return -1;
	return !*text || !j->filters.each[kind].matcher.can_be_a_number;
}

/* The kernel tests a short list of pids. A longer one becomes a regular expression. */
static int filter_pid(struct job *j, const char *text, struct diag *d)
{
	strings pids = split_words(&j->arena, text, SEPARATORS);
	uint64_t pid;

	if (!pids.count || !is_list_of_numbers(text)) {
		if (pids.count && filter_by_regex(j, FILTER_PID, text, d) == 0)
			return 0;
		return diag_fail(d,
				 "-p '%s' can match no pid; give a number, join several as in "
				 "12,34, or use -k for a name",
				 text);
	}
	vec_each(one, &pids) {
		if (!parse_digits(*one, &pid) || pid >= DW_PID_LIMIT)
			return diag_fail(d, "-p %s is above the highest pid; check it with ps",
					 *one);
		*one = arena_printf(&j->arena, "%" PRIu64, pid);
		vec_push(&j->arena, &j->pids, (int)pid);
		if (pids.count <= DW_MAX_FILTER_PIDS)
			job_set(j, "pid", *one);
	}
	return filters_set(&j->filters, FILTER_PID, joined(&j->arena, &pids),
			   pids.count <= DW_MAX_FILTER_PIDS, d);
}

static void add_pid(uint64_t *set, uint32_t pid)
{
	if (pid < DW_PID_LIMIT)
		set[pid / 64] |= 1ULL << pid % 64;
}

/* A regular expression is tried on every pid that the kernel can give out. */
const uint64_t *job_move_pids_to_kernel(struct job *j)
{
	struct dw_config *config = &j->settings.config;
	struct filter *filter = &j->filters.each[FILTER_PID];

	if (!filter->is_set && !config->pid_count)
		return NULL;

	uint64_t *set = arena_alloc(&j->arena, PID_SET_WORDS * sizeof(*set));
	uint32_t limit = filter->is_set && !j->pids.count ? process_pid_limit() : 0;

	for (uint32_t i = 0; i < config->pid_count; i++)
		add_pid(set, (uint32_t)config->pids[i]);
	vec_each(pid, &j->pids)
		add_pid(set, (uint32_t)*pid);
	for (uint32_t pid = 1; pid < limit; pid++)
		if (filters_match_number(&j->filters, FILTER_PID, pid))
			add_pid(set, pid);
	filter->in_kernel = true;
	config->filters |= DW_FILTER_PID;
	return set;
}

int job_check_pids(const struct job *j, struct diag *d)
{
	vec_each(pid, &j->pids) {
		int process = process_of_thread(*pid);

		if (process && process != *pid)
			return diag_fail(d,
					 "-p %d is a thread of process %d; write -p %d, and for "
					 "that thread alone add -t 'tid == %d'",
					 *pid, process, process, *pid);
	}
	return 0;
}

/* Adds the number of a user or a group, if `text` is one. */
static bool add_id(struct job *j, enum filter_kind kind, const char *text, strings *ids)
{
	uint64_t digits;
	uint32_t id;

	if (parse_digits(text, &digits)) {
		if (digits > UINT32_MAX)
			return false;
		id = (uint32_t)digits;
	} else if (!(kind == FILTER_UID ? user_by_name : group_by_name)(text, &id)) {
		return false;
	}
	vec_push(&j->arena, ids, arena_printf(&j->arena, "%" PRIu32, id));
	return true;
}

/* The kernel tests a single id. A list of them becomes a regular expression. */
static int filter_owner(struct job *j, enum filter_kind kind, const char *text, struct diag *d)
{
	bool is_user = kind == FILTER_UID;
	strings words = split_words(&j->arena, text, ",|"), ids = { 0 };
	const char *unknown = words.count ? NULL : text;

	vec_each(word, &words)
		if (!add_id(j, kind, with_plain_spaces(&j->arena, *word), &ids) && !unknown)
			unknown = with_plain_spaces(&j->arena, *word);
	if (unknown) {
		if (strpbrk(text, ".*+?[({^$\\") && filter_by_regex(j, kind, text, d) == 0)
			return 0;
		return diag_fail(d, "unknown %s '%s'; 'getent %s' lists them, or give the number",
				 is_user ? "user" : "group", unknown, is_user ? "passwd" : "group");
	}
	if (ids.count == 1)
		job_set(j, is_user ? "uid" : "gid", ids.at[0]);
	return filters_set(&j->filters, kind, joined(&j->arena, &ids), ids.count == 1, d);
}

int job_filter_lines(struct job *j, struct diag *d)
{
	const char *regex = j->options.regex;

	return regex ? filters_set(&j->filters, FILTER_LINE, regex, false, d) : 0;
}

strings job_passing_names(struct job *j, strings names)
{
	strings passed = { 0 };

	vec_each(name, &names)
		if (filters_pass_line(&j->filters, *name, NULL))
			vec_push(&j->arena, &passed, *name);
	return passed;
}

int job_read_filters(struct job *j, struct diag *d)
{
	const struct options *o = &j->options;

	vec_each(list, &o->names)
		job_filter_names(j, *list, d);
	if (o->jail && !*o->jail)
		return diag_fail(d, "-j needs a container, as in -j web or -j nginx.service");
	if (o->jail)
		job_set(j, "jail", o->jail);
	if (o->pid)
		filter_pid(j, o->pid, d);
	if (o->user)
		filter_owner(j, FILTER_UID, o->user, d);
	if (o->group)
		filter_owner(j, FILTER_GID, o->group, d);
	if (o->details_regex)
		filters_set(&j->filters, FILTER_DETAILS, o->details_regex, false, d);
	job_filter_lines(j, d);
	return diag_failed(d) ? -1 : 0;
}

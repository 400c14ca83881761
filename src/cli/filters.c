/* The values of -p, -k, -u, -g, -j, -z and -r. One that could never match is refused. */
#include "cli/job.h"

#include "base/typed.h"
#include "system/users.h"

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
		if (!parse_digits(*one, &pid) || pid > INT32_MAX)
			return diag_fail(d, "-p %s is above the highest pid; check it with ps",
					 *one);
		*one = arena_printf(&j->arena, "%" PRIu64, pid);
		if (pids.count <= DW_MAX_FILTER_PIDS)
			job_set(j, "pid", *one);
	}
	return filters_set(&j->filters, FILTER_PID, joined(&j->arena, &pids),
			   pids.count <= DW_MAX_FILTER_PIDS, d);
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

/* A process is named after the last part of its program's path. A kernel thread's name may have a
 * slash of its own, as in kworker/0:1 or jbd2/vda1-8. */
static int filter_name(struct job *j, const char *name, struct diag *d)
{
	const char *slash = strrchr(name, '/');
	bool is_path = slash && strchr("/.~", *name);
	const char *last = slash ? slash + 1 : name;

	if (is_path && (!*last || *last == '*'))
		return diag_fail(
			d,
			"-k '%s' names a directory, and a process is known only by the last "
			"part of its path; name the program, as in -k nginx",
			name);
	name = is_path ? last : name;

	const char *star = strchr(name + 1, '*');

	if (star && star[1])
		return diag_fail(
			d,
			"-k '%s' has a * inside, and one may only start or end a name; write "
			"-k '%.*s*', or use -r",
			name, (int)(star - name), name);
	job_set(j, "execname", name);
	if (slash && !is_path && !strpbrk(last, "*0123456789") && *last) /* as in bin/nginx */
		job_set(j, "execname", last);
	return 0;
}

static int filter_names(struct job *j, const char *list, struct diag *d)
{
	strings names = split_words(&j->arena, list, ",|\n");
	size_t before = j->request.settings.count;

	vec_each(word, &names) {
		const char *name = with_plain_spaces(&j->arena, *word);

		if (*name && filter_name(j, name, d) < 0)
			return -1;
	}
	if (j->request.settings.count == before)
		return diag_fail(d, "-k needs a process name, as in -k nginx or -k 'php*'");
	if (names.count > 1 && strlen(list) < DW_NAME_MAX && !strchr(list, '*'))
		job_set(j, "execname", list); /* the comma may be part of one name */
	return 0;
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
		filter_names(j, *list, d);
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

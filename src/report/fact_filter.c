#include "report/fact_filter.h"

#include "system/container/selection.h"

#include <stdio.h>

struct party {
	const struct fact *fact;
	const char *role; /* "actor" or "subject" */
};

static const char *value_name(struct party p, const char *member, char name[32])
{
	snprintf(name, 32, "%s.%s", p.role, member);
	return name;
}

static int64_t number_of(struct party p, const char *member)
{
	return fact_number(p.fact, value_name(p, member, (char[32]){ 0 }));
}

static const char *text_of(struct party p, const char *member)
{
	return fact_text(p.fact, value_name(p, member, (char[32]){ 0 }));
}

static bool is_chosen_pid(const struct fact_filter *s, int64_t pid)
{
	return filters_match_number(s->filters, FILTER_PID, pid) ||
	       hash_find(&s->descendants, &pid, sizeof(pid));
}

static void add_pid(struct hash *set, int64_t pid)
{
	int64_t *key = xcalloc(1, sizeof(*key));

	*key = pid;
	free(hash_insert(set, key, sizeof(*key), key));
}

static void learn_watch(struct fact_filter *s, const struct fact *f)
{
	if (fact_number(f, "run") != s->run)
		hash_free_values(&s->descendants);
	s->run = fact_number(f, "run");
	s->own_jid = fact_number(f, "jid");
	if (strncmp(s->boot_id, fact_text(f, "boot_id"), sizeof(s->boot_id) - 1) != 0)
		s->is_after_boot = s->born.count;
	snprintf(s->boot_id, sizeof(s->boot_id), "%s", fact_text(f, "boot_id"));
}

static void note_reuse(struct fact_filter *s, int64_t pid, bool is_old)
{
	if (!hash_find(&s->born, &pid, sizeof(pid)))
		add_pid(&s->born, pid);
	else if (!is_old || s->is_after_boot)
		s->reused_pid = pid;
}

void fact_filter_learn(struct fact_filter *s, const struct fact *f)
{
	if (fact_is(f, FACT_WATCH))
		learn_watch(s, f);
	if (!fact_is(f, FACT_BIRTH) || !s->filters->each[FILTER_PID].is_set)
		return;

	int64_t pid = fact_number(f, "pid");

	if (pid <= 0 || pid >= DW_PID_LIMIT)
		return;
	if (filters_match_number(s->filters, FILTER_PID, pid))
		note_reuse(s, pid, fact_number(f, "is_old"));
	free(hash_remove(&s->descendants, &pid, sizeof(pid))); /* the pid is used anew */
	if (is_chosen_pid(s, fact_number(f, "parent_pid")))
		add_pid(&s->descendants, pid);
}

static bool meets_pid(const struct fact_filter *s, struct party p)
{
	return !s->filters->each[FILTER_PID].is_set || is_chosen_pid(s, number_of(p, "pid"));
}

static bool meets_id(const struct fact_filter *s, enum filter_kind kind, int64_t id)
{
	return !s->filters->each[kind].is_set || filters_match_number(s->filters, kind, id);
}

static bool meets_user(const struct fact_filter *s, struct party p)
{
	return meets_id(s, FILTER_UID, number_of(p, "uid"));
}

static bool meets_group(const struct fact_filter *s, struct party p)
{
	return meets_id(s, FILTER_GID, number_of(p, "gid"));
}

static bool meets_name(const struct fact_filter *s, struct party p)
{
	return filters_pass_name(s->config, text_of(p, "execname"));
}

static bool meets_jail(const struct fact_filter *s, struct party p)
{
	uint64_t number;

	if (!s->jail)
		return true;
	if (parse_digits(s->jail, &number) &&
	    number_of(p, "jid") == (number ? (int64_t)number : s->own_jid))
		return true;
	return cgroup_answers_to(text_of(p, "cgroup"), text_of(p, "container"), s->jail);
}

static bool (*const tests[])(const struct fact_filter *s, struct party p) = {
	meets_pid, meets_user, meets_group, meets_name, meets_jail,
};

bool fact_filter_wants(void *filter, const struct fact *f)
{
	struct fact_filter *s = filter;
	struct party actor = { f, "actor" }, subject = { f, "subject" };

	if (!*text_of(actor, "execname") && !number_of(actor, "pid"))
		return true;
	s->offered++;
	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		if (!tests[i](s, actor) && !(number_of(subject, "pid") && tests[i](s, subject)))
			return false;
	s->chosen++;
	return true;
}

void fact_filter_free(struct fact_filter *s)
{
	hash_free_values(&s->descendants);
	hash_free_values(&s->born);
}

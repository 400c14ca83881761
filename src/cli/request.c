/* The options' values: checked, and turned into a request and into filters. */
#include "cli/job.h"

#include "base/units.h"
#include "system/users.h"

#include <fnmatch.h>
#include <inttypes.h>

static void set(struct job *j, const char *name, const char *value)
{
	vec_push(&j->arena, &j->request.settings, ((struct setting){ name, value }));
}

static int read_number(char letter, const char *text, uint64_t most, uint64_t *value,
		       struct diag *d)
{
	if (text && (!parse_digits(text, value) || *value > most))
		return diag_fail(
			d, "-%c '%s' is not a number that fits; use digits only, as in -%c 10",
			letter, text, letter);
	return 0;
}

static strings split(struct arena *a, const char *text, const char *separators)
{
	char *rest = arena_printf(a, "%s", text);
	strings words = { 0 };

	for (char *word; (word = strsep(&rest, separators));)
		if (*word)
			vec_push(a, &words, word);
	return words;
}

/* Whether text could be a regular expression for a number. A name or a list with commas is not. */
static bool could_match_number(const char *text)
{
	if (strpbrk(text, "[{\\"))
		return true;
	return strpbrk(text, "0123456789.") && !text[strspn(text, "0123456789.*+?|()^$")];
}

/* A number, or a few joined by bars, is for the kernel to test. */
static int filter_pid(struct job *j, const char *text, struct diag *d)
{
	strings pids = split(&j->arena, text, "|");
	bool plain = pids.count && pids.count <= DW_MAX_FILTER_PIDS;
	uint64_t pid;

	if (!could_match_number(text))
		return diag_fail(d,
				 "-p '%s' can match no pid; give a number, join several as in "
				 "'12|34', or use -k for a name",
				 text);
	vec_each(one, &pids)
		plain &= parse_digits(*one, &pid) && pid <= INT32_MAX;
	vec_each(one, &pids)
		if (plain)
			set(j, "pid", *one);
	return filters_set(&j->filters, FILTER_PID, text, plain, d);
}

/* A number or a known name is for the kernel to test. Else it may be a regular expression. */
static int filter_owner(struct job *j, enum filter_kind kind, const char *text, struct diag *d)
{
	bool is_user = kind == FILTER_UID;
	uint64_t digits;
	uint32_t id;

	if (parse_digits(text, &digits) && digits <= UINT32_MAX) {
		id = (uint32_t)digits;
	} else if (!(is_user ? user_by_name : group_by_name)(text, &id)) {
		if (could_match_number(text) && !is_plain_word(text))
			return filters_set(&j->filters, kind, text, false, d);
		return diag_fail(d, "unknown %s '%s'; 'getent %s' lists them, or give the number",
				 is_user ? "user" : "group", text, is_user ? "passwd" : "group");
	}
	text = arena_printf(&j->arena, "%" PRIu32, id);
	set(j, is_user ? "uid" : "gid", text);
	return filters_set(&j->filters, kind, text, true, d);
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

static int read_filters(struct job *j, struct diag *d)
{
	const struct options *o = &j->options;

	vec_each(name, &o->names) {
		if (!**name)
			return diag_fail(d, "-k needs a process name, as in -k nginx or -k 'php*'");
		set(j, "execname", *name);
	}
	if (o->jail && !*o->jail)
		return diag_fail(d, "-j needs a container, as in -j web or -j nginx.service");
	if (o->jail)
		set(j, "jail", o->jail);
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

static int read_limits(struct job *j, struct diag *d)
{
	const struct options *o = &j->options;
	uint64_t ignored;

	if (read_number('N', o->count, UINT64_MAX, &j->count_limit, d) < 0 ||
	    read_number('B', o->max_args, UINT32_MAX, &ignored, d) < 0 ||
	    read_number('K', o->max_depth, UINT32_MAX, &ignored, d) < 0)
		return -1;
	if (o->time && !parse_quantity(o->time, MEASURE_TIME, NS_PER_SEC, &j->time_limit))
		return diag_fail(d, "-T '%s' is not a time; write it as in 30, 30s, 5m, 2h or 1d",
				 o->time);
	if (!!o->run + !!o->bound_command + !!o->bound_pid > 1)
		return diag_fail(
			d, "only one process can end the watch; keep one of --run, -c and -p");
	return 0;
}

/* The options that become a "#pragma D option" just as they are. */
static void copy_settings(struct job *j)
{
	const struct options *o = &j->options;
	const struct {
		bool is_given;
		const char *name, *value;
	} settings[] = {
		{ o->max_args, "maxargs", o->max_args },
		{ o->max_depth, "maxdepth", o->max_depth },
		{ o->ancestry, "ancestry" },
		{ o->mark_clauses, "trace" },
		{ o->hist, "hist" },
		{ o->stack, "stack" },
		{ o->flow, "flow" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (settings[i].is_given)
			set(j, settings[i].name, settings[i].value);
}

static int read_code(struct job *j, const char *option, const strings *texts, sources *out,
		     struct diag *d)
{
	vec_each(text, texts) {
		const struct source *s =
			streq(*text, "-") ? store_read_script(&j->arena, "-", d)
					  : source_new(&j->arena, option, *text, strlen(*text), d);

		if (!s)
			return -1;
		vec_push(&j->arena, out, s);
	}
	return 0;
}

/* A profile that watches returns takes a bare call to mean its return. */
static const char *edge_of(const struct profile *p)
{
	if (!p)
		return "entry";
	vec_each(probe, &p->invocation->probes) {
		const char *colon = strrchr(probe->text, ':');

		if (!colon || !streq(colon, ":return"))
			return "entry";
	}
	return "return";
}

enum probe_part job_probe_part(const struct job *j)
{
	static const char letters[] = "Pmfn"; /* in the order of enum probe_part */

	return j->options.probe_part ? strchr(letters, j->options.probe_part) - letters : PART_ANY;
}

strings job_probe_words(struct job *j, const char *operand)
{
	return split(&j->arena, operand, ", \t\n");
}

/* Adds the question of a profile, or of the probe operand alone if `p` is NULL. */
static int ask(struct job *j, const struct profile *p, struct diag *d)
{
	const struct options *o = &j->options;
	enum probe_part part = job_probe_part(j);
	strings words = job_probe_words(j, o->probes ? o->probes : "");
	struct question q = { p };
	bool has_report = p && profile_decl(p, DECL_REPORT);
	bool has_table = has_report || (p && profile_decl(p, DECL_TABLE));

	if ((has_table || o->hist) && (o->details.count || o->command))
		return diag_fail(
			d, "%s prints no events, so -E and -O have nothing to act on; drop them",
			o->hist ? "--hist" : p->name);
	if (has_report && o->tests.count)
		return diag_fail(
			d,
			"%s has a test for each finding, so -t has none to replace; narrow "
			"it with -p, -k, -u or -j",
			p->name);
	vec_each(word, &words) {
		const char *name = strrchr(*word, ':') ? strrchr(*word, ':') + 1 : *word;

		if (has_table && starts_with(name, "tick-")) { /* as on FreeBSD */
			set(j, "redraw", name + strlen("tick-"));
			continue;
		}
		if (has_report)
			return diag_fail(d, "%s chooses its own probes; drop '%s'", p->name, *word);

		const char *probe = operand_resolve(&j->catalog, *word, part, edge_of(p), d);

		if (!probe)
			return -1;
		vec_push(&j->arena, &q.probes, probe);
	}
	/* As on FreeBSD, execve alone shows each new program under the name that started it. */
	if (!p && q.probes.count == 1 && fnmatch("*:execve:entry", q.probes.at[0], 0) == 0)
		q.probes.at[0] = "proc:::exec-rename";
	if (!p && !q.probes.count)
		return diag_fail(
			d, "nothing to watch; name a profile with -X, or a probe such as openat");
	vec_push(&j->arena, &j->request.questions, q);
	return 0;
}

static bool is_asked(const struct job *j, const char *name)
{
	vec_each(q, &j->request.questions)
		if (streq(q->profile->name, name))
			return true;
	return false;
}

int job_profile_names(struct job *j, strings *names, struct diag *d)
{
	vec_each(list, &j->options.profiles) {
		strings words = split(&j->arena, *list, ",");

		if (!words.count)
			return diag_fail(d,
					 "-X needs the name of a profile; 'dwatch -Q' lists them");
		vec_each(word, &words)
			vec_push(&j->arena, names, *word);
	}
	return 0;
}

static int ask_profiles(struct job *j, struct diag *d)
{
	strings names = { 0 };

	if (job_profile_names(j, &names, d) < 0)
		return -1;
	vec_each(name, &names) {
		struct profile *p = arena_new(&j->arena, struct profile);

		if (store_find(&j->store, *name, p, d) < 0 ||
		    (!is_asked(j, p->name) && ask(j, p, d) < 0))
			return -1;
	}
	return 0;
}

int job_request(struct job *j, struct diag *d)
{
	const struct options *o = &j->options;
	struct request *r = &j->request;

	r->minimum = o->minimum;
	r->histogram = o->hist;
	r->metrics = o->metrics;
	if (read_filters(j, d) < 0 || read_limits(j, d) < 0 ||
	    read_code(j, "-t", &o->tests, &r->tests, d) < 0 ||
	    read_code(j, "-E", &o->details, &r->details, d) < 0)
		return -1;
	copy_settings(j);
	if (ask_profiles(j, d) < 0)
		return -1;
	if (!o->script)
		return r->questions.count ? 0 : ask(j, NULL, d);
	if (!r->questions.count && (r->tests.count || r->details.count || r->minimum || o->hist))
		return diag_fail(
			d,
			"-t, -E, --min and --hist change a profile, not a script; edit the script");
	r->script = store_read_script(&j->arena, o->script, d);
	return r->script ? 0 : -1;
}

/* The options' values: checked, and turned into a request. */
#include "cli/job.h"

#include "base/typed.h"
#include "base/units.h"

#include <fnmatch.h>

void job_set(struct job *j, const char *name, const char *value)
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

static int read_limits(struct job *j, struct diag *d)
{
	const struct options *o = &j->options;
	uint64_t ignored;

	if (read_number('N', o->count, UINT64_MAX, &j->count_limit, d) < 0 ||
	    read_number('B', o->max_args, UINT32_MAX, &ignored, d) < 0 ||
	    read_number('K', o->max_depth, UINT32_MAX, &ignored, d) < 0)
		return -1;

	const char *wrong =
		o->time ? read_quantity(o->time, MEASURE_TIME, NS_PER_SEC, &j->time_limit) : NULL;

	if (wrong)
		return diag_fail(d, "-T '%s' %s", o->time, wrong);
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
			job_set(j, settings[i].name, settings[i].value);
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
	return split_words(&j->arena, operand, ", \t\n");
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
			job_set(j, "redraw", name + strlen("tick-"));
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
		strings words = split_words(&j->arena, *list, ", \t\n");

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
	if (job_read_filters(j, d) < 0 || read_limits(j, d) < 0 || job_read_caps(j, d) < 0 ||
	    read_code(j, "-t", &o->tests, &r->tests, d) < 0 ||
	    read_code(j, "-E", &o->details, &r->details, d) < 0)
		return -1;
	copy_settings(j);
	if (o->is_dtrace)
		return dtrace_request(j, d);
	if (o->record && !o->profiles.count && !o->script && !o->probes)
		vec_push(&j->arena, &j->options.profiles, LIGHT_RECORDER);
	if (ask_profiles(j, d) < 0)
		return -1;
	if (!o->script)
		return r->questions.count ? 0 : ask(j, NULL, d);
	if (!r->questions.count && (r->tests.count || r->details.count || r->minimum || o->hist))
		return diag_fail(
			d,
			"-t, -E, --min and --hist change a profile, not a script; edit the script");
	r->script = job_read_script(j, o->script, d);
	return r->script ? 0 : -1;
}

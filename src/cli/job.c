#include "cli/job.h"

#include "analyze/analyze.h"
#include "cli/privileges.h"
#include "output/json.h"
#include "output/sink.h"
#include "resolve/deferred.h"
#include "resolve/frames.h"
#include "system/symbols/symbols.h"

#include <ctype.h>
#include <unistd.h>

static const char *macro_text(const struct job *j, const char *name)
{
	vec_each(m, &j->world.macros)
		if (streq(m->name, name))
			return m->text;
	return NULL;
}

/* A description may hold macros, as in pid$target:::entry and syscall::$$1:entry. */
static int match(void *job, const char *description, probes *out, struct diag *d)
{
	struct job *j = job;
	const char *done = "";

	for (const char *at; (at = strchr(description, '$'));) {
		const char *start = at + 1 + (at[1] == '$');
		size_t length = strspn(start, isdigit((unsigned char)*start)
						      ? "0123456789"
						      : "abcdefghijklmnopqrstuvwxyz");
		const char *name = arena_strndup(&j->arena, start, length);
		const char *text = macro_text(j, name);

		if (!text)
			return diag_fail(
				d, "$%s has no value; %s", name,
				streq(name, "target")
					? "name a process with --run, -c or -p after the probe"
					: "give the script its arguments after the options");
		done = arena_printf(&j->arena, "%s%.*s%s", done, (int)(at - description),
				    description, text);
		description = start + length;
	}
	return catalog_match(&j->catalog, arena_printf(&j->arena, "%s%s", done, description), out,
			     d);
}

static const struct btf *types(void *job, struct diag *d)
{
	return kernel_btf(&((struct job *)job)->kernel, d);
}

/* Without the privileges to trace, the script is only being checked, and any address will do. */
static int find_symbol(void *job, const char *module, const char *name, uint64_t *address,
		       bool *is_code, struct diag *d)
{
	struct nearest near = { .typed = name };
	bool has_data = false;
	struct symbol s;

	*address = 1;
	if (privileges_missing(TRACING))
		return 0;
	if (symbols_require(d) < 0)
		return -1;
	for (size_t cursor = 0; symbol_next(&cursor, &s);) {
		if (streq(s.name, name) &&
		    (!*module || streq(module, *s.module ? s.module : "vmlinux"))) {
			*address = s.start;
			*is_code = s.is_code;
			return 0;
		}
		has_data |= streq(s.name, "init_task");
	}
	if (!has_data)
		return diag_unsupported(d,
					"this kernel gives no address for `%s, as it lists only "
					"its functions; boot one with CONFIG_KALLSYMS_ALL=y, or "
					"reach the data from args[] or curthread",
					name);
	for (size_t cursor = 0; symbol_next(&cursor, &s);)
		nearest_offer(&near, s.name);
	return diag_fail(d, "this kernel has no symbol %s`%s%s", module, name,
			 nearest_hint(&near, "; /proc/kallsyms lists those that it has"));
}

static int find_code_bounds(void *job, addresses *out, struct diag *d)
{
	struct arena *a = &((struct job *)job)->arena;
	struct symbol s;

	if (privileges_missing(TRACING))
		return 0;
	for (size_t cursor = 0; symbol_next(&cursor, &s);) {
		if (!s.is_code || frame_is_plumbing(s.name))
			continue;
		if (!out->count || out->at[out->count - 1] < s.start) {
			vec_push(a, out, s.start);
			vec_push(a, out, s.end);
		}
		out->at[out->count - 1] = s.end;
	}
	return symbols_require(d);
}

void job_init(struct job *j)
{
	j->catalog = (struct catalog){ &j->arena, &j->kernel };
	j->store = (struct store){ &j->arena };
	j->world = (struct world){ .deferred_functions = deferred_functions,
				   .derived_kinds = derived_kinds,
				   .match = match,
				   .kernel_types = types,
				   .kernel_symbol = find_symbol,
				   .code_bounds = find_code_bounds,
				   .context = j };
}

void job_free(struct job *j)
{
	program_free(&j->program);
	filters_free(&j->filters);
	kernel_free(&j->kernel);
	arena_release(&j->arena);
}

bool job_colour(const struct job *j, int fd)
{
	const char *no_colour = getenv("NO_COLOR");

	if (j->options.json && fd != STDERR_FILENO)
		return false;
	return j->options.colour || (is_capable_terminal(fd) && !(no_colour && *no_colour));
}

bool job_output_colour(const struct job *j)
{
	bool to_file = j->options.output && !streq(j->options.output, "-");

	return job_colour(j, to_file ? -1 : STDOUT_FILENO);
}

void begin_json_row(struct buf *out)
{
	json_begin(out, "row", now_ns() + wall_offset_ns());
}

static void define(struct job *j, const char *name, const char *text)
{
	vec_push(&j->arena, &j->world.macros, ((struct macro){ name, text }));
}

void job_define_macros(struct job *j, int target)
{
	const struct options *o = &j->options;
	const struct {
		const char *name;
		long value;
	} ids[] = { { "pid", getpid() },  { "ppid", getppid() }, { "pgid", getpgrp() },
		    { "sid", getsid(0) }, { "uid", getuid() },	 { "euid", geteuid() },
		    { "gid", getgid() },  { "egid", getegid() } };

	j->world.macros.count = 0;
	define(j, "console", job_output_colour(j) ? "1" : "0");
	define(j, "dtrace", o->is_dtrace ? "1" : "0");
	define(j, "recording", o->record ? "1" : "0");
	define(j, "light", job_is_light(j) ? "1" : "0");
	define(j, "last_words", o->last_words || !(o->metrics || job_is_light(j)) ? "1" : "0");
	define(j, "0", o->script ? o->script : o->is_dtrace ? "dtrace" : "dwatch");
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		define(j, ids[i].name, arena_printf(&j->arena, "%ld", ids[i].value));
	if (target)
		define(j, "target", arena_printf(&j->arena, "%d", target));
	else if (o->pid && parse_digits(o->pid, &(uint64_t){ 0 }))
		define(j, "target", o->pid);
	for (size_t i = 0; i < o->operands.count; i++)
		define(j, arena_printf(&j->arena, "%zu", i + 1), o->operands.at[i]);
}

static int compose_and_compile(struct job *j, const struct request *r, struct diag *d)
{
	program_free(&j->program);
	j->source = compose(&j->arena, r, d);
	return j->source ? compile(&j->arena, j->source, &j->world, &j->program, d) : -1;
}

static bool compiles_alone(struct job *j, const struct question *q)
{
	struct request alone = { 0 };
	struct diag ignored = { 0 };

	vec_push(&j->arena, &alone.questions, *q);
	return compose_and_compile(j, &alone, &ignored) == 0;
}

/* Only compiling tells whether the suffix of a profile's name is valid, so a name such as
 * slow-CONNECT is tried again in the other case. Returns whether that has helped. */
static bool change_case_of_suffix(struct job *j, struct question *q)
{
	int (*const cases[])(int) = { tolower, toupper };
	const struct profile *typed = q->profile;

	if (!typed || !*typed->suffix || compiles_alone(j, q))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *other = arena_new(&j->arena, struct profile);
		char *name = arena_printf(&j->arena, "%s", typed->name);

		for (char *at = name + strlen(name) - strlen(typed->suffix); *at; at++)
			*at = (char)cases[i]((unsigned char)*at);
		q->profile = other;
		if (profile_select(&j->arena, typed->file, name, true, other) &&
		    compiles_alone(j, q))
			return true;
	}
	q->profile = typed;
	return false;
}

static int compile_request(struct job *j, struct diag *d)
{
	bool has_changed = false;

	if (compose_and_compile(j, &j->request, d) == 0)
		return 0;

	const struct source *faulty = j->source;

	vec_each(q, &j->request.questions)
		has_changed |= change_case_of_suffix(j, q);
	j->source = faulty;
	if (!has_changed)
		return -1;
	diag_clear(d);
	return compose_and_compile(j, &j->request, d);
}

static int check_recordable(const struct job *j, struct diag *d)
{
	if (j->options.record && !j->program.report)
		return diag_fail(d,
				 "--record keeps events only beside a report; add triage to -X, or "
				 "drop -X for the light recorder");
	if (j->options.replay && j->program.report && j->request.questions.count > 1)
		return diag_fail(d,
				 "a replay makes one report and nothing else; ask for each alone");
	return 0;
}

static int check_stacks(const struct job *j, struct diag *d)
{
	const struct options *o = &j->options;

	if ((o->folded || o->flame) && !(j->program.report && report_has_stacks(j->program.report)))
		return diag_fail(d, "%s needs a report that has stacks; use -X cpu or -X why",
				 o->folded ? "--folded" : "--flame");
	if (o->folded && o->json)
		return diag_fail(d, "--folded and --json each replace the report's text; drop one");
	if (o->flame && streq(o->flame, "-") && !o->output)
		return diag_fail(d,
				 "the flame graph and the report would both go to standard "
				 "output; give --flame a file, or send the report to one with -o");
	return 0;
}

int job_compile(struct job *j, int target, struct diag *d)
{
	job_define_macros(j, target);
	j->world.wants_fields = j->options.json || j->options.command || j->options.record;
	j->world.wants_metrics = j->options.metrics;
	j->catalog.is_destructive = j->options.destructive;
	j->world.records = j->options.record;
	j->world.destructive = j->options.destructive;
	j->world.is_dtrace = j->options.is_dtrace;
	deferred_spell_as_dtrace(j->options.is_dtrace);
	j->world.counts_events = j->count_limit;
	j->world.filters_text = j->filters.can_reject;
	j->world.filters_owners = filters_need_owners(&j->filters);
	if (!j->world.library.count && store_library(&j->store, &j->world.library, d) < 0)
		return -1;
	if (compile_request(j, d) < 0)
		return -1;
	if (check_recordable(j, d) < 0)
		return -1;
	if (check_stacks(j, d) < 0)
		return -1;
	if (settings_read(&j->program, &j->settings, d) < 0)
		return -1;
	j->settings.layout.is_dtrace = j->options.is_dtrace;
	return 0;
}

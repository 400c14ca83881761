#include "cli/job.h"

#include "output/json.h"
#include "output/sink.h"
#include "resolve/deferred.h"

#include <ctype.h>
#include <unistd.h>

void job_init(struct job *j)
{
	j->catalog = (struct catalog){ &j->arena, &j->kernel };
	j->store = (struct store){ &j->arena };
	job_init_world(j);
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
	if (compile_request(j, d) < 0 || check_recordable(j, d) < 0 || check_stacks(j, d) < 0 ||
	    settings_read(&j->program, &j->settings, d) < 0)
		return -1;
	j->settings.layout.is_dtrace = j->options.is_dtrace;
	return 0;
}

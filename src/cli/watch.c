/* The main job: compile, load, watch, and work out the exit status. */
#include "cli/job.h"

#include "cli/privileges.h"
#include "kernel/features.h"
#include "output/notice.h"
#include "resolve/resolver.h"
#include "run/session.h"
#include "run/signals.h"
#include "system/container/jail.h"
#include "system/process.h"
#include "track/process/process.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define USER_ROWS_FACTOR 16 /* user space keeps this many times the kernel's bytes of rows */

static void say(const char *verb, const char *label, const char *value)
{
	if (value)
		notice_info("%s %s: %s ...", verb, label, value);
}

static void add_probe(struct buf *list, const char *probe)
{
	buf_printf(list, "%s%s", list->length ? ", " : "", probe);
}

static void say_probes(struct job *j)
{
	CLEANUP(buf_free) struct buf watched = { 0 };

	if (j->options.script)
		add_probe(&watched, j->options.script);
	vec_each(q, &j->request.questions) {
		strings list = question_probes(&j->arena, q);
		const char *directory = q->profile ? q->profile->file->directory : NULL;

		vec_each(probe, &list)
			add_probe(&watched, *probe);
		if (q->profile)
			notice_info("Sourcing %s profile [%s%s]", q->profile->name,
				    directory ? "found in " : "built in",
				    directory ? directory : "");
	}
	notice_info("Watching '%s' ...", buf_text(&watched));
}

/* In FreeBSD's words. */
static void say_options(const struct job *j)
{
	const struct options *o = &j->options;

	vec_each(test, &o->tests)
		say("Setting", "test", *test);
	vec_each(name, &o->names)
		say("Setting", "execname", *name);
	say("Setting", "jid", j->settings.jail);
	say("Setting", "output", o->output);
	say("Setting", "timeout", o->time);
	say("Setting", "verbose", o->verbose ? "on" : NULL);
	say("Filtering", "execregex", o->details_regex);
	say("Filtering", "filter", o->regex);
	say("Filtering", "group", o->group);
	say("Filtering", "cmd", o->command);
	say("Filtering", "pid", o->pid);
	say("Filtering", "user", o->user);
	say("Filtering", "count", o->count);
}

static void warn_of_doubts(const struct dw_config *config)
{
	for (uint32_t i = 0; i < config->pid_count; i++)
		if (kill(config->pids[i], 0) < 0 && errno == ESRCH)
			notice_warn("there is no process %d now; check the pid with ps",
				    config->pids[i]);
}

static bool passes_names(const void *config, const char *name)
{
	return filters_pass_name(config, name);
}

static void warn_of_unmet_names(struct tracer *t)
{
	const struct dw_config *config = tracer_config(t);

	if (config->name_count && !tracer_state(t)->name_was_met &&
	    !process_any_named(passes_names, config))
		notice_warn("-k matched no process that a probe saw or that runs now; 'ps -e' "
			    "lists their names");
}

/* Called once every probe is live. */
static void announce(void *job)
{
	struct job *j = job;

	if (j->options.is_dtrace)
		dtrace_announce(j);
	say_probes(j);
	say_options(j);
	warn_of_doubts(&j->settings.config);
	if (j->program.follows_frame_pointers)
		notice_warn("ucaller and ustackdepth are right in a computation only for code with "
			    "frame pointers; print them or make them keys instead");
}

static bool reads_stdin(const struct options *o)
{
	const strings *lists[] = { &o->details, &o->tests };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_each(text, lists[i])
			if (streq(*text, "-"))
				return true;
	vec_each(part, &o->parts)
		if (part->letter == 's' && streq(part->text, "-"))
			return true;
	return o->script && streq(o->script, "-");
}

static void set_jail(void *tracer, uint64_t cgroup, bool is_chosen)
{
	tracer_set_jail(tracer, cgroup, is_chosen);
}

static int follow_jail(struct jail *jail, struct tracer *t, struct diag *d)
{
	CLEANUP(buf_free) struct buf pods = { 0 };

	jail_describe(jail, &pods);
	if (pods.length)
		notice_info("Following %s ...", buf_text(&pods));
	return jail_follow(jail, set_jail, t, d);
}

/* A report ends by itself, unless something else says when. */
static void plan_report(struct job *j, struct session *s)
{
	const struct options *o = &j->options;
	bool is_periodic = o->metrics || (o->record && job_is_light(j));
	bool is_once = j->program.report && !is_periodic;
	bool has_terminal_to_itself = !o->quiet && !s->child->is_ours && !s->output->has_events &&
				      is_capable_terminal(STDERR_FILENO);

	if (is_once && !o->time && !o->run && !o->bound_command && !o->bound_pid)
		s->time_limit =
			j->settings.redraw ? j->settings.redraw : j->program.report->interval;
	s->reporting = (struct reporting){ job_scope(j, s->child, tracer_config(s->tracer)->pidns),
					   o->record,
					   s->time_limit,
					   o->verbose,
					   .is_folded = o->folded,
					   .flame_path = o->flame,
					   .html_path = o->html,
					   .shows_progress = is_once && has_terminal_to_itself,
					   .is_periodic = is_periodic,
					   .caps = j->caps };
}

/* After -N or -T the command runs on. Death by Ctrl-C is no failure. */
static int await_command(const struct session *s)
{
	struct child *c = s->child;

	while (!c->is_reaped && (!stop_signal || child_has_ended(c)))
		child_wait(c);
	if (!c->is_reaped && stop_was_sent)
		kill(c->pid, stop_signal);

	bool has_answered_key = s->ending == ENDED_BY_SIGNAL && command_was_interrupted &&
				!stop_was_sent && c->is_reaped;

	if (s->ending != ENDED_BY_CHILD && !has_answered_key)
		return s->exit_status;
	return command_was_interrupted && child_wait(c) == 128 + SIGINT ? 0 : child_wait(c);
}

/* A command that only bounds the time ends with the watch. */
static int finish(const struct job *j, const struct session *s, struct diag *d)
{
	struct child *c = s->child;
	int status = s->exit_status;

	if (c->is_released && j->options.run)
		status = await_command(s);
	else if (c->is_released && s->ending == ENDED_BY_CHILD)
		child_wait(c);
	else if (c->is_released)
		kill(c->pid, SIGTERM);
	if (j->options.is_dtrace && s->ending == ENDED_BY_CHILD && !s->output->layout.quiet)
		fprintf(stderr, "dtrace: pid %d has exited\n", c->pid);
	return child_has_failed(c, d) ? -1 : status;
}

static int trace(struct job *j, struct child *child, struct diag *d)
{
	const struct options *o = &j->options;
	struct dw_config *config = &j->settings.config;
	CLEANUP(jail_free) struct jail jail = NO_JAIL;

	if (j->settings.jail && jail_find(&jail, j->settings.jail, &config->jail, d) < 0)
		return -1;
	config->names_cgroups = o->json || o->record;
	config->child = child->is_ours ? child->pid : 0;
	config->child_mark = o->run ? DW_MARK_RUN : 0;

	const uint64_t *roots = j->program.report ? job_move_pids_to_kernel(j) : NULL;

	config->marks_descendants = roots != NULL;
	config->marking = o->run || o->command || j->program.runs_commands ||
			  config->marks_descendants || config->marks_names;
	config->filters |= o->run ? DW_FILTER_RUN : 0;

	struct tracer *t =
		tracer_load(&j->program, config, &provider_process, &j->kernel, FREE_TYPES, d);

	if (!t)
		return -1;
	if ((roots && tracked_choose_pids(t, roots, d) < 0) || follow_jail(&jail, t, d) < 0) {
		tracer_free(t);
		return -1;
	}

	struct output out = {
		.program = &j->program,
		.filters = &j->filters,
		.names = resolver_new(t),
		.layout = j->settings.layout,
		.speculations = { j->settings.speculation_size },
		.backlog = { j->settings.buffer_policy, j->settings.buffer_size },
		.sink = { .give_up = &stop_is_late },
		.json = o->json,
		.hides_events = (o->quiet && o->command) || (o->record && job_is_light(j)),
		.limit = j->count_limit,
		.aggs = { session_collect, NULL, USER_ROWS_FACTOR * (size_t)config->rows_size },
		.screen = { j->settings.redraw, o->quiet }
	};
	struct session s = { t, &out, child, j->time_limit, announce, j };

	out.aggs.context = &s;

	bool is_open = output_open(&out, o->output, o->command, d) == 0;

	signals_end_tidily();
	if (is_open && (!o->metrics || (out.metrics = metrics_open(o->metrics, d)))) {
		plan_report(j, &s);
		out.colour = job_output_colour(j);
		if (reporting_open(&s.reporting, t, &out, d) == 0 && session_run(&s, d) == 0)
			warn_of_unmet_names(t);
	}
	reporting_close(&s.reporting, d);
	output_close(&out, d);
	resolver_free(out.names);
	jail_free(&jail);
	tracer_free(t);
	return diag_failed(d) ? -1 : finish(j, &s, d);
}

/* Bad input is reported before sudo asks for a password, unless it has to be read from stdin. */
int command_watch(struct job *j, struct diag *d)
{
	CLEANUP(child_free) struct child child = NO_CHILD;
	uint64_t missing = privileges_missing(TRACING);

	if (missing && reads_stdin(&j->options))
		return privileges_gain(missing, j->argv, d);
	if (job_request(j, d) < 0 || job_check_pids(j, d) < 0 ||
	    job_prepare_child(j, &child, d) < 0)
		return -1;
	signals_catch();
	if (!missing)
		kernel_read_ahead(&j->kernel);
	if ((!missing && features_check(d) < 0) || job_compile(j, child.pid, d) < 0 ||
	    job_check_html(j, d) < 0)
		return -1;
	missing = privileges_missing(tracer_needs(&j->program));
	if (missing) {
		child_free(&child);
		return privileges_gain(missing, j->argv, d);
	}
	notice_configure(j->options.quiet || j->options.is_dtrace, job_colour(j, STDERR_FILENO));
	return trace(j, &child, d);
}

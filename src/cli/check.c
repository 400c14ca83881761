/* --check: load every profile against the running kernel, and attach none. */
#include "cli/job.h"

#include "cli/privileges.h"
#include "kernel/features.h"
#include "load/tracer.h"
#include "output/json.h"
#include "track/process/process.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORKERS 8

/* The verifier takes most of the time, so each CPU gets a process and a share of the names. */
struct worker {
	pid_t pid;
	FILE *verdicts; /* a struct diag for each of its names */
};

static void try_profile(struct job *j, const char *name, struct diag *d)
{
	struct profile *p = arena_new(&j->arena, struct profile);

	j->request = (struct request){ 0 };
	if (store_find(&j->store, name, p, d) < 0)
		return;
	vec_push(&j->arena, &j->request.questions, ((struct question){ p }));
	if (job_compile(j, 0, d) == 0)
		tracer_verify(&j->program, &j->settings.config, &provider_process, &j->kernel, d);
}

static void report(const struct job *j, const char *name, struct diag *why)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	const char *verdict = !diag_failed(why)	 ? "ok"
			      : why->unsupported ? "unsupported"
						 : "failed";

	if (!j->options.verbose)
		why->text[strcspn(why->text, "\n")] = '\0';
	if (j->options.json) {
		begin_json_row(&line);
		json_text(&line, "profile", name);
		json_text(&line, "status", verdict);
		json_text(&line, "reason", diag_failed(why) ? why->text : NULL);
		json_end(&line);
	} else {
		buf_printf(&line, "%s %s%s%s\n", name, verdict, diag_failed(why) ? ": " : "",
			   why->text);
	}
	fputs(buf_text(&line), stdout);
	fflush(stdout);
}

static size_t worker_count(size_t names)
{
	cpu_set_t cpus;
	size_t count =
		sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_WORKERS : (size_t)CPU_COUNT(&cpus);

	count = MIN(count, MAX_WORKERS);
	return MIN(count, names);
}

/* One worker checks every `step`th name, starting at `first`. */
static int start_worker(struct job *j, struct worker *w, const strings *names, size_t first,
			size_t step, struct diag *d)
{
	int ends[2];

	if (pipe(ends) < 0 || !(w->verdicts = fdopen(ends[0], "r")) || (w->pid = fork()) < 0)
		return diag_fail(
			d,
			"cannot start a process to check the profiles: %s; see 'ulimit -u' "
			"and 'ulimit -n'",
			strerror(errno));
	if (w->pid) {
		close(ends[1]);
		return 0;
	}
	close(ends[0]);
	for (size_t i = first; i < names->count; i += step) {
		struct diag why = { 0 };

		try_profile(j, names->at[i], &why);
		if (write(ends[1], &why, sizeof(why)) != sizeof(why))
			break;
	}
	_exit(0);
}

/* Returns the exit status. */
static int report_all(struct job *j, const strings *names, struct worker *workers, size_t count)
{
	int status = 0;

	for (size_t i = 0; i < names->count; i++) {
		struct diag why;

		if (fread(&why, sizeof(why), 1, workers[i % count].verdicts) != 1) {
			diag_clear(&why);
			diag_set(&why, false,
				 "the process that was to check it has died; try it alone with -X");
		}
		status |= diag_failed(&why) && !why.unsupported;
		report(j, names->at[i], &why);
	}
	return status;
}

int command_check(struct job *j, struct diag *d)
{
	uint64_t missing = privileges_missing(TRACING);
	struct worker workers[MAX_WORKERS] = { 0 };
	strings names = { 0 };
	int status = 0;

	if (job_filter_lines(j, d) < 0 || job_profile_names(j, &names, d) < 0)
		return -1;
	if (missing)
		return privileges_gain(missing, j->argv, d);
	if (features_check(d) < 0 || !kernel_types(&j->kernel, d))
		return -1;
	names = job_passing_names(j, names.count ? names : store_names(&j->store));

	size_t count = worker_count(names.count);

	for (size_t i = 0; i < count && !status; i++)
		status = start_worker(j, &workers[i], &names, i, count, d);
	if (!status && count)
		status = report_all(j, &names, workers, count);
	for (size_t i = 0; i < count; i++)
		if (workers[i].verdicts)
			fclose(workers[i].verdicts);
	for (size_t i = 0; i < count; i++)
		if (workers[i].pid > 0)
			waitpid(workers[i].pid, NULL, 0);
	return status;
}

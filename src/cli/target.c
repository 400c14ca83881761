/* The process of --run, or of -c or -p after the probe: $target, whose end ends the watch. */
#include "cli/job.h"

#include <wordexp.h>

static int prepare_command(struct job *j, struct child *c, struct diag *d)
{
	wordexp_t words;

	if (wordexp(j->options.bound_command, &words, WRDE_NOCMD) != 0)
		return diag_fail(d, "-c takes a program and its arguments, not shell syntax; write "
				    "-c \"sh -c '...'\"");

	int result = words.we_wordc ? child_prepare(c, words.we_wordv, d)
				    : diag_fail(d, "-c needs a command; write -c 'CMD ARG...'");

	c->name = j->options.bound_command;
	wordfree(&words);
	return result;
}

static int prepare_child(struct job *j, struct child *c, struct diag *d)
{
	const struct options *o = &j->options;
	uint64_t pid;

	if (o->run)
		return child_prepare(c, o->run, d);
	if (o->bound_command)
		return prepare_command(j, c, d);
	if (!o->bound_pid)
		return 0;
	if (!parse_digits(o->bound_pid, &pid) || pid > INT32_MAX)
		return diag_fail(d, "-p '%s' after the probe is not a pid; use digits only",
				 o->bound_pid);
	return child_adopt(c, (pid_t)pid, d);
}

int job_prepare_child(struct job *j, struct child *c, struct diag *d)
{
	if (prepare_child(j, c, d) < 0)
		return -1;
	j->catalog.waiting_pid = c->is_ours ? c->pid : 0;
	j->catalog.waiting_program = c->path;
	return 0;
}

/* Runs the command that the options choose, and prints the one message if it fails. */
#include "cli/job.h"

#include "load/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int dispatch(struct job *j, int argc, struct diag *d)
{
	const struct options *o = &j->options;

	vec_each(setting, &o->environment)
		putenv((char *)*setting);
	if (o->version)
		return puts("dwatch: " VERSION) < 0;
	if (o->is_dtrace && o->list_probes)
		return command_list_as_dtrace(j, d);
	if (o->help)
		return command_help(j, d);
	if (o->list_probes)
		return command_list_probes(j, d);
	if (o->list_profiles)
		return command_list_profiles(j, d);
	if (o->explain)
		return command_explain(j, d);
	if (o->check)
		return command_check(j, d);
	if (o->dump || o->compile_only || o->list_code)
		return command_compile(j, d);
	if (o->replay || o->since || o->until)
		return command_replay(j, d);
	return argc > 1 ? command_watch(j, d) : command_overview(j, d);
}

/* A message may quote what the user typed, which must not drive the terminal. */
static void print_error(const char *name, const char *text)
{
	CLEANUP(buf_free) struct buf line = { 0 };

	buf_add_escaped_but(&line, text, strlen(text), "\n\\");
	fprintf(stderr, "%s: %s\n", name, buf_text(&line));
}

/* If a standard stream is closed, the next file to be opened would take its number and be sent the
 * events. The placeholders fail when they are written to, and a command starts without them. */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	CLEANUP(job_free) struct job job = { .argv = argv };
	struct diag d = { 0 };

	reserve_standard_streams();
	hooks_silence_libbpf();
	job_init(&job);

	bool is_dtrace = options_are_dtrace(argv);
	int status = is_dtrace ? options_parse_dtrace(&job.arena, &job.argv, &job.options, &d)
			       : options_parse(&job.arena, argv, &job.options, &d);
	bool is_misused = status < 0;

	if (status == 0)
		status = dispatch(&job, argc, &d);
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		status = diag_fail(&d, "cannot write to standard output: %s", strerror(errno));
	if (status >= 0)
		return status;
	print_error(is_dtrace ? "dtrace" : "dwatch", d.text);
	if (job.options.dump && job.options.compile_only && job.options.verbose)
		job_show_error(&job, &d);
	return is_dtrace && is_misused ? 2 : 1;
}

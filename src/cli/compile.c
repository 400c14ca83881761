/* -d and -e: print or compile the program and stop. With -v too, list it around an error. */
#include "cli/job.h"

#include "cli/privileges.h"
#include "kernel/features.h"
#include "load/tracer.h"
#include "track/process/process.h"

#include <stdio.h>
#include <unistd.h>

#define AROUND 10 /* lines on each side of an error */

/* With the privileges for it, -e also asks the kernel's verifier. */
int command_compile(struct job *j, struct diag *d)
{
	CLEANUP(child_free) struct child child = NO_CHILD;
	const struct options *o = &j->options;

	if (job_request(j, d) < 0 || job_prepare_child(j, &child, d) < 0)
		return -1;
	if (o->compile_only && !privileges_missing(TRACING) && features_check(d) < 0)
		return -1;
	if (job_compile(j, child.pid, d) < 0)
		return -1;
	if (o->list_code) {
		CLEANUP(buf_free) struct buf text = { 0 };

		program_list(&text, &j->program);
		return fputs(buf_text(&text), stdout) < 0;
	}
	if (!o->compile_only) {
		fputs(j->source->text, stdout);
		return 0;
	}
	if (privileges_missing(tracer_needs(&j->program)))
		return 0;
	return tracer_verify(&j->program, &j->settings.config, &provider_process, &j->kernel, d);
}

static bool holds(const struct source *s, const char *at)
{
	return s && (uintptr_t)at - (uintptr_t)s->text <= s->length;
}

/* The code of -t and -E is parsed by itself before it becomes part of the program. */
static const struct source *source_of(const struct job *j, const char *at)
{
	const sources *lists[] = { &j->request.tests, &j->request.details };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_each(s, lists[i])
			if (holds(*s, at))
				return *s;
	return holds(j->source, at) ? j->source : NULL;
}

void job_show_error(const struct job *j, const struct diag *d)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	const struct source *s = source_of(j, d->at);
	bool colour = job_colour(j, STDERR_FILENO);

	if (!s)
		return;

	unsigned faulty = place_line((struct place){ s, d->at }), line = 1;

	for (const char *at = s->text; *at && line <= faulty + AROUND; line++) {
		const char *end = at + strcspn(at, "\n");

		if (line + AROUND >= faulty) {
			buf_printf(&out, "%s%c%4u ", colour && line == faulty ? "\033[31m" : "",
				   line == faulty ? '>' : ' ', line);
			source_add_excerpt(&out, at, end);
			buf_add_text(&out, colour && line == faulty ? "\033[39m\n" : "\n");
		}
		at = end + (*end != '\0');
	}
	fputs(buf_text(&out), stderr);
}

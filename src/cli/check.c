/* --check: load every profile against the running kernel, and attach none. */
#include "cli/job.h"

#include "cli/privileges.h"
#include "load/tracer.h"
#include "output/json.h"

#include <stdio.h>

static void try_profile(struct job *j, const char *name, struct diag *d)
{
	struct profile *p = arena_new(&j->arena, struct profile);

	j->request = (struct request){ 0 };
	if (store_find(&j->store, name, p, d) < 0)
		return;
	vec_push(&j->arena, &j->request.questions, ((struct question){ p }));
	if (job_compile(j, 0, d) == 0)
		tracer_free(tracer_load(&j->program, &j->settings.config, &j->kernel, d));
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
		json_begin(&line, "row", now_ns() + wall_offset_ns());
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

/* With -X, only those. */
static strings names_to_check(struct job *j)
{
	strings names = { 0 };

	vec_each(list, &j->options.profiles) {
		char *rest = arena_printf(&j->arena, "%s", *list);

		for (char *name; (name = strsep(&rest, ","));)
			vec_push(&j->arena, &names, name);
	}
	return names.count ? names : store_names(&j->store);
}

int command_check(struct job *j, struct diag *d)
{
	uint64_t missing = privileges_missing(TRACING);
	strings names = names_to_check(j);
	int status = 0;

	if (j->options.regex &&
	    filters_set(&j->filters, FILTER_LINE, j->options.regex, false, d) < 0)
		return -1;
	if (missing)
		return privileges_gain(missing, j->argv, d);
	if (!kernel_btf(&j->kernel, d))
		return -1;
	vec_each(name, &names) {
		struct diag why = { 0 };

		if (!filters_pass_line(&j->filters, *name, NULL))
			continue;
		try_profile(j, *name, &why);
		status |= diag_failed(&why) && !why.unsupported;
		report(j, *name, &why);
	}
	return status;
}

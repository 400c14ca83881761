/* What a report covers, in words. */
#include "cli/job.h"

static void add_option(struct buf *out, char letter, const char *value)
{
	if (value)
		buf_printf(out, "%s-%c %s", out->length ? " " : "", letter, value);
}

const char *job_filter_words(struct job *j)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	const struct options *o = &j->options;

	add_option(&out, 'p', o->pid);
	vec_each(name, &o->names)
		add_option(&out, 'k', *name);
	add_option(&out, 'u', o->user);
	add_option(&out, 'g', o->group);
	add_option(&out, 'j', o->jail);
	return out.length ? arena_printf(&j->arena, "%s", buf_text(&out)) : NULL;
}

/* A command's arguments stay out of it, since it is recorded. */
const char *job_scope(struct job *j, const struct child *c, bool is_in_pid_namespace)
{
	const char *filters = job_filter_words(j);

	if (j->options.run)
		return arena_printf(&j->arena, "%s[%d] and its descendants%s%s", basename(c->path),
				    c->pid, filters ? ", if they match " : "",
				    filters ? filters : "");
	if (filters)
		return arena_printf(&j->arena, "the processes that match %s", filters);
	return is_in_pid_namespace ? "the processes in dwatch's pid namespace"
				   : "the whole machine";
}

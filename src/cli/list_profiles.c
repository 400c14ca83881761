/* -Q: the profiles' names, or what each shows. */
#include "cli/job.h"

#include "output/json.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define GAP 3 /* between columns */
#define TAB 8

static size_t terminal_width(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* The part that -r has matched is shown in colour. */
static void add_name(struct job *j, struct buf *out, const char *name, size_t width)
{
	if (!job_colour(j, STDOUT_FILENO) || !filters_pass_line(&j->filters, name, out))
		buf_add_text(out, name);
	buf_fill(out, ' ', width > strlen(name) ? width - strlen(name) : 0);
}

static void add_described(struct job *j, struct buf *out, const char *name, size_t width)
{
	struct diag why = { 0 };
	struct profile p;
	bool found = store_find(&j->store, name, &p, &why) == 0;
	const char *question = found ? profile_words(&p, DECL_QUESTION) : NULL;
	const char *shows = found ? p.invocation->words : "cannot be read; try --explain";

	if (j->options.json) {
		begin_json_row(out);
		json_text(out, "profile", name);
		json_text(out, "question", question);
		json_text(out, "shows", shows);
		json_end(out);
		return;
	}
	add_name(j, out, name, width);
	buf_printf(out, "%s%s(%s)\n", question ? question : "", question ? " " : "", shows);
}

/* FreeBSD's listing. */
static void add_columns(struct job *j, struct buf *out, const strings *names, size_t width)
{
	const struct options *o = &j->options;
	bool framed = !o->quiet && !o->one_per_line;
	size_t room = terminal_width();

	if (framed) {
		buf_add_text(out, "PROFILES:\n");
		room -= MIN(TAB, room);
	}

	size_t columns = o->one_per_line ? 1 : MAX((room + GAP) / width, 1);

	for (size_t i = 0; i < names->count; i++) {
		bool ends_row = (i + 1) % columns == 0 || i + 1 == names->count;

		buf_add_text(out, framed && i % columns == 0 ? "\t" : "");
		add_name(j, out, names->at[i], ends_row ? 0 : width);
		buf_add_text(out, ends_row ? "\n" : "");
	}
}

int command_list_profiles(struct job *j, struct diag *d)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	size_t width = GAP;

	if (job_filter_lines(j, d) < 0)
		return -1;

	strings names = job_passing_names(j, store_names(&j->store));

	vec_each(name, &names)
		width = MAX(width, strlen(*name) + GAP);
	if (j->options.verbose || j->options.json) {
		vec_each(name, &names)
			add_described(j, &out, *name, width);
	} else {
		add_columns(j, &out, &names, width);
	}
	fputs(buf_text(&out), stdout);
	return 0;
}

/* --help, and what dwatch prints when it is run alone. */
#include "cli/job.h"

#include <stdio.h>

#define OPTION_COLUMN 28
#define QUESTION_COLUMN 44

int command_help(struct job *j, struct diag *d)
{
	puts("Usage: dwatch [OPTION...] -X PROFILE[,...] [--run CMD ARG...]\n"
	     "       dwatch [OPTION...] PROBE[,...] [-c CMD | -p PID]\n"
	     "       dwatch [OPTION...] -s SCRIPT [ARG...]\n"
	     "Watch what processes and the kernel do. Run dwatch alone for the questions it "
	     "answers.\n");
	for (const struct option_row *row = option_rows; row->name; row++) {
		if (!row->help)
			continue;

		const char *form = arena_printf(
			&j->arena, "%s--%s %s",
			row->letter ? arena_printf(&j->arena, "-%c, ", row->letter) : "    ",
			row->name, row->value_name ? row->value_name : "");

		printf("  %-*s%s\n", OPTION_COLUMN, form, row->help);
	}
	puts("\nThe manual is dwatch(1).");
	return 0;
}

static int by_rank(const void *a, const void *b)
{
	const struct decl *x = *(const struct decl *const *)a, *y = *(const struct decl *const *)b;

	return x->number != y->number ? (x->number > y->number ? 1 : -1) : strcmp(x->name, y->name);
}

/* A profile may be there under several links, so repeats are left out. */
int command_overview(struct job *j, struct diag *d)
{
	decls headlines = { 0 };

	vec_each(f, store_files(&j->store))
		vec_each(decl, &(*f)->decls)
			if ((*decl)->kind == DECL_HEADLINE)
				vec_push(&j->arena, &headlines, *decl);
	if (headlines.count)
		qsort(headlines.at, headlines.count, sizeof(struct decl *), by_rank);
	vec_each(h, &headlines)
		if (h == headlines.at || by_rank(h - 1, h))
			printf("  %-*s dwatch -X %s\n", QUESTION_COLUMN, (*h)->words, (*h)->name);
	puts("\nNarrow with -p PID, -k NAME, -j CONTAINER or --run CMD. dwatch -Qv lists more.");
	fflush(stdout);
	return diag_fail(d, "nothing to watch; ask a question with -X, or see 'dwatch --help'");
}

#include "cli/job.h"

#include <stdio.h>

#define OPTION_COLUMN 28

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

/* What dwatch alone prints: each question, with the first name of its profile. */
int command_overview(struct job *j, struct diag *d)
{
	store_names(&j->store);
	vec_each(f, &j->store.files) {
		struct profile p;

		if (!(*f)->directory && profile_select_first(&j->arena, *f, (*f)->name, &p) &&
		    profile_decl(&p, DECL_QUESTION))
			fprintf(stderr, "  %-44s dwatch -X %s\n",
				profile_decl(&p, DECL_QUESTION)->words, p.invocation->name);
	}
	return diag_fail(d, "nothing to watch; ask a question with -X, or see 'dwatch --help'");
}

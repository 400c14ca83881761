/* --explain: what a profile says of itself. */
#include "cli/job.h"

#include "output/json.h"

#include <stdio.h>

/* On one line, with single spaces. */
static const char *span_text(struct arena *a, struct span s)
{
	char *text = arena_strndup(a, s.start, (size_t)(s.end - s.start)), *to = text;

	for (const char *from = text; *from; from++)
		if (!strchr(" \t\n", *from) || (to > text && to[-1] != ' '))
			*to++ = strchr("\t\n", *from) ? ' ' : *from;
	*to = '\0';
	return text;
}

static const char *label_of(struct arena *a, const struct decl *d)
{
	size_t prefix = strcspn(d->name, "*");

	if (d->kind == DECL_FIELD)
		return arena_printf(a, "this->%s", d->name);
	if (d->kind == DECL_PROCESS)
		return arena_printf(a, "this->pid%s", d->name);
	return d->name[prefix] ? arena_printf(a, "%.*sNAME", (int)prefix, d->name) : d->name;
}

/* A field may be declared once for each of several probes. */
static bool is_repeat(const decls *all, struct decl *const *d)
{
	for (struct decl *const *earlier = all->at; earlier < d; earlier++)
		if ((*earlier)->kind == (*d)->kind && streq((*earlier)->name, (*d)->name))
			return true;
	return false;
}

static void print_list(struct arena *a, const decls *all, enum decl_kind kind, const char *heading)
{
	int width = 0;

	vec_each(d, all)
		if ((*d)->kind == kind)
			width = MAX(width, (int)strlen(label_of(a, *d)));
	if (width)
		printf("\n%s\n", heading);
	vec_each(d, all)
		if ((*d)->kind == kind && !is_repeat(all, d))
			printf("  %-*s  %s\n", width, label_of(a, *d), (*d)->words);
}

static void print_test(struct arena *a, const struct profile *p)
{
	const struct decl *knob = profile_decl(p, DECL_KNOB);
	const struct decl *test = profile_test(p);

	if (knob)
		printf("\nKnob, which --min overrides:\n  %s  the least %s to show; %s by "
		       "default\n",
		       knob->name, span_text(a, knob->value_text), knob->words);
	if (test)
		printf("\nDefault test, which -t replaces:\n  %s\n", span_text(a, test->test_text));
}

static void add_list(struct arena *a, struct buf *out, const char *key, const decls *all,
		     enum decl_kind kind)
{
	json_key(out, key);
	buf_add_char(out, '{');
	vec_each(d, all)
		if ((*d)->kind == kind && !is_repeat(all, d))
			json_text(out, kind == DECL_NAME ? label_of(a, *d) : (*d)->name,
				  (*d)->words);
	buf_add_char(out, '}');
}

static int explain_as_json(struct arena *a, const struct profile *p)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	const struct decl *test = profile_test(p);

	begin_json_row(&out);
	json_text(&out, "profile", p->name);
	json_text(&out, "question", profile_words(p, DECL_QUESTION));
	json_text(&out, "shows", p->invocation->words);
	add_list(a, &out, "names", &p->file->decls, DECL_NAME);
	add_list(a, &out, "knob", &p->decls, DECL_KNOB);
	json_text(&out, "test", test ? span_text(a, test->test_text) : NULL);
	add_list(a, &out, "fields", &p->decls, DECL_FIELD);
	add_list(a, &out, "processes", &p->decls, DECL_PROCESS);
	json_text(&out, "example", profile_words(p, DECL_EXAMPLE));
	json_end(&out);
	fputs(buf_text(&out), stdout);
	return 0;
}

int command_explain(struct job *j, struct diag *d)
{
	struct arena *a = &j->arena;
	struct profile p;

	if (store_find(&j->store, j->options.explain, &p, d) < 0)
		return -1;
	if (j->options.json)
		return explain_as_json(a, &p);

	const char *question = profile_words(&p, DECL_QUESTION);

	if (question)
		printf("%s\n", question);
	printf("%s shows %s.\n", p.name, p.invocation->words);
	print_list(a, &p.file->decls, DECL_NAME, "Names:");
	print_test(a, &p);
	print_list(a, &p.decls, DECL_FIELD, "Fields, for -t, -E, -O and --json:");
	print_list(a, &p.decls, DECL_PROCESS,
		   "Processes, each also with uid, gid and args for pid:");
	printf("\nExample:\n");
	vec_each(example, &p.decls)
		if ((*example)->kind == DECL_EXAMPLE)
			printf("  %s\n", (*example)->words);
	if (!profile_words(&p, DECL_EXAMPLE))
		printf("  dwatch -X %s\n", p.name);
	return 0;
}

/* DTrace's command line, for when dwatch is called by that name. */
#include "cli/job.h"

#include "base/typed.h"
#include "d/syntax/parse.h"

#include <getopt.h>
#include <stdio.h>

#define AS_DTRACE "--as-dtrace" /* sudo runs dwatch by its own name */
#define SETENV "--setenv="
#define USAGE                                                                                      \
	"usage: dtrace [-CeFlqSVwZ] [-c CMD | -p PID] [-o FILE] [-b SIZE]\n"                       \
	"              [-x OPTION[=VALUE]] [-D NAME[=VALUE]] [-U NAME] [-I DIR]\n"                 \
	"              {-s SCRIPT | -n NAME | -f FUNCTION | -m MODULE | -P PROVIDER}...\n"         \
	"              [ARG...]\n"                                                                 \
	"A predicate and actions may follow the probes of -n, -f, -m and -P."

static char *const *after_settings(char *const *argv)
{
	while (*++argv && starts_with(*argv, SETENV))
		continue;
	return argv;
}

bool options_are_dtrace(char *const *argv)
{
	return *argv && (streq(basename(*argv), "dtrace") ||
			 (*after_settings(argv) && streq(*after_settings(argv), AS_DTRACE)));
}

/* The kernel passes all the words of a #! line as one, such as "-q -s". */
static strings split_interpreter_line(struct arena *a, char *const *argv)
{
	const char *first = *argv ? *argv : "", *space = strpbrk(first, " \t");
	bool is_line = *first == '-' && space && argv[1] && first[strlen(first) - 1] == 's' &&
		       !strpbrk(first, "{");
	strings words = { 0 }, own = is_line ? split_words(a, *argv++, " \t") : (strings){ 0 };

	vec_push(a, &words, "dtrace");
	vec_push(a, &words, AS_DTRACE);
	vec_each(word, &own)
		vec_push(a, &words, *word);
	do
		vec_push(a, &words, *argv);
	while (*argv++);
	return words;
}

static int take_option(struct arena *a, int letter, struct options *o, struct diag *d)
{
	static const char flags[] = "CeFlSVw";
	bool *const set[] = { &o->preprocess, &o->compile_only, &o->flow,	&o->list_probes,
			      &o->list_code,  &o->version,	&o->destructive };

	if (strchr(flags, letter)) {
		*set[strchr(flags, letter) - flags] = true;
	} else if (strchr("snfmP", letter)) {
		vec_push(a, &o->parts, ((struct program_part){ (char)letter, optarg }));
		o->script = letter == 's' && !o->script ? optarg : o->script;
	} else if (strchr("DUI", letter)) {
		vec_push(a, &o->cpp_words, arena_printf(a, "-%c%s", letter, optarg));
	} else if (strchr("qZbx", letter)) {
		vec_push(a, &o->settings,
			 letter == 'q'	 ? "quiet"
			 : letter == 'Z' ? "zdefs"
			 : letter == 'b' ? arena_printf(a, "bufsize=%s", optarg)
					 : optarg);
	} else if (letter == 'o') {
		o->output = optarg;
	} else if (letter == ':' || letter == '?') {
		return diag_fail(d,
				 letter == ':' ? "-%c needs a value\n" USAGE
					       : "unknown option '-%c'\n" USAGE,
				 optopt ? optopt : '-');
	} else if (o->bound_command || o->bound_pid) {
		return diag_fail(d, "only one process can be $target; keep one -c or -p");
	} else {
		*(letter == 'c' ? &o->bound_command : &o->bound_pid) = optarg;
	}
	return 0;
}

int options_parse_dtrace(struct arena *a, char ***argv, struct options *o, struct diag *d)
{
	char *const *rest = after_settings(*argv);

	*o = (struct options){ .is_dtrace = true };
	for (char *const *at = *argv + 1; at < rest; at++)
		vec_push(a, &o->environment, *at + strlen(SETENV));

	strings words = split_interpreter_line(a, rest + (*rest && streq(*rest, AS_DTRACE)));
	int count = (int)words.count - 2;

	*argv = (char **)words.at;
	optind = opterr = 0;
	for (int letter;
	     (letter = getopt(count, *argv + 1, "-:CeFlqSVwZb:c:D:f:I:m:n:o:p:P:s:U:x:")) != -1;) {
		if (letter == 1)
			vec_push(a, &o->operands, optarg);
		else if (take_option(a, letter, o, d) < 0)
			return -1;
	}
	while (optind < count)
		vec_push(a, &o->operands, words.at[1 + optind++]);
	if (!o->parts.count && !o->list_probes && !o->version)
		return diag_fail(d, "no probes are given\n" USAGE);
	return 0;
}

/* The parts of a description count from the right, so those of -f, -m and -P get more colons. A
 * clause without a body gets one, since more may follow. */
static int add_part(struct job *j, struct buf *text, struct source *all, struct program_part *part,
		    struct diag *d)
{
	static const char letters[] = "nfmP";
	struct arena *a = &j->arena;
	const struct source *s = part->letter == 's'
					 ? job_read_script(j, part->text, d)
					 : source_new(a, arena_printf(a, "-%c", part->letter),
						      part->text, strlen(part->text), d);
	decls parsed = { 0 };

	if (!s || parse_source(a, s, &parsed, d) < 0)
		return -1;

	const char *done = s->text;

	part->start = text->length;
	vec_push(a, &all->origins, ((struct origin){ text->length, s->name, 1 }));
	vec_each(o, &s->origins)
		vec_push(a, &all->origins,
			 ((struct origin){ text->length + o->offset, o->name, o->line }));
	for (size_t i = 0; part->letter != 's' && i < parsed.count; i++) {
		vec_each(probe, &parsed.at[i]->probes) {
			const char *end = probe->place.at + strlen(probe->text);

			buf_add(text, done, (size_t)(end - done));
			buf_fill(text, ':', (size_t)(strchr(letters, part->letter) - letters));
			done = end;
		}
	}

	const struct decl *last = parsed.count ? parsed.at[parsed.count - 1] : NULL;

	buf_printf(text, "%s\n%s", done,
		   last && last->kind == DECL_CLAUSE && last->text.end[-1] != '}' ? "{ }\n" : "");
	part->end = text->length;
	return 0;
}

/* A value on the command line wins over the script's, so it is given again after that. */
static void add_settings(struct job *j, struct buf *after)
{
	job_set(j, "strsize", "256");
	vec_each(setting, &j->options.settings) {
		const char *equals = strchr(*setting, '=');
		const char *name = arena_strndup(&j->arena, *setting, strcspn(*setting, "="));

		job_set(j, name, equals ? equals + 1 : NULL);
		if (streq(name, "zdefs"))
			buf_add_text(after, "END /0/ { }\n"); /* a run needs some probe */
		if (!equals || has_word("pid execname", name))
			continue;
		buf_printf(after, "#pragma D option %s=", name);
		lex_quote(after, equals + 1);
		buf_add_char(after, '\n');
	}
}

int dtrace_request(struct job *j, struct diag *d)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	struct source *all = arena_new(&j->arena, struct source);

	vec_each(part, &j->options.parts)
		if (add_part(j, &text, all, part, d) < 0)
			return -1;
	vec_push(&j->arena, &all->origins, ((struct origin){ text.length, "-x", 1 }));
	add_settings(j, &text);
	all->name = "the options";
	all->text = arena_strndup(&j->arena, buf_text(&text), text.length);
	all->length = text.length;
	j->request.script = all;
	return 0;
}

void dtrace_announce(struct job *j)
{
	const char *script = strstr(j->source->text, j->request.script->text);

	for (size_t i = 0; !j->settings.layout.quiet && i < j->options.parts.count; i++) {
		const struct program_part *part = &j->options.parts.at[i];
		bool is_file = part->letter == 's';
		size_t count = 0;

		vec_each(class, &j->program.classes)
			vec_each(c, &(*class)->clauses)
				if ((*c)->place.source == j->source &&
				    (*c)->place.at >= script + part->start &&
				    (*c)->place.at < script + part->end)
					count += (*class)->probes.count;
		fprintf(stderr, "dtrace: %s '%.*s' matched %zu probe%s\n",
			is_file ? "script" : "description",
			(int)strcspn(part->text, is_file ? "" : "{/"), part->text, count,
			count == 1 ? "" : "s");
	}
}

static int find_listed(struct job *j, probes *found, struct diag *d)
{
	decls parsed = { 0 };

	if (!j->options.parts.count)
		return catalog_match(&j->catalog, ":", found, d);
	if (dtrace_request(j, d) < 0 || parse_source(&j->arena, j->request.script, &parsed, d) < 0)
		return -1;
	vec_each(decl, &parsed)
		vec_each(probe, &(*decl)->probes)
			if ((size_t)(probe->place.at - j->request.script->text) <
				    j->options.parts.at[j->options.parts.count - 1].end &&
			    j->world.match(j, probe->text, found, d) < 0)
				return -1;
	return 0;
}

int command_list_as_dtrace(struct job *j, struct diag *d)
{
	static const char columns[] = "%5s %10s %17s %33s %s";
	CLEANUP(child_free) struct child child = NO_CHILD;
	CLEANUP(buf_free) struct buf out = { 0 };
	probes found = { 0 };

	if (job_prepare_child(j, &child, d) < 0)
		return -1;
	job_define_macros(j, child.pid);
	j->catalog.reach = REACH_ALL;
	j->catalog.purpose = TO_NAME;
	if (find_listed(j, &found, d) < 0)
		return -1;
	buf_printf(&out, columns, "ID", "PROVIDER", "MODULE", "FUNCTION", "NAME\n");
	vec_each(each, &found) {
		const struct probe *p = *each;
		const char *line =
			arena_printf(&j->arena, columns, arena_printf(&j->arena, "%u", p->number),
				     p->provider, p->module, p->function, p->name);

		if (p->flags & PROBE_UNLISTED)
			continue;
		buf_add_escaped(&out, line, strlen(line));
		buf_add_char(&out, '\n');
	}
	return fputs(buf_text(&out), stdout) < 0;
}

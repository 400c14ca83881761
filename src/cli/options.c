#include "cli/options.h"

#include "base/typed.h"

#include <ctype.h>
#include <getopt.h>

#define AT(member) offsetof(struct options, member)
#define AS_TYPED .is_verbatim = true
#define FIRST_LONG 256

/* clang-format off */
const struct option_row option_rows[] = {
	{ 'X', "profile", "NAME[,...]", OPTION_LIST, AT(profiles), "ask these questions; -Q lists them" },
	{ 0, "run", "CMD ARG...", OPTION_REST, AT(run), "run CMD, and show only it and its descendants" },
	{ 0, "min", "VALUE", OPTION_VALUE, AT(minimum), "the profile's threshold: 250us, 5ms, 2s, 1M" },
	{ 'p', "pid", "PID", OPTION_VALUE, AT(pid), "only these processes: 12,34; or a regex" },
	{ 'k', "name", "NAME", OPTION_LIST, AT(names), "only processes of these names; * may start or end it" },
	{ 'u', "user", "USER", OPTION_VALUE, AT(user), "only this user: a name, a number or a regex" },
	{ 'g', "group", "GROUP", OPTION_VALUE, AT(group), "only this group: a name, a number or a regex" },
	{ 'j', "jail", "JAIL", OPTION_VALUE, AT(jail), "only this container, pod, unit, cgroup or namespace; 0 is the host" },
	{ 'r', "regex", "REGEX", OPTION_VALUE, AT(regex), "only lines that match", AS_TYPED },
	{ 'z', "details-regex", "REGEX", OPTION_VALUE, AT(details_regex), "only events whose details match", AS_TYPED },
	{ 't', "test", "D", OPTION_LIST, AT(tests), "only events for which D holds, in place of the profile's test", AS_TYPED },
	{ 'N', "count", "N", OPTION_VALUE, AT(count), "stop after N events" },
	{ 'T', "timeout", "TIME", OPTION_VALUE, AT(time), "stop after TIME: 30, 5m, 2h" },
	{ 'R', "ancestry", NULL, OPTION_FLAG, AT(ancestry), "show each process's ancestors, and let filters match them" },
	{ 0, "stack", NULL, OPTION_FLAG, AT(stack), "show the kernel and user stack under each event" },
	{ '1', "one-line", NULL, OPTION_FLAG, AT(one_per_line), "one line per event, or per name with -Q" },
	{ 'F', "flow", NULL, OPTION_FLAG, AT(flow), "show the probe of each event" },
	{ 'E', "details", "D", OPTION_LIST, AT(details), "print the details with these statements; - reads stdin", AS_TYPED },
	{ 'B', "max-args", "N", OPTION_VALUE, AT(max_args), "show at most N arguments of a command (64)" },
	{ 'K', "max-depth", "N", OPTION_VALUE, AT(max_depth), "show at most N directories in a vop_ profile (64)" },
	{ 0, "hist", NULL, OPTION_FLAG, AT(hist), "a histogram of the durations or sizes at the end, in place of lines" },
	{ 0, "folded", NULL, OPTION_FLAG, AT(folded), "print the stacks of cpu or why as folded lines, in place of the report" },
	{ 0, "html", "FILE", OPTION_VALUE, AT(html), "also write the report as one page, with a timeline", AS_TYPED },
	{ 0, "flame", "FILE", OPTION_VALUE, AT(flame), "write those stacks to FILE as a flame graph, for a browser", AS_TYPED },
	{ 0, "json", NULL, OPTION_FLAG, AT(json), "one JSON object per line" },
	{ 'o', "output", "FILE", OPTION_VALUE, AT(output), "append the events to FILE", AS_TYPED },
	{ 0, "metrics", "FILE", OPTION_VALUE, AT(metrics), "keep counters and histograms in FILE, for Prometheus", AS_TYPED },
	{ 0, "record", "DIR", OPTION_VALUE, AT(record), "keep the facts in DIR; without -X, a light recorder of them all", AS_TYPED },
	{ 0, "keep", "SIZE|TIME", OPTION_LIST, AT(keep), "cap the recording's size (1G) or age (30d)" },
	{ 0, "last-words", NULL, OPTION_FLAG, AT(last_words), "keep last words also in the recorder and under --metrics" },
	{ 0, "replay", "DIR", OPTION_VALUE, AT(replay), "answer from those facts; needs no root", AS_TYPED },
	{ 0, "since", "TIME", OPTION_VALUE, AT(since), "answer from the recorder's facts since then: 03:10, -15m, yesterday" },
	{ 0, "until", "TIME", OPTION_VALUE, AT(until), "answer from those until then" },
	{ 'O', "command", "CMD", OPTION_VALUE, AT(command), "run CMD for each event, with $TAG and $DETAILS", AS_TYPED },
	{ 'q', "quiet", NULL, OPTION_FLAG, AT(quiet), "no INFO lines or headings; with -O, no events" },
	{ 'v', "verbose", NULL, OPTION_FLAG, AT(verbose), "say more" },
	{ 'y', "color", NULL, OPTION_FLAG, AT(colour), "use colour even if the output is no terminal" },
	{ 'f', "by-function", NULL, OPTION_LETTER, AT(probe_part), "take a bare probe as a function" },
	{ 'm', "by-module", NULL, OPTION_LETTER, AT(probe_part), "take it as a module" },
	{ 'n', "by-name", NULL, OPTION_LETTER, AT(probe_part), "take it as a probe's name" },
	{ 'P', "by-provider", NULL, OPTION_LETTER, AT(probe_part), "take it as a provider" },
	{ 's', "script", "FILE", OPTION_VALUE, AT(script), "run a D script, or a program such as 'BEGIN { trace(1); }'", AS_TYPED },
	{ 'C', "cpp", NULL, OPTION_FLAG, AT(preprocess), "run the C preprocessor over the script first" },
	{ 'w', "destructive", NULL, OPTION_FLAG, AT(destructive), "allow D's destructive actions, such as raise() and system()" },
	{ 'x', "trace", NULL, OPTION_FLAG, AT(mark_clauses), "print <N> for each clause that runs" },
	{ 'd', "debug", NULL, OPTION_FLAG, AT(dump), "print the D program and stop" },
	{ 'S', "assembly", NULL, OPTION_FLAG, AT(list_code), "print the BPF code that it compiles to and stop" },
	{ 'e', "compile", NULL, OPTION_FLAG, AT(compile_only), "compile the D program and stop; -dev lists it at an error" },
	{ 'l', "list", NULL, OPTION_FLAG, AT(list_probes), "list the probes, or those that follow; with -v, their values" },
	{ 'Q', "query", NULL, OPTION_FLAG, AT(list_profiles), "list the profiles; with -v, what each shows" },
	{ 0, "explain", "NAME", OPTION_VALUE, AT(explain), "describe a profile, its knob and its fields" },
	{ 0, "check", NULL, OPTION_FLAG, AT(check), "say which profiles this kernel can run" },
	{ 'V', "version", NULL, OPTION_FLAG, AT(version), "print the version" },
	{ 'h', "help", NULL, OPTION_FLAG, AT(help), "print this help" },
	{ 0, "setenv", "NAME=VALUE", OPTION_LIST, AT(environment), NULL, AS_TYPED },
	{ 0 },
};
/* clang-format on */

#define ROWS (ARRAY_SIZE(option_rows) - 1)

/* The table as getopt_long() wants it. */
static void prepare(char *letters, struct option *longs)
{
	letters = stpcpy(letters, "+:");
	for (size_t i = 0; i < ROWS; i++) {
		const struct option_row *row = &option_rows[i];

		longs[i] = (struct option){ row->name, row->value_name != NULL, NULL,
					    FIRST_LONG + (int)i };
		if (row->letter)
			*letters++ = row->letter;
		if (row->letter && row->value_name)
			*letters++ = ':';
	}
}

static const struct option_row *row_for(int code)
{
	for (size_t i = 0; i < ROWS; i++)
		if (code && (code == option_rows[i].letter || code == FIRST_LONG + (int)i))
			return &option_rows[i];
	return NULL;
}

static int refuse_lookalike(const char *word, const struct lookalike *found, struct diag *d)
{
	if (!found)
		return 0;
	return diag_fail(d, "'%s' has %s (%s), as text that was pasted often does; %s", word,
			 found->name, found->text, found->remedy);
}

static int bad_option(struct arena *a, const char *word, struct diag *d)
{
	const struct option_row *row = row_for(optopt);
	struct nearest near = { .typed = arena_strndup(a, word, strcspn(word, "=")) };

	if (refuse_lookalike(word, lookalike_in(word), d) < 0)
		return -1;
	if (row && row->value_name)
		return diag_fail(d, "%s needs a value; write %s %s", word, word, row->value_name);
	if (row)
		return diag_fail(d, "--%s takes no value; remove the '=' and what follows",
				 row->name);
	if (optopt)
		return diag_fail(d, "unknown option '-%c'; 'dwatch --help' lists the options",
				 optopt);
	for (size_t i = 0; i < ROWS; i++)
		nearest_offer(&near, arena_printf(a, "--%s", option_rows[i].name));
	return diag_fail(d, "unknown option '%s'%s", near.typed,
			 nearest_hint(&near, "; 'dwatch --help' lists the options"));
}

/* Whether the next word is the verbatim value of this one. */
static bool takes_verbatim(const char *word)
{
	if (*word != '-')
		return false;
	for (const struct option_row *row = option_rows; row->name; row++)
		if (word[1] == '-' ? streq(word + 2, row->name)
				   : word[strlen(word) - 1] == row->letter)
			return row->is_verbatim;
	return false;
}

static bool starts_option(const char *text)
{
	return *text == '-' && (isalnum((unsigned char)text[1]) || text[1] == '-');
}

/* A shell does not split words at a no-break space. One before or after an option, or within the
 * command of --run, must have been meant as a separator.
 * Returns whether the command has begun. */
static bool add_pasted(struct arena *a, strings *words, const char *word)
{
	bool in_command = false;

	for (const char *at = word; *at; at++) {
		if (!no_break_space_length(at))
			continue;

		const char *next = skip_spaces(at);

		if (!in_command && at > word && !starts_option(next) &&
		    (!starts_option(word) || memchr(word, '=', (size_t)(at - word))))
			continue;
		if (at > word) {
			vec_push(a, words, arena_strndup(a, word, (size_t)(at - word)));
			in_command |= streq(words->at[words->count - 1], "--run");
		}
		if (!*next)
			return in_command;
		word = next;
		at = next - 1;
	}
	vec_push(a, words, word);
	return in_command || streq(word, "--run");
}

/* The words as they were meant, with a NULL after the last. */
static strings read_words(struct arena *a, char *const *argv)
{
	strings words = { 0 };
	bool in_command = false;

	for (; *argv; argv++) {
		if (in_command || !words.count || takes_verbatim(words.at[words.count - 1]))
			vec_push(a, &words, *argv);
		else
			in_command = add_pasted(a, &words, *argv);
		in_command |= streq(*argv, "--run") || starts_with(*argv, "--run=");
	}
	vec_push(a, &words, NULL);
	words.count--;
	return words;
}

static int take_run(char **words, struct options *o, struct diag *d)
{
	o->run = words + (*words && streq(*words, "--"));
	if (!*o->run)
		return diag_fail(d, "--run needs a command; write --run CMD ARG...");
	return refuse_lookalike(*o->run, lookalike_at(*o->run), d);
}

/* As on FreeBSD, -c and -p after the probe or after "--" are DTrace's: they bound the time. */
static int take_operands(struct arena *a, char **words, struct options *o, struct diag *d)
{
	if (*words && **words != '-' && !o->script && !o->list_probes) {
		if (refuse_lookalike(*words, lookalike_in(*words), d) < 0)
			return -1;
		o->probes = with_plain_spaces(a, *words++);
	}
	for (; *words; words++) {
		const char *word = *words;

		if (streq(word, "--run"))
			return take_run(words + 1, o, d);
		if (!o->script && refuse_lookalike(word, lookalike_in(word), d) < 0)
			return -1;
		if (starts_with(word, "-c") || starts_with(word, "-p")) {
			const char *value = word[2] ? word + 2 : *++words;

			if (!value)
				return diag_fail(d, "%s needs a value; write -c 'CMD' or -p PID",
						 word);
			if (refuse_lookalike(value, lookalike_at(value), d) < 0)
				return -1;
			if (word[1] == 'c')
				o->bound_command = value;
			else
				o->bound_pid = with_plain_spaces(a, value);
		} else if (o->script || (o->list_probes && *word != '-')) {
			vec_push(a, &o->operands, word);
		} else if (*word != '-') {
			return diag_fail(
				d,
				"unexpected '%s'; join several probes with commas, and put "
				"--run before a command",
				word);
		} else if (!streq(word, "--")) {
			return diag_fail(d,
					 "'%s' comes too late; put options before the probe, since "
					 "only -c, -p and --run may follow it",
					 word);
		}
	}
	return 0;
}

/* Curly quotes may be part of a pattern or a path, but one at the start was meant for the shell. */
static const char *read_value(struct arena *a, const struct option_row *row, const char *value,
			      struct diag *d)
{
	refuse_lookalike(value, (row->is_verbatim ? lookalike_at : lookalike_in)(value), d);
	return row->is_verbatim ? value : with_plain_spaces(a, value);
}

int options_parse(struct arena *a, char *const *typed, struct options *o, struct diag *d)
{
	strings words = read_words(a, typed);
	char **argv = (char **)words.at;
	int argc = (int)words.count;
	struct option longs[ROWS + 1] = { 0 };
	char letters[2 * ROWS + 3] = "";

	*o = (struct options){ 0 };
	prepare(letters, longs);
	optind = opterr = 0;
	for (int at = 1, code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;
	     at = optind) {
		const struct option_row *row = row_for(code);

		if (!row)
			return bad_option(a, argv[at], d);

		void *member = (char *)o + row->offset;

		if (row->kind == OPTION_REST) {
			argv[optind - 1] = optarg;
			return take_run(argv + optind - 1, o, d);
		}
		if (row->kind == OPTION_FLAG)
			*(bool *)member = true;
		else if (row->kind == OPTION_LETTER)
			*(int *)member = (unsigned char)row->letter;
		else if (row->kind == OPTION_VALUE)
			*(const char **)member = read_value(a, row, optarg, d);
		else
			vec_push(a, (strings *)member, read_value(a, row, optarg, d));
		if (diag_failed(d))
			return -1;
		if (row->letter == '1') /* as on FreeBSD, it undoes an earlier -R */
			o->ancestry = false;
	}
	return take_operands(a, argv + optind, o, d);
}

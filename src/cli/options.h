/* options.h - the command line, as it was typed. */
#pragma once

#include "base/arena.h"
#include "base/diag.h"

/* What --record means without -X, and where --since and --until look without --replay. */
#define LIGHT_RECORDER "recorder,proc-failed,net"
#define SERVICE_RECORDING "/var/lib/dwatch"

/* A piece of the program on dtrace's command line. */
struct program_part {
	char letter; /* of -s, -n, -f, -m or -P */
	const char *text;
	size_t start, end; /* in the script that they make up */
};

struct options {
	/* option_rows says which option sets each of these. */
	bool ancestry, check, compile_only, dump, flow, help, json, list_profiles, one_per_line;
	bool folded, hist, list_probes, stack, destructive, mark_clauses, last_words;
	bool quiet, verbose, version, colour, preprocess, list_code;
	const char *command, *details_regex, *explain, *group, *max_args, *max_depth, *count;
	const char *minimum, *output, *pid, *regex, *script, *time, *user;
	const char *flame, *jail, *metrics, *record, *replay, *since, *until, *html;
	strings details, names, profiles, tests, environment, keep;
	int probe_part; /* the letter of the last of -f, -m, -n and -P, or 0 */

	/* From dtrace's command line. */
	bool is_dtrace;
	VEC(struct program_part) parts;
	strings settings, cpp_words; /* -x; and -D, -U and -I */

	/* What follows the options. */
	const char *probes;
	strings operands;		       /* a script's arguments, or the probes of -l */
	char **run;			       /* --run, ending with NULL */
	const char *bound_command, *bound_pid; /* -c and -p */
};

enum option_kind {
	OPTION_FLAG,   /* sets a bool */
	OPTION_LETTER, /* sets an int to its letter */
	OPTION_VALUE,  /* sets a string; the last one wins */
	OPTION_LIST,   /* adds to strings */
	OPTION_REST,   /* takes all that follows */
};

/* The parser and --help read this table, and the completions read --help. A zeroed row ends it. */
struct option_row {
	char letter; /* or 0 */
	const char *name, *value_name;
	enum option_kind kind;
	size_t offset;
	const char *help; /* NULL for one that is only for dwatch's own use */
	bool is_verbatim; /* code, a path or a pattern, whose spaces and quotes are its own */
};

extern const struct option_row option_rows[];

/* Checks the form, not the values. `o` points into `typed` and into `a`. */
int options_parse(struct arena *a, char *const *typed, struct options *o, struct diag *d);

/* Whether dwatch is called by the name dtrace, and the same for that tool's command line. */
bool options_are_dtrace(char *const *argv);
int options_parse_dtrace(struct arena *a, char ***argv, struct options *o, struct diag *d);

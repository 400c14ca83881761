/* The values of -k. A name may hold any character, so the text as it was typed always counts, and a
 * list or a path adds its parts. What reads as another kind of pattern is refused. */
#include "cli/job.h"

#include "base/typed.h"
#include "system/process.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define SEPARATORS ",|;\n"
#define LITERAL_HINT "; if that is the very name, put ./ before it"

static bool fits(const char *glob, const char *name)
{
	return fnmatch(glob, name, 0) == 0;
}

static bool is_same_name(const void *typed, const char *name)
{
	return strncmp(typed, name, DW_NAME_MAX - 1) == 0;
}

/* A recording may be of another machine, and a replay says how many facts a filter has passed. */
static bool may_be_literal(const struct job *j, const char *name)
{
	return j->options.replay ||
	       (j->options.run && is_same_name(name, basename(j->options.run[0]))) ||
	       process_any_named(is_same_name, name);
}

static bool is_program(const char *word)
{
	char path[PATH_MAX];
	struct stat s;

	return find_program(word, path) && stat(path, &s) == 0 && S_ISREG(s.st_mode);
}

static bool has_inner_star(const char *name)
{
	return fits("?*\\*?*", name);
}

/* As in ^cat$, ca?, [cd]at or cat.+, but not worker[12]. */
static bool is_other_pattern(const char *name)
{
	return *name == '^' || fits("*$", name) || strpbrk(name, "?\\") || strstr(name, ".+") ||
	       (fits("*\\[*]*", name) && (!fits("?*\\[[0-9]*]", name) || fits("*\\[*-*", name)));
}

/* The nearest that -k takes to a regular expression or a shell's pattern. */
static const char *nearest_pattern(struct arena *a, const char *name)
{
	const char *special = "*?[{(\\^$+";

	name += *name == '^';

	const char *rest = name + strspn(name, ".*?+");

	if (*rest == '[' && strchr(rest, ']'))
		rest = strchr(rest, ']') + 1;

	int length = (int)strcspn(rest, special);
	bool is_whole = !rest[length] || streq(rest + length, "$");

	length -= length && !is_whole && rest[length - 1] == '.';
	return length ? arena_printf(a, "%s%.*s%s", rest > name ? "*" : "", length, rest,
				     is_whole ? "" : "*")
		      : "php*";
}

/* "Web Content" is a name, but "cat ls" and "/bin/cat /etc/hostname" start with a program. */
static int check_words(struct job *j, const char *name, struct diag *d)
{
	strings words = split_words(&j->arena, name, " \t");
	bool is_list = true;

	if (words.count < 2 || starts_with(name, "./") || !is_program(words.at[0]) ||
	    is_program(name) || may_be_literal(j, name))
		return 0;
	vec_each(word, &words)
		is_list &= !strchr(*word, '/') && is_program(*word);
	if (is_list)
		return diag_fail(
			d,
			"-k '%s' has spaces between names; use commas, as in -k %s,%s" LITERAL_HINT,
			name, words.at[0], words.at[1]);
	if (strpbrk(name, "/.") || *words.at[1] == '-')
		return diag_fail(d,
				 "-k '%s' is a command line, and a process is known by its program "
				 "alone; write -k %s" LITERAL_HINT,
				 name, basename(words.at[0]));
	return 0;
}

/* A kernel thread's name may have a slash of its own, as in kworker/0:1 or kworker/u*. */
static bool may_be_relative_path(const char *name)
{
	const char *last = basename(name);

	return last > name && *last && *last != '*' && !isdigit((unsigned char)*last) &&
	       (!strchr(last, '*') || strstr(name, "bin/"));
}

/* A process is named after the last part of its program's path. */
static int add_name(struct job *j, const char *name, struct diag *d)
{
	const char *last = basename(name);
	bool is_path = last > name && strchr("/.~", *name);

	if (check_words(j, name, d) < 0)
		return -1;
	if (is_path && (!*last || *last == '*'))
		return diag_fail(
			d,
			"-k '%s' names a directory, and a process is known only by the last "
			"part of its path; name the program, as in -k nginx",
			name);
	if (!starts_with(name, "./") && is_other_pattern(last) && !may_be_literal(j, last))
		return diag_fail(
			d,
			"-k '%s' is a pattern, and -k knows only a * at the start or end of "
			"a name; write -k '%s', or use -r" LITERAL_HINT,
			name, nearest_pattern(&j->arena, last));
	name = is_path ? last : name;
	if (has_inner_star(name))
		return diag_fail(
			d,
			"-k '%s' has a * inside, and one may only start or end a name; write "
			"-k '%s', or use -r",
			name, nearest_pattern(&j->arena, name));
	job_set(j, "execname", name);
	if (may_be_relative_path(name))
		job_set(j, "execname", last);
	/* python3.* is a prefix, but may be meant as a regular expression. */
	if (fits("?*.\\*", name))
		job_set(j, "execname", arena_strndup(&j->arena, name, strlen(name) - 2));
	return 0;
}

/* A list may stand in brackets, as in {cat,ls} or (cat|ls). */
static strings split_list(struct arena *a, const char *list)
{
	if (strpbrk(list, SEPARATORS) && (fits("{*}", list) || fits("(*)", list)) &&
	    strcspn(list + 1, "{}()") == strlen(list) - 2)
		list = arena_strndup(a, list + 1, strlen(list) - 2);
	return split_words(a, list, SEPARATORS);
}

int job_filter_names(struct job *j, const char *list, struct diag *d)
{
	strings names = split_list(&j->arena, list);
	size_t before = j->request.settings.count;

	vec_each(word, &names) {
		const char *name = with_plain_spaces(&j->arena, *word);

		if (names.count > 1 && fits("*[{(]*", name) && !fits("*[})]*", name) &&
		    !starts_with(list, "./") && !may_be_literal(j, list))
			return diag_fail(
				d,
				"-k '%s' has a list inside a name; write each name in full, "
				"as in -k php7,php8" LITERAL_HINT,
				list);
		if (*name && add_name(j, name, d) < 0)
			return -1;
	}
	if (j->request.settings.count == before)
		return diag_fail(d, "-k needs a process name, as in -k nginx or -k 'php*'");

	const char *whole = starts_with(list, "./") ? list + 2 : list;

	if (strpbrk(whole, SEPARATORS) && strlen(whole) < DW_NAME_MAX && !has_inner_star(whole))
		job_set(j, "execname", whole); /* the separator may be part of one name */
	return 0;
}

/* The command line as people type it, and filters that could never match. */
#include "unit/unit.h"

#include "cli/job.h"

#include <stdio.h>

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MAX_WORDS 6

/* The composed D, or the message. It lasts until the next call. */
static const char *outcome(const char *const *words)
{
	static char text[1 << 16];
	CLEANUP(job_free) struct job j = { 0 };
	char *argv[MAX_WORDS + 2] = { "dwatch" };
	struct diag why = { 0 };

	job_init(&j);
	for (size_t i = 0; i < MAX_WORDS && words[i]; i++)
		argv[i + 1] = (char *)words[i];
	if (options_parse(&j.arena, argv, &j.options, &why) == 0 && job_request(&j, &why) == 0)
		job_compile(&j, 0, &why);
	snprintf(text, sizeof(text), "%s%s", diag_failed(&why) ? "refused: " : "",
		 diag_failed(&why) ? why.text : j.source->text);
	return text;
}

TEST(untidy_words_give_the_same_program_as_clean_ones)
{
	static const struct {
		const char *typed[MAX_WORDS], *clean[MAX_WORDS];
	} rows[] = {
		{ { "-X", "Namei-ENOENT" }, { "-X", "namei-enoent" } },
		{ { "-X", "VOP-create" }, { "-X", "vop_create" } },
		{ { "-X", "ERRNO-eacces" }, { "-X", "errno-EACCES" } },
		{ { "-X", "SLOW-Connect" }, { "-X", "slow-connect" } },
		{ { "-X", " open, errno\r" }, { "-X", "open,errno" } },
		{ { "-X", "slow", "--min", "100 MS" }, { "-X", "slow", "--min", "100ms" } },
		{ { "-X\u00a0slow\u00a0--min\u00a05\u00a0ms" }, { "-X", "slow", "--min", "5ms" } },
		{ { "-Xopen", "-k", " /bin/cat " }, { "-Xopen", "-k", "cat" } },
		{ { "-Xopen", "-k", "nginx, php-fpm8*" }, { "-Xopen", "-knginx", "-kphp-fpm8*" } },
		{ { "-Xopen", "-k", "Web\u00a0Content" }, { "-Xopen", "-k", "Web Content" } },
		{ { "-Xopen", "-p", "12, 034\n56\n" }, { "-Xopen", "-p", "12|34|56" } },
		{ { "-Xopen", "-u", " root", "-g", "0 " }, { "-Xopen", "-u0", "-g0" } },
	};

	each_row(row, rows) {
		char *clean = xstrdup(outcome(row->clean));

		assert_false(starts_with(clean, "refused"));
		assert_string_equal(outcome(row->typed), clean);
		free(clean);
	}
}

TEST(a_knob_takes_a_unit)
{
	setenv("DWATCH_SLOW_MS", "1.5 S", 1);
	assert_contains(outcome(WORDS("-X", "slow")), "1500000000");
	setenv("DWATCH_SLOW_MS", "7", 1);
	assert_contains(outcome(WORDS("-X", "slow")), " 7000000");
	unsetenv("DWATCH_SLOW_MS");
}

TEST(a_kernel_thread_keeps_its_slash)
{
	assert_contains(outcome(WORDS("-Xopen", "-k", "kworker/*")), "execname=\"kworker/*\"");
}

TEST(what_cannot_be_meant_is_refused_with_its_cause)
{
	static const struct {
		const char *words[MAX_WORDS], *cause;
	} rows[] = {
		{ { "\u2013X", "slow" }, "has a long dash (\u2013)" },
		{ { "-Xslow", "\u2014json" }, "has a long dash" },
		{ { "-Xslow", "-\u2013json" }, "has a long dash" },
		{ { "-X", "namei\u2011enoent" }, "has a no-break hyphen" },
		{ { "-Xopen", "-k", "\u201ccat\u201d" }, "has a curly quote (\u201c)" },
		{ { "-Xopen", "-r", "\u2018No", "such\u2019" }, "has a curly quote" },
		{ { "-Xslow", "--min", "1,5s" }, "has a comma" },
		{ { "-Xslow", "-T", "1M" }, "has a capital M" },
		{ { "-Xopen", "-k", "c*t" }, "has a * inside" },
		{ { "-Xopen", "-k", ".*cat" }, "write -k '*cat'," },
		{ { "-Xopen", "-k", "^cat$" }, "write -k 'cat'," },
		{ { "-Xopen", "-k", "ca?" }, "write -k 'ca*'," },
		{ { "-Xopen", "-k", "[cd]at" }, "write -k '*at'," },
		{ { "-Xopen", "-k", "php[78]-fpm" }, "write -k 'php*'," },
		{ { "-Xopen", "-k", "php{7,8}" }, "a list inside a name" },
		{ { "-Xopen", "-k", "cat ls" }, "as in -k cat,ls" },
		{ { "-Xopen", "-k", "/bin/cat /etc/hostname" }, "is a command line" },
		{ { "-Xopen", "-k", "sh job.sh" }, "write -k sh;" },
		{ { "-Xopen", "-p", "99999999" }, "above the highest pid" },
		{ { "-Xopen", "-k", "/usr/bin/" }, "names a directory" },
		{ { "-Xopen", "-k", " , " }, "needs a process name" },
		{ { "-Xopen", "-p", "[a-z]+" }, "can match no pid" },
		{ { "-Xopen", "-p", "99999999999" }, "above the highest pid" },
		{ { "-Xopen", "-u", "www-[a-z]+" }, "unknown user" },
		{ { "-Xopen", "-g", "root,dwt-none" }, "unknown group 'dwt-none'" },
		{ { "-Xopen", "-z", "a\r" }, "control character" },
		{ { "-Xopen", "-r", "a\\n" }, "double the backslash" },
		{ { "-Xopen", "-r", "(|)(\\1\\1)*" }, "back-reference" },
		{ { "-Xopen", "-r", "(a{255}){255}{255}" }, "over 10,000" },
		{ { "-Xopen", "-r", "a++++++++++++++++++++" }, "over 10,000" },
	};

	each_row(row, rows)
		assert_contains(outcome(row->words), row->cause);
}

TEST(deep_parentheses_are_refused)
{
	static char deep[100000];
	struct diag why = { 0 };
	struct matcher m;

	memset(deep, '(', sizeof(deep) - 1);
	assert_int_equal(matcher_compile(&m, "-r", deep, &why), -1);
	assert_contains(why.text, "over 100 deep");
}

TEST(patterns_keep_their_meaning)
{
	static const struct {
		const char *pattern, *text, *found;
		bool can_be_a_number;
	} rows[] = {
		{ "a|ab|abc", "xabcd", "abc", false },
		{ "[]\\1(]+", "a\\1](b", "\\1](", true },
		{ "[^[:alpha:]]{2,}", "ab123c", "123", true },
		{ "\\\\1\\.", "\\1.", "\\1.", false },
		{ "\\<\\d+a?\\>", "x1 23", "23", true },
		{ "No\u00a0such", "No such", "No such", false },
		{ "(x|[[.-.]])1)", "-1)", "-1)", false },
		{ "^.{4095}|b", "ab", "b", true },
	};

	each_row(row, rows) {
		regmatch_t found = { 0, (regoff_t)strlen(row->text) };
		struct diag why = { 0 };
		struct matcher m;

		assert_int_equal(matcher_compile(&m, "-r", row->pattern, &why), 0);
		assert_true(matcher_find(&m, row->text, &found, 0));
		assert_int_equal(found.rm_eo - found.rm_so, strlen(row->found));
		assert_memory_equal(row->text + found.rm_so, row->found, strlen(row->found));
		assert_int_equal(m.can_be_a_number, row->can_be_a_number);
		matcher_free(&m);
	}
}

/* Compares what dwatch printed with what the case and its workload expect. */
#include "runner/case.h"

#include "system/file.h"

#include <regex.h>

/* The workload writes NAME=VALUE lines. They become variables, for patterns and for checks. */
static void learn_truth(void)
{
	CLEANUP(buf_free) struct buf truth = { 0 };

	file_read("truth", SIZE_MAX - 1, &truth);
	for (char *rest = buf_text(&truth), *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, "=");

		if (line)
			setenv(name, line, 1);
	}
}

/* ${NAME} stands for that variable's value, taken literally. */
static bool expand(const char *pattern, struct buf *out)
{
	for (const char *end; *pattern; pattern++) {
		if (!starts_with(pattern, "${") || !(end = strchr(pattern, '}'))) {
			buf_add_char(out, *pattern);
			continue;
		}

		char *name = strndup(pattern + 2, (size_t)(end - pattern - 2));
		const char *value = getenv(name);

		free(name);
		if (!value)
			return false;
		for (; *value; value++)
			buf_printf(out, "%s%c", strchr("\\^$.[|()*+?{", *value) ? "\\" : "",
				   *value);
		pattern = end;
	}
	return true;
}

long count_matches(const char *file, const char *pattern)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	CLEANUP(buf_free) struct buf expanded = { 0 };
	long count = 0;
	regex_t regex;

	if (!expand(pattern, &expanded) ||
	    regcomp(&regex, buf_text(&expanded), REG_EXTENDED | REG_NOSUB))
		return -1;
	file_read(file, SIZE_MAX - 1, &text);
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n")) && (rest || *line);)
		count += regexec(&regex, line, 0, NULL, 0) == 0;
	regfree(&regex);
	return count;
}

void test_judge(const struct test *t, struct buf *problems)
{
	learn_truth();
	vec_each(s, &t->steps) {
		if (!has_word("expect reject count stderr quiet", s->verb))
			continue;

		char *pattern = (char *)s->text;
		long wanted = has_word("reject quiet", s->verb) ? 0 : -1;

		if (streq(s->verb, "count"))
			wanted = strtol(s->text, &pattern, 10);

		long found = count_matches(has_word("stderr quiet", s->verb) ? "err" : "out",
					   pattern + strspn(pattern, " "));

		if (found < 0)
			buf_printf(problems, "  bad pattern or unset variable: %s\n", s->text);
		else if (wanted < 0 ? !found : found != wanted)
			buf_printf(problems, "  %ld lines match: %s %s\n", found, s->verb, s->text);
	}
}

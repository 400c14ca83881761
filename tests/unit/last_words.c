#include "unit/unit.h"

#include "fact/last_words.h"

#include <stdio.h>

static void assert_gist(const char *written, const char *gist)
{
	CLEANUP(buf_free) struct buf out = { 0 };

	last_words_add(&out, written);
	assert_string_equal(buf_text(&out), gist);
}

TEST(last_words_leave_out_a_backtrace_on_either_side)
{
	assert_gist("Traceback:\n  File \"a.py\"\n    x()\nKeyError: 'a'\n",
		    "Traceback: | KeyError: 'a'");
	assert_gist("Error: no module\r\n\tat load\r\n}\r\n\r\n", "Error: no module");
	assert_gist("  only indented  \n", "only indented");
	assert_gist("\n \n^\n", "");
}

TEST(last_words_keep_the_first_and_the_last_lines)
{
	assert_gist("a\nb\nc\nd\ne\nf\n", "a | b | c | d | e | f");
	assert_gist("a\nb\nc\nd\ne\nf\ng\n", "a | b | ... | d | e | f | g");
}

TEST(last_words_are_masked_through_colours_and_cuts)
{
	char cut[LAST_WORDS_KEPT + 1];

	assert_gist("\033[31mpassword\033[0m=hunter2 is wrong\n", "password=*** is wrong");
	snprintf(cut, sizeof(cut), "%-*s\nfailed", LAST_WORDS_KEPT - 7, "ord=hunter2");
	assert_gist(cut, "failed");
}

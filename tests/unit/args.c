/* Command lines as text. The kernel runs the same steps. */
#include "unit/unit.h"

#include "bpf/args.h"

static const char *text_of(const char *bytes, size_t length, unsigned max_args)
{
	static char text[DW_ARGS_ROOM];
	struct dw_args raw = { MIN(length, DW_ARGS_MAX), length > DW_ARGS_MAX };
	struct dw_args_writer w = { 0 };
	int steps = 0;

	memcpy(raw.bytes, bytes, raw.length);
	while (!dw_args_step(&w, &raw, text, max_args))
		assert_true(++steps < DW_ARGS_STEPS);
	return text;
}

#define TEXT_OF(literal, max_args) text_of(literal, sizeof(literal), max_args)

TEST(arguments_can_be_told_apart)
{
	assert_string_equal(TEXT_OF("cc\0-c\0a.c", 64), "cc -c a.c");
	assert_string_equal(TEXT_OF("a\0\0b c\0it's", 64), "a '' 'b c' \"it's\"");
	assert_string_equal(TEXT_OF("a\0'\"", 64), "a \"'\"\"\"");
}

TEST(a_cut_command_line_is_marked)
{
	static char many[3000];
	const char *text;

	assert_string_equal(TEXT_OF("a\0b\0c", 1), "a b ...");
	assert_string_equal(TEXT_OF("a\0b\0c", 2), "a b c");
	for (const char *fill = "x'"; *fill; fill++) {
		memset(many, *fill, sizeof(many));
		text = text_of(many, sizeof(many), 64);
		assert_string_equal(text + strlen(text) - 3, "...");
	}
}

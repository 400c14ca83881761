/* Quantities, suggestions and escaping. */
#include "unit/unit.h"

#include "base/buf.h"
#include "base/units.h"

TEST(quantities_have_units)
{
	static const struct {
		const char *text;
		enum measure measure;
		uint64_t value;
	} rows[] = {
		{ "250us", MEASURE_TIME, 250000 },
		{ "1.5s", MEASURE_TIME, 1500000000 },
		{ "5m", MEASURE_TIME, 300000000000 },
		{ "7", MEASURE_TIME, 70 },
		{ "0", MEASURE_TIME, 0 },
		{ "1M", MEASURE_SIZE, 1048576 },
		{ ".5K", MEASURE_SIZE, 512 },
	};
	uint64_t value;

	each_row(row, rows) {
		assert_true(parse_quantity(row->text, row->measure, 10, &value));
		assert_int_equal(value, row->value);
	}
}

TEST(bad_quantities_are_refused)
{
	static const char *const rows[] = {
		"",	 ".",  "ms",  "-1",	  "1 s",
		"1.2.3", "1K", "1e3", "9999999d", "99999999999999999999999"
	};
	uint64_t value;

	each_row(row, rows)
		assert_false(parse_quantity(*row, MEASURE_TIME, 1, &value));
}

TEST(digits_are_only_digits)
{
	static const char *const rows[] = { "", "+1", " 1", "1 ", "0x1", "18446744073709551616" };
	uint64_t value;

	each_row(row, rows)
		assert_false(parse_digits(*row, &value));
	assert_true(parse_digits("18446744073709551615", &value));
	assert_int_equal(value, UINT64_MAX);
}

TEST(only_a_near_name_is_suggested)
{
	struct nearest near = { .typed = "opneat" }, far = { .typed = "zebra" };
	static const char *const names[] = { "open", "openat", "openat2", "read" };

	each_row(name, names) {
		nearest_offer(&near, *name);
		nearest_offer(&far, *name);
	}
	assert_string_equal(nearest_hint(&near, "none"), "; did you mean 'openat'?");
	assert_string_equal(nearest_hint(&far, "none"), "none");
}

TEST(foreign_text_stays_text)
{
	static const struct {
		const char *raw, *text, *json;
	} rows[] = {
		{ "a\"b\\", "a\"b\\\\", "\"a\\\"b\\\\\"" },
		{ "\n\t\033\177", "\\n\\t\\x1b\\x7f", "\"\\n\\t\\u001b\\u007f\"" },
		{ "é€😀", "é€😀", "\"é€😀\"" },
		{ "\xe2\x82", "\\xe2\\x82", "\"\\\\xe2\\\\x82\"" }, /* cut short */
		{ "\xc0\xaf", "\\xc0\\xaf", "\"\\\\xc0\\\\xaf\"" }, /* too long a form */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80",
		  "\"\\\\xed\\\\xa0\\\\x80\"" },		      /* a surrogate */
		{ "\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\"" },	      /* CSI */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8", "\"\\u2028\"" }, /* ends a line */
		{ "\xe2\x80\x8f", "\\xe2\\x80\\x8f", "\"\\u200f\"" }, /* right to left */
	};

	each_row(row, rows) {
		struct buf text = { 0 }, json = { 0 };

		buf_add_escaped(&text, row->raw, strlen(row->raw));
		buf_add_json(&json, row->raw, strlen(row->raw));
		assert_string_equal(buf_text(&text), row->text);
		assert_string_equal(buf_text(&json), row->json);
		buf_free(&text);
		buf_free(&json);
	}
}

static void escape_with_each_byte(size_t length)
{
	for (size_t byte = 0; byte < 256 * length; byte++) {
		CLEANUP(buf_free) struct buf whole = { 0 };
		CLEANUP(buf_free) struct buf bytewise = { 0 };
		char text[] = "0123456789 ~![]#abcde";

		text[byte / 256] = (char)byte;
		buf_add_escaped(&whole, text, length);
		for (size_t i = 0; i < length; i++)
			buf_add_escaped(&bytewise, text + i, 1);
		assert_string_equal(buf_text(&whole), buf_text(&bytewise));
	}
}

TEST(escaping_is_the_same_at_any_place_in_a_long_text)
{
	escape_with_each_byte(16);
	escape_with_each_byte(21);
}

TEST(the_widest_numbers_print)
{
	CLEANUP(buf_free) struct buf b = { 0 };

	buf_add_signed(&b, INT64_MIN);
	buf_add_char(&b, ' ');
	buf_add_unsigned(&b, UINT64_MAX);
	assert_string_equal(buf_text(&b), "-9223372036854775808 18446744073709551615");
}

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
		{ "100 ms", MEASURE_TIME, 100000000 },
		{ "100MS", MEASURE_TIME, 100000000 },
		{ " 100\u00a0Ms\r", MEASURE_TIME, 100000000 },
		{ "250 \u00b5s", MEASURE_TIME, 250000 },
		{ "2 Minutes", MEASURE_TIME, 120000000000 },
		{ "1h 30m", MEASURE_TIME, 5400000000000 },
		{ "64 kib", MEASURE_SIZE, 65536 },
		{ "2mb", MEASURE_SIZE, 2097152 },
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
		"",	 ".",  "ms",  "-1",	  "1 000",
		"1.2.3", "1K", "1e3", "9999999d", "99999999999999999999999"
	};
	uint64_t value;

	each_row(row, rows)
		assert_false(parse_quantity(*row, MEASURE_TIME, 1, &value));
}

TEST(an_ambiguous_quantity_is_told_its_cause)
{
	static const struct {
		const char *text;
		enum measure measure;
		const char *cause;
	} rows[] = {
		{ "1,5s", MEASURE_TIME, "has a comma" },
		{ "1,000", MEASURE_SIZE, "has a comma" },
		{ "1M", MEASURE_TIME, "has a capital M" },
		{ "4K", MEASURE_TIME, "is a size" },
		{ "5ms", MEASURE_SIZE, "is a time" },
		{ "1m30", MEASURE_TIME, "is not a time" },
		{ "5s1h", MEASURE_TIME, "is not a time" },
		{ "1G1M", MEASURE_SIZE, "is not a size" },
		{ "9999999d", MEASURE_TIME, "too large" },
	};
	uint64_t value;

	each_row(row, rows) {
		const char *wrong = read_quantity(row->text, row->measure, 1, &value);

		assert_non_null(wrong);
		assert_contains(wrong, row->cause);
	}
}

TEST(a_period_is_a_time_or_a_rate)
{
	static const char *const rows[] = { "10", "10hz", "10 Hz", "100ms", "0.1 S" };
	uint64_t ns;

	each_row(row, rows) {
		assert_true(parse_period(*row, &ns));
		assert_int_equal(ns, 100000000);
	}
	assert_false(parse_period("0hz", &ns));
	assert_false(parse_period("", &ns));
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

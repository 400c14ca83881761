#include "resolve/python.h"

#include "system/symbols/elf.h"

#define UNKNOWN "(unknown)"
#define NO_LINE 0
#define CODE_UNIT 2

/* The bits of a string's state, from its kind on. */
#define KIND_MASK 7
#define IS_COMPACT 8
#define IS_ASCII 16

/* The codes in a table of locations, from 3.11. */
#define LOCATION_ONE_LINE 10
#define LOCATION_NO_COLUMNS 13
#define LOCATION_NONE 15

struct table {
	const uint8_t *at, *end;
};

struct python_version {
	unsigned number, shape;
	int64_t (*line_of)(struct table t, int64_t first_line, uint64_t position);
	unsigned instructions; /* where a code object has them */

	/* In a str object: its length, the first bit of its kind, and its characters. */
	unsigned length, kind_bit, ascii, other;
};

/* Pairs of bytes: how far the next line starts, and by how much it differs. */
static int64_t line_in_3_9(struct table t, int64_t line, uint64_t position)
{
	int64_t left = (int32_t)(position >> 32);

	for (; t.end - t.at >= 2 && (left -= t.at[0]) >= 0; t.at += 2)
		line += (int8_t)t.at[1];
	return line;
}

/* Pairs of bytes: the length of a run of code, and by how much its line differs. */
static int64_t line_in_3_10(struct table t, int64_t line, uint64_t position)
{
	int64_t left = (int64_t)(int32_t)position * CODE_UNIT;

	for (; left >= 0 && t.end - t.at >= 2; t.at += 2) {
		bool has_line = (int8_t)t.at[1] != INT8_MIN;

		line += has_line ? (int8_t)t.at[1] : 0;
		if ((left -= t.at[0]) < 0 && !has_line)
			return NO_LINE;
	}
	return left < 0 ? line : NO_LINE;
}

/* Six bits to a byte, and the sign in the lowest. */
static int64_t signed_varint(struct table t)
{
	uint64_t value = 0;

	for (unsigned shift = 0; t.at < t.end && shift < 32; shift += 6) {
		value |= (uint64_t)(*t.at & 63) << shift;
		if (!(*t.at++ & 64))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. It holds a code and a length. A frame that
 * has not begun is just before its first instruction. */
static int64_t line_in_locations(struct table t, int64_t line, uint64_t position)
{
	if (position == (uint64_t)-CODE_UNIT)
		return line;
	for (uint64_t end = 0; t.at < t.end;) {
		unsigned first = *t.at++, code = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (code >= LOCATION_ONE_LINE && code < LOCATION_NO_COLUMNS)
			line += code - LOCATION_ONE_LINE;
		else if (code >= LOCATION_NO_COLUMNS && code < LOCATION_NONE)
			line += signed_varint(t);
		end += (uint64_t)((first & 7) + 1) * CODE_UNIT;
		if (position < end)
			return code == LOCATION_NONE ? NO_LINE : line;
	}
	return NO_LINE;
}

static const struct python_version versions[] = {
	{ PYTHON(3, 9), DW_PYTHON_3_9, line_in_3_9, 0, 16, 2, 48, 72 },
	{ PYTHON(3, 10), DW_PYTHON_3_9, line_in_3_10, 0, 16, 2, 48, 72 },
	{ PYTHON(3, 11), DW_PYTHON_3_11, line_in_locations, 184, 16, 2, 48, 72 },
	{ PYTHON(3, 12), DW_PYTHON_3_12, line_in_locations, 192, 16, 2, 40, 56 },
	{ PYTHON(3, 13), DW_PYTHON_3_13, line_in_locations, 200, 16, 2, 40, 56 },
	{ PYTHON(3, 13), DW_PYTHON_3_13_FREE, line_in_locations, 216, 32, 2, 56, 72 },
	{ PYTHON(3, 14), DW_PYTHON_3_13, line_in_locations, 208, 16, 2, 40, 56 },
	{ PYTHON(3, 14), DW_PYTHON_3_13_FREE, line_in_locations, 232, 32, 8, 56, 72 },
	{ PYTHON(3, 15), DW_PYTHON_3_15, line_in_locations, 208, 16, 2, 40, 56 },
};

const struct python_version *python_version(unsigned number, unsigned shape)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].number == number && versions[i].shape == shape)
			return &versions[i];
	return NULL;
}

bool python_is_known(unsigned number)
{
	return number >= versions[0].number && number <= versions[ARRAY_SIZE(versions) - 1].number;
}

/* A string that is longer than its copy ends in "...". */
static void add_string(struct buf *out, const struct python_version *v, const char *object,
		       size_t size)
{
	uint64_t length;
	uint32_t state;

	memcpy(&length, object + v->length, sizeof(length));
	memcpy(&state, object + v->length + 2 * sizeof(length), sizeof(state));
	state >>= v->kind_bit;

	size_t width = state & KIND_MASK, start = state & IS_ASCII ? v->ascii : v->other;

	if (!(state & IS_COMPACT) || (width != 1 && width != 2 && width != 4) || !length) {
		buf_add_text(out, UNKNOWN);
		return;
	}

	size_t count = MIN(length, (size - start) / width), before = out->length;

	for (size_t i = 0; i < count; i++) {
		uint32_t point = 0;
		char bytes[4];

		memcpy(&point, object + start + i * width, width);
		if (!point || point > 0x10ffff) {
			out->length = before;
			buf_add_text(out, UNKNOWN);
			return;
		}
		buf_add(out, bytes, encode_utf8(bytes, point));
	}
	if (count < length)
		buf_add_text(out, "...");
}

bool python_describe(const struct python_version *v, const struct dw_python_code *code,
		     uint64_t position, struct buf *function, struct buf *place)
{
	const size_t before_lines = offsetof(struct dw_python_code, lines) - sizeof(code->head);

	if (!code || code->head.size < before_lines) {
		buf_add_text(function, UNKNOWN);
		return true;
	}

	struct table t = { code->lines,
			   code->lines + MIN(code->head.size - before_lines, sizeof(code->lines)) };
	int64_t line = v->line_of(t, (int32_t)code->first_line, position - v->instructions);

	add_string(function, v, code->name, sizeof(code->name));
	add_string(place, v, code->file, sizeof(code->file));
	if (has_word("<shim> __init__", buf_text(place)))
		return false;

	/* The table of 3.9 does not say where the code ends, so one that is cut may seem whole. */
	if (line > NO_LINE &&
	    (v->line_of != line_in_3_9 || t.end < code->lines + sizeof(code->lines)))
		buf_printf(place, ":%lld", (long long)line);
	return true;
}

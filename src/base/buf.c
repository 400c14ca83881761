#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

void buf_grow(struct buf *b, size_t more)
{
	b->room = MAX(b->room * 2, b->length + more + 64);
	b->data = xrealloc(b->data, b->room);
}

void buf_free(struct buf *b)
{
	free(b->data);
	*b = (struct buf){ 0 };
}

void buf_printf(struct buf *b, const char *format, ...)
{
	size_t wanted = 63;

	for (;;) {
		char *to = buf_reserve(b, wanted);
		size_t room = b->room - b->length;
		va_list args;

		va_start(args, format);
		int length = vsnprintf(to, room, format, args);
		va_end(args);
		wanted = (size_t)MAX(length, 0);
		if (wanted < room)
			break;
	}
	b->length += wanted;
}

void buf_add_unsigned(struct buf *b, uint64_t value)
{
	size_t count = 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		count++;

	char *digits = buf_reserve(b, count);

	b->length += count;
	for (; count--; value /= 10)
		digits[count] = (char)('0' + value % 10);
}

void buf_add_signed(struct buf *b, int64_t value)
{
	if (value < 0)
		buf_add_char(b, '-');
	buf_add_unsigned(b, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buf_fill(struct buf *b, char byte, size_t count)
{
	memset(buf_reserve(b, count), byte, count);
	b->length += count;
}

/* The length of the well-formed character of several bytes at `s`, or 0. */
static size_t decode_utf8(const unsigned char *s, size_t left, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;

	if (s[0] < 0xc2 || s[0] > 0xf4 || length > left)
		return 0;
	*code = s[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3fU);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

size_t encode_utf8(char bytes[4], uint32_t code)
{
	static const unsigned char leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	for (size_t i = length - 1; i > 0; i--, code >>= 6)
		bytes[i] = (char)(0x80 | (code & 0x3f));
	bytes[0] = (char)(leads[length] | code);
	return length;
}

bool is_utf8(const char *text, size_t length)
{
	const unsigned char *at = (const unsigned char *)text, *end = at + length;
	uint32_t code;

	for (size_t step; at < end; at += step) {
		step = *at < 0x80 ? 1 : decode_utf8(at, (size_t)(end - at), &code);
		if (!step)
			return false;
	}
	return true;
}

/* C1 controls drive terminals as ESC does; the others end a line or reverse its direction. */
static bool is_wide_control(uint32_t code)
{
	return code < 0xa0 || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0x200e || code == 0x200f ||
	       code == 0x61c;
}

static bool add_short_escape(struct buf *b, unsigned char c)
{
	static const char raw[] = "\n\r\t\\\"", letters[] = "nrt\\\"";
	const char *found = c ? strchr(raw, c) : NULL;

	if (found) {
		buf_add_char(b, '\\');
		buf_add_char(b, letters[found - raw]);
	}
	return found != NULL;
}

/* Tests eight bytes at once. Each term sets the top bit of a byte that is too low, too high or
 * equal to a special one. A carry can only make a plain byte look special. */
static bool are_plain(uint64_t bytes, unsigned char stop)
{
	const uint64_t each = UINT64_MAX / 0xff;

	return !((bytes | (bytes - each * ' ') | (bytes + each) | ((bytes ^ each * '\\') - each) |
		  ((bytes ^ each * stop) - each)) &
		 each * 0x80);
}

/* Copies the printable ASCII at the start, up to a backslash or `stop`, and returns its length. */
static inline size_t add_plain(struct buf *b, const unsigned char *s, size_t length,
			       unsigned char stop)
{
	char *to = buf_reserve(b, length);
	uint64_t eight;
	size_t n = 0;

	for (; n + sizeof(eight) <= length; n += sizeof(eight)) {
		memcpy(&eight, s + n, sizeof(eight));
		if (!are_plain(eight, stop))
			break;
		memcpy(to + n, &eight, sizeof(eight));
	}
	/* The last few bytes are tested as part of the final eight, which overlap the ones
	 * before. */
	if (n && n < length && length - n < sizeof(eight)) {
		memcpy(&eight, s + length - sizeof(eight), sizeof(eight));
		memcpy(to + length - sizeof(eight), &eight, sizeof(eight));
		n = are_plain(eight, stop) ? length : n;
	}
	for (; n < length && s[n] >= ' ' && s[n] < 0x7f && s[n] != '\\' && s[n] != stop; n++)
		to[n] = (char)s[n];
	b->length += n;
	return n;
}

void buf_add_escaped(struct buf *b, const char *text, size_t length)
{
	const unsigned char *s = (const unsigned char *)text;

	for (size_t i = 0; (i += add_plain(b, s + i, length - i, 0)) < length;) {
		uint32_t code;
		size_t wide = decode_utf8(s + i, length - i, &code);

		if (wide && !is_wide_control(code)) {
			buf_add(b, s + i, wide);
			i += wide;
			continue;
		}
		if (!add_short_escape(b, s[i]))
			buf_printf(b, "\\x%02x", s[i]);
		i++;
	}
}

void buf_add_escaped_but(struct buf *b, const char *text, size_t length, const char *kept)
{
	for (const char *end = text + length; text < end;) {
		size_t run = strcspn(text, kept);

		run = MIN(run, (size_t)(end - text));
		buf_add_escaped(b, text, run);
		text += run;
		if (text < end)
			buf_add_char(b, *text++);
	}
}

void buf_add_json(struct buf *b, const char *text, size_t length)
{
	const unsigned char *s = (const unsigned char *)text;

	buf_add_char(b, '"');
	for (size_t i = 0; (i += add_plain(b, s + i, length - i, '"')) < length;) {
		uint32_t code;
		size_t wide = decode_utf8(s + i, length - i, &code);

		if (wide && is_wide_control(code))
			buf_printf(b, "\\u%04x", code);
		else if (wide)
			buf_add(b, s + i, wide);
		else if (!add_short_escape(b, s[i]))
			buf_printf(b, s[i] < 0x80 ? "\\u%04x" : "\\\\x%02x", s[i]);
		i += wide ? wide : 1;
	}
	buf_add_char(b, '"');
}

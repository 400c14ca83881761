/* buf.h - a growing run of bytes. A zeroed one is empty. */
#pragma once

#include "base/util.h"

struct buf {
	char *data;
	size_t length, room;
};

void buf_grow(struct buf *b, size_t more);
void buf_free(struct buf *b);
void buf_printf(struct buf *b, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_add_unsigned(struct buf *b, uint64_t value);
void buf_add_signed(struct buf *b, int64_t value);
void buf_fill(struct buf *b, char byte, size_t count);

/* Text from elsewhere, made safe for a terminal: control bytes, backslashes and invalid UTF-8 are
 * escaped, and valid UTF-8 is kept. */
void buf_add_escaped(struct buf *b, const char *text, size_t length);

/* The same, but the characters of `kept` stay as they are. `text` is a C string of at least that
 * length. */
void buf_add_escaped_but(struct buf *b, const char *text, size_t length, const char *kept);

bool is_utf8(const char *text, size_t length);

/* Writes a code point up to U+10FFFF, and returns how many bytes it takes. */
size_t encode_utf8(char bytes[4], uint32_t code);

/* A JSON string with its quotes. A byte that is not UTF-8 becomes the four characters \xNN. */
void buf_add_json(struct buf *b, const char *text, size_t length);

/* Makes room for `more` bytes and a NUL, and returns where they go. */
static inline char *buf_reserve(struct buf *b, size_t more)
{
	if (!b->data || b->room - b->length <= more)
		buf_grow(b, more);
	return b->data + b->length;
}

static inline void buf_add(struct buf *b, const void *bytes, size_t length)
{
	char *to = buf_reserve(b, length);

	if (length)
		memcpy(to, bytes, length);
	b->length += length;
}

static inline void buf_add_text(struct buf *b, const char *text)
{
	buf_add(b, text, strlen(text));
}

static inline void buf_add_char(struct buf *b, char c)
{
	*buf_reserve(b, 1) = c;
	b->length++;
}

/* The content as a C string, valid until the next change. */
static inline char *buf_text(struct buf *b)
{
	*buf_reserve(b, 0) = '\0';
	return b->data;
}

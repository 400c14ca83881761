/* cursor.h - reads the items of a record. Reading past its end gives zeroes.
 *
 * Plain numbers and strings are read inline, as a flood is mostly made of them. */
#pragma once

#include "d/program.h"
#include "output/names.h"

struct cursor {
	const char *at, *end;
	const struct dw_record *record;
	struct names *names;
	struct buf *scratch; /* holds a deferred value's text until the next item is read */
};

struct value {
	uint64_t number;   /* of a scalar */
	const char *bytes; /* of anything else; text has a NUL after its length. Not aligned. */
	size_t length;
};

static inline void cursor_take(struct cursor *c, void *out, size_t size)
{
	if (size <= (size_t)(c->end - c->at)) {
		memcpy(out, c->at, size);
		c->at += size;
	} else {
		memset(out, 0, size);
		c->at = c->end;
	}
}

static inline struct value cursor_number(struct cursor *c)
{
	uint64_t number;

	cursor_take(c, &number, sizeof(number));
	return (struct value){ number, "" };
}

static inline struct value cursor_text(struct cursor *c)
{
	const char *text = c->at;
	const char *nul = text < c->end && !*text ? text : memchr(text, 0, (size_t)(c->end - text));

	if (!nul)
		return (struct value){ 0, "" };
	c->at = nul + 1;
	return (struct value){ 0, text, (size_t)(nul - text) };
}

/* Whether its text is part of the record, and so outlasts the reading of the next item. */
static inline bool is_plain_text(const struct item *item)
{
	return item->type->kind == TY_STRING && item->type != &type_args && !item->constant;
}

struct value read_any_item(struct cursor *c, const struct item *item);

/* A deferred value comes back as its text. */
static inline struct value read_item(struct cursor *c, const struct item *item)
{
	if (is_plain_text(item))
		return cursor_text(c);
	if (item->type->kind == TY_INT && !item->constant)
		return cursor_number(c);
	return read_any_item(c, item);
}

/* json.h - objects for --json, one to a line. */
#pragma once

#include "output/event.h"

/* Opens an object with its `type` and `time`. Close it with json_end(). */
void json_begin(struct buf *out, const char *type, uint64_t wall_ns);
void json_text(struct buf *out, const char *key, const char *text);
void json_number(struct buf *out, const char *key, int64_t number);
void json_time(struct buf *out, const char *key, uint64_t wall_ns);
void json_end(struct buf *out);

/* An event's object up to its details, cached. In a flood the next event mostly differs only in its
 * microseconds. Start with a zeroed one, and free its text. */
struct json_head {
	struct buf text;
	size_t microseconds_end;
	const struct clause *clause;
	const struct probe *probe;
	uint64_t second;
	struct dw_who actor;
};

void json_event(struct buf *out, struct event *e, struct json_head *head);

/* Inline, since most keys are constants. */
static inline void json_key_at(struct buf *out, const char *key, bool is_first)
{
	size_t length = strlen(key);
	char *to = buf_reserve(out, length + 4);

	if (!is_first)
		*to++ = ',';
	*to++ = '"';
	to = mempcpy(to, key, length);
	*to++ = '"';
	*to++ = ':';
	out->length = (size_t)(to - out->data);
}

static inline void json_key(struct buf *out, const char *key)
{
	json_key_at(out, key, out->data[out->length - 1] == '{');
}

/* Before each item of an array. */
static inline void json_item(struct buf *out)
{
	if (out->data[out->length - 1] != '[')
		buf_add_char(out, ',');
}

/* json.h - objects for --json, one to a line. */
#pragma once

#include "output/event.h"

/* Opens an object with its `type` and `time`. Close it with json_end(). */
void json_begin(struct buf *out, const char *type, uint64_t wall_ns);
void json_text(struct buf *out, const char *key, const char *text);
void json_number(struct buf *out, const char *key, int64_t number);
void json_end(struct buf *out);

void json_event(struct buf *out, struct event *e);

/* Inline, since most keys are constants. */
static inline void json_key(struct buf *out, const char *key)
{
	size_t length = strlen(key);
	char *to = buf_reserve(out, length + 4);

	if (to[-1] != '{')
		*to++ = ',';
	*to++ = '"';
	to = mempcpy(to, key, length);
	*to++ = '"';
	*to++ = ':';
	out->length = (size_t)(to - out->data);
}

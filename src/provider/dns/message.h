/* message.h - the header and the first question of a DNS message, which is hostile input. */
#pragma once

#include "base/buf.h"

#define DNS_NAME_TEXT 1024 /* each of 255 bytes may take four characters */

enum {
	DNS_TYPE_A = 1,
	DNS_TYPE_AAAA = 28,
};

enum {
	DNS_NOERROR,
	DNS_NXDOMAIN = 3,
};

struct dns_message {
	uint16_t id, type, answers;
	uint8_t code;
	bool is_answer, is_truncated, wants_recursion;
	bool has_question; /* an answer that reports an error may lack it */

	/* In lower case and without the last dot, but "." for the root. A byte that is a dot, a
	 * backslash, a space or not ASCII is written as \DDD. */
	char name[DNS_NAME_TEXT];
};

/* False for what is no standard query or answer. The bytes may end after the question. */
bool dns_read_message(const uint8_t *bytes, size_t size, struct dns_message *m);

/* One direction of a TCP connection. A zeroed one is at its start. */
struct dns_stream {
	uint32_t next; /* the sequence number that is due */
	bool has_begun, is_lost;
	size_t skip;	 /* what is left of a message that has been read */
	struct buf head; /* the start of the next */
};

/* Calls `take` for each message whose start this segment completes. Of its `length` bytes, the
 * first `size` are at hand. Sets `is_lost` if a start is among the others, or in a gap. */
void dns_stream_add(struct dns_stream *s, uint32_t seq, const uint8_t *bytes, size_t size,
		    size_t length, void (*take)(void *context, const struct dns_message *m),
		    void *context);

/* Add the usual name, such as AAAA or NXDOMAIN; or else TYPE or RCODE and the number. */
void dns_add_type(struct buf *out, unsigned type);
void dns_add_code(struct buf *out, unsigned code);

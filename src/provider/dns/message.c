#include "provider/dns/message.h"

#include "provider/dns/dns.h"

#include <ctype.h>
#include <stdio.h>

#define HEADER 12
#define LONGEST_LABEL 63
#define LONGEST_NAME 255
#define PREFIX 2 /* the length of a message in a stream */

#define FLAG_ANSWER 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_TRUNCATED 0x0200
#define FLAG_RECURSION 0x0100
#define FLAG_CODE 0x000f

static uint16_t number_at(const void *bytes)
{
	return (uint16_t)(((const uint8_t *)bytes)[0] << 8 | ((const uint8_t *)bytes)[1]);
}

/* Returns the size of the name, or 0. The first name has nothing before it to point to, so it
 * cannot be compressed. */
static size_t read_name(const uint8_t *bytes, size_t size, char *text)
{
	size_t at = 0;

	size = MIN(size, LONGEST_NAME);
	memcpy(text, ".", 2);
	while (at < size && bytes[at]) {
		size_t end = at + 1 + bytes[at];

		if (bytes[at] > LONGEST_LABEL || end > size)
			return 0;
		if (at)
			*text++ = '.';
		while (++at < end) {
			if (bytes[at] > ' ' && bytes[at] <= '~' && !strchr(".\\", bytes[at]))
				*text++ = (char)tolower(bytes[at]);
			else
				text += snprintf(text, sizeof("\\255"), "\\%03u", bytes[at]);
		}
		*text = '\0';
	}
	return at < size ? at + 1 : 0;
}

bool dns_read_message(const uint8_t *bytes, size_t size, struct dns_message *m)
{
	if (size < HEADER || number_at(bytes + 2) & FLAG_OPCODE)
		return false;

	uint16_t flags = number_at(bytes + 2);

	m->id = number_at(bytes);
	m->is_answer = flags & FLAG_ANSWER;
	m->is_truncated = flags & FLAG_TRUNCATED;
	m->wants_recursion = flags & FLAG_RECURSION;
	m->code = flags & FLAG_CODE;
	m->has_question = number_at(bytes + 4);
	m->answers = number_at(bytes + 6);
	m->type = 0;
	m->name[0] = '\0';
	if (!m->has_question)
		return m->is_answer;

	size_t name = read_name(bytes + HEADER, size - HEADER, m->name);

	if (!name || HEADER + name + sizeof(m->type) > size)
		return false;
	m->type = number_at(bytes + HEADER + name);
	return true;
}

/* How many bytes `head` must have before its message can be read. */
static size_t head_size(const struct buf *head)
{
	return PREFIX + (head->length < PREFIX ? 0 : MIN(number_at(head->data), DNS_HEAD));
}

void dns_stream_add(struct dns_stream *s, uint32_t seq, const uint8_t *bytes, size_t size,
		    size_t length, void (*take)(void *context, const struct dns_message *m),
		    void *context)
{
	int32_t repeated = s->has_begun ? (int32_t)(s->next - seq) : 0;

	/* What comes before its turn is acceptable only within a message that has been read. */
	if (repeated < 0 && (size_t) - (int64_t)repeated > s->skip)
		s->is_lost = true;
	if (s->is_lost || (repeated > 0 && (size_t)repeated >= length))
		return;
	s->skip += (size_t)MIN(repeated, 0);
	s->has_begun = true;
	s->next = seq + (uint32_t)length;
	for (size_t at = (size_t)MAX(repeated, 0); at < length && !s->is_lost;) {
		size_t step = MIN(s->skip ?: head_size(&s->head) - s->head.length, length - at);
		struct dns_message m;

		if (s->skip)
			s->skip -= step;
		else if (at + step > size)
			s->is_lost = true;
		else
			buf_add(&s->head, bytes + at, step);
		at += step;
		if (s->head.length < head_size(&s->head))
			continue;
		if (dns_read_message((uint8_t *)s->head.data + PREFIX, s->head.length - PREFIX, &m))
			take(context, &m);
		s->skip = PREFIX + number_at(s->head.data) - s->head.length;
		s->head.length = 0;
	}
}

void dns_add_type(struct buf *out, unsigned type)
{
	static const char *const names[] = {
		[1] = "A",     [2] = "NS",     [5] = "CNAME",  [6] = "SOA",	[12] = "PTR",
		[15] = "MX",   [16] = "TXT",   [28] = "AAAA",  [33] = "SRV",	[35] = "NAPTR",
		[43] = "DS",   [44] = "SSHFP", [46] = "RRSIG", [48] = "DNSKEY", [52] = "TLSA",
		[64] = "SVCB", [65] = "HTTPS", [251] = "IXFR", [252] = "AXFR",	[255] = "ANY",
		[257] = "CAA",
	};

	if (type < ARRAY_SIZE(names) && names[type])
		buf_add_text(out, names[type]);
	else
		buf_printf(out, "TYPE%u", type);
}

void dns_add_code(struct buf *out, unsigned code)
{
	static const char *const names[] = { "NOERROR",	 "FORMERR", "SERVFAIL",
					     "NXDOMAIN", "NOTIMP",  "REFUSED" };

	if (code < ARRAY_SIZE(names))
		buf_add_text(out, names[code]);
	else
		buf_printf(out, "RCODE%u", code);
}

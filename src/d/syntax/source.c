#include "d/syntax/source.h"

#include <stdarg.h>
#include <stdio.h>

#define SHOWN_BEFORE 60 /* bytes of a long line, on each side of the caret */
#define SHOWN_AFTER 60

struct source *source_new(struct arena *a, const char *name, const char *text, size_t length,
			  struct diag *d)
{
	if (length > SOURCE_MAX) {
		diag_set(d, false, "%s is over the limit of 1 MB for a script; shorten it", name);
		return NULL;
	}
	if (length && memchr(text, '\0', length)) {
		diag_set(d, false, "%s holds a NUL byte, so it is not D; save it as UTF-8 text",
			 name);
		return NULL;
	}

	struct source *s = arena_new(a, struct source);
	char *clean = arena_alloc(a, length + 1);
	size_t mark = strlen(BYTE_ORDER_MARK);
	size_t start = length >= mark && !memcmp(text, BYTE_ORDER_MARK, mark) ? mark : 0;

	for (size_t i = start; i < length; i++)
		if (text[i] != '\r')
			clean[s->length++] = text[i];
		else if (i + 1 == length || text[i + 1] != '\n')
			clean[s->length++] = '\n';
	s->name = name;
	s->text = clean;
	return s;
}

static unsigned count_lines(const char *from, const char *to)
{
	unsigned lines = 0;

	for (; from < to; from++)
		lines += *from == '\n';
	return lines;
}

unsigned place_line(struct place p)
{
	return 1 + count_lines(p.source->text, p.at);
}

const char *place_name(struct arena *a, struct place p)
{
	struct origin from = { 0, p.source->name, 1 };

	vec_each(o, &p.source->origins)
		if (p.source->text + o->offset <= p.at)
			from = *o;
	return arena_printf(a, "%s:%u", from.name,
			    from.line + count_lines(p.source->text + from.offset, p.at));
}

/* Tabs become single spaces, so that the caret lines up on any terminal. */
void source_add_excerpt(struct buf *b, const char *from, const char *to)
{
	while (from < to) {
		const char *tab = memchr(from, '\t', (size_t)(to - from));

		buf_add_escaped_but(b, from, (size_t)((tab ? tab : to) - from), "\\");
		if (!tab)
			return;
		buf_add_char(b, ' ');
		from = tab + 1;
	}
}

static void add_caret(struct buf *b, struct place p)
{
	const char *start = p.at, *end = p.at;
	size_t columns = 0;

	while (start > p.source->text && start[-1] != '\n' && p.at - start < SHOWN_BEFORE)
		start--;
	while (*end && *end != '\n' && end - p.at < SHOWN_AFTER)
		end++;
	buf_add_text(b, "\n    ");

	size_t line = b->length;

	source_add_excerpt(b, start, p.at);
	for (size_t i = line; i < b->length; i++)
		columns += (b->data[i] & 0xc0) != 0x80;
	source_add_excerpt(b, p.at, end);
	buf_add_text(b, "\n    ");
	buf_fill(b, ' ', columns);
	buf_add_char(b, '^');
}

int place_fail(struct diag *d, struct place p, const char *format, ...)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	CLEANUP(buf_free) struct buf caret = { 0 };
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (!p.source)
		return diag_fail(d, "%s", message);
	add_caret(&caret, p);
	if (!diag_failed(d))
		d->at = p.at;
	return diag_fail(d, "%s: %s%s", place_name(&a, p), message, buf_text(&caret));
}

void trap_fail(struct trap *t, struct place p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(t->message, sizeof(t->message), format, args);
	va_end(args);
	t->place = p;
	longjmp(t->jump, 1);
}

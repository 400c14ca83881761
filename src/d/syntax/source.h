/* source.h - D text, places in it, and errors that point at them. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/diag.h"

#include <setjmp.h>

#define SOURCE_MAX (1 << 20)

/* From `offset` on, a composed text came from this line of this file or option. */
struct origin {
	size_t offset;
	const char *name;
	unsigned line;
};

struct source {
	const char *name;
	const char *text; /* ends in a NUL, and holds no other */
	size_t length;
	VEC(struct origin) origins;
};

typedef VEC(const struct source *) sources;

struct place {
	const struct source *source;
	const char *at;
};

/* A clean copy: without a byte-order mark or CRLF. NULL if it is too long or not text. */
struct source *source_new(struct arena *a, const char *name, const char *text, size_t length,
			  struct diag *d);

/* The line in the source's own text, from 1. */
unsigned place_line(struct place p);

/* "NAME:LINE", as the user knows them. */
const char *place_name(struct arena *a, struct place p);

/* Part of a line, made safe for a terminal. */
void source_add_excerpt(struct buf *b, const char *from, const char *to);

/* Records "NAME:LINE: MESSAGE", the line and a caret. Has the value -1. */
int place_fail(struct diag *d, struct place p, const char *format, ...) PRINTF_LIKE(3, 4);

/* The compiler gives up by a jump to its entry point. Its arena holds all that it has made. */
struct trap {
	jmp_buf jump;
	struct place place;
	char message[1024];
};

_Noreturn void trap_fail(struct trap *t, struct place p, const char *format, ...) PRINTF_LIKE(3, 4);

/* typed.h - text as people type it, or paste it from a page or a chat. */
#pragma once

#include "base/arena.h"

/* The length of the no-break or thin space that starts the text, or 0. */
size_t no_break_space_length(const char *text);

/* The same for any space, ASCII ones included. */
size_t space_length(const char *text);

const char *skip_spaces(const char *text);

/* A copy without spaces at its ends, in which no-break spaces are plain ones. */
char *with_plain_spaces(struct arena *a, const char *text);

/* A character that editors put in the place of an ASCII one. */
struct lookalike {
	const char *text;
	const char *name; /* "a curly quote" */
	const char *remedy;
};

/* The one that starts the text, or the first that it holds. NULL if there is none. */
const struct lookalike *lookalike_at(const char *text);
const struct lookalike *lookalike_in(const char *text);

/* The parts of the text between any of these characters, without the empty ones. */
strings split_words(struct arena *a, const char *text, const char *separators);

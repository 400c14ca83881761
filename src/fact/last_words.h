/* last_words.h - the gist of what a failing process has written to stderr. */
#pragma once

#include "base/buf.h"

/* The most that is kept of it in the kernel. Text of this length has lost its start. */
#define LAST_WORDS_KEPT 2000

/* Adds the lines that tell what went wrong, as one line, with secrets masked. */
void last_words_add(struct buf *out, const char *written);

/* phrase.h - a finding in words. */
#pragma once

#include "base/buf.h"
#include "rules/findings.h"

/* Text from the traced system is escaped, and in PHRASE_NEXT quoted for a shell. */
const char *group_phrase(struct arena *a, const struct group *g, enum phrase_kind kind);

/* A column's number, with or without a sign as its type says. */
void add_integer(struct buf *out, const struct type *t, int64_t number);

/* "2.3 s", as {column:time} shows it. */
void add_time(struct buf *out, int64_t ns);

/* Adds text as one word of a shell command. */
void add_shell_word(struct buf *out, const char *text);

/* lex.h - D text to tokens, one at a time. */
#pragma once

#include "d/syntax/source.h"

/* A token of one character is that character. */
enum token_kind {
	T_END = 0,
	T_NAME = 256,
	T_NUMBER,
	T_STRING,
	T_MACRO,       /* $name or $$name; `text` lacks the first dollar */
	T_AGGREGATION, /* @name */
	T_BAD,	       /* `text` says why. It is no error until the parser wants a token here. */
	T_ARROW,
	T_INCREMENT,
	T_DECREMENT,
	T_SHIFT_LEFT,
	T_SHIFT_RIGHT,
	T_AT_MOST,
	T_AT_LEAST,
	T_EQUAL,
	T_UNEQUAL,
	T_AND,
	T_OR,
	T_XOR,
	T_UPDATE, /* +=, -= and so on; `number` is the operator */
};

struct token {
	int kind;
	const char *start, *end;
	const char *text;
	uint64_t number;
	bool is_unsigned, is_long; /* a number's type, by C's rules */
};

/* Passes white space and comments. It stops at a comment that has no end. */
const char *lex_skip(const char *at);

/* Passes white space on this line only. */
const char *lex_skip_blanks(const char *at);

struct token lex(struct arena *a, const char *at);

/* How an operator is written. */
const char *token_spelling(struct arena *a, int kind);

/* Adds `text` as a D string literal. */
void lex_quote(struct buf *b, const char *text);

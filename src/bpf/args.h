/* args.h - turns a raw command line into text in which the arguments can be told apart.
 *
 * One step handles one byte, so that the kernel (under bpf_loop) and user space run the same code.
 * An argument that is empty or holds a space or a quote is put in quotes, and that quote is doubled
 * inside it. */
#pragma once

#include "bpf/abi.h"

#define DW_ARGS_MASK 2047
#define DW_ARGS_STEPS (3 * DW_ARGS_MAX)
#define DW_ARGS_ROOM (DW_ARGS_MASK + 9) /* that the text needs */

struct dw_args_writer {
	__u32 scan, copy, written, words;
	__u32 copying, quote;
};

/* The mask is for the verifier. */
static inline char dw_args_at(const struct dw_args *raw, __u32 index)
{
	return *(raw->bytes + (index & DW_ARGS_MASK));
}

static inline void dw_args_put(struct dw_args_writer *w, char *text, char c)
{
	text[w->written++ & DW_ARGS_MASK] = c;
}

static inline int dw_args_end(struct dw_args_writer *w, char *text, int cut)
{
	if (cut)
		__builtin_memcpy(text + (w->written & DW_ARGS_MASK), "...", 4);
	else
		text[w->written & DW_ARGS_MASK] = '\0';
	return 1;
}

/* Looks through the next argument for what would need quotes, then opens it. */
static inline int dw_args_scan(struct dw_args_writer *w, const struct dw_args *raw, char *text,
			       __u32 max_args)
{
	if (w->copy >= raw->length)
		return dw_args_end(w, text, (int)raw->cut);

	char c = w->scan < raw->length ? dw_args_at(raw, w->scan) : '\0';

	if (c) {
		if (c == '\'')
			w->quote = '"';
		else if ((c == ' ' || c == '"') && !w->quote)
			w->quote = '\'';
		w->scan++;
		return 0;
	}
	if (w->words)
		dw_args_put(w, text, ' ');
	if (w->words++ > max_args)
		return dw_args_end(w, text, 1);
	if (w->scan == w->copy)
		w->quote = '\'';
	if (w->quote)
		dw_args_put(w, text, (char)w->quote);
	w->copying = 1;
	return 0;
}

/* Start with a zeroed writer. Returns 1 once `text` is complete. */
static inline int dw_args_step(struct dw_args_writer *w, const struct dw_args *raw, char *text,
			       __u32 max_args)
{
	if (w->written > DW_ARGS_MASK - 4)
		return dw_args_end(w, text, 1);
	if (!w->copying)
		return dw_args_scan(w, raw, text, max_args);
	if (w->copy < w->scan) {
		char c = dw_args_at(raw, w->copy++);

		dw_args_put(w, text, c);
		if (c == (char)w->quote)
			dw_args_put(w, text, c);
		return 0;
	}
	if (w->quote)
		dw_args_put(w, text, (char)w->quote);
	w->copy = ++w->scan;
	w->copying = w->quote = 0;
	return 0;
}

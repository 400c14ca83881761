/* user_frames.h - names the frames of a user stack: native code, a JIT's, and Python's. */
#pragma once

#include "resolve/stack_store.h"

/* Where names go. Each frame ends with a NUL; for a fact, it is a line of fact/frames.h. */
struct frame_list {
	struct buf *frames;
	bool is_for_fact;

	/* These are filled in. */
	unsigned python_flags; /* enum dw_python_flag */
	const char *advice;    /* why names are missing, and how to get them; or NULL */
};

void frame_list_cut(struct frame_list *l);

/* Takes a stack of the kind DW_STACK_UNWOUND. */
void user_frames_add(struct frame_list *l, const struct unwound_stack *s);

/* The function at an address, as "main", or failing that as a frame. */
void user_function_add(struct buf *out, uint64_t layout, uint64_t address);

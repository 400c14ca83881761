/* stack.h - stacks as text. */
#pragma once

#include "base/buf.h"

/* Frames from the innermost out, not escaped. Each ends with a NUL. */
struct stack {
	struct buf kernel, user;
	struct buf sleeper; /* the kernel frames of the thread that the actor wakes */
	const char *note;   /* why they are not simply those of the running actor; or NULL */
	const char *gil;    /* what a Python thread has to do with the GIL; or NULL */
	const char *advice; /* why user frames lack names, and how to get them; or NULL */
	bool is_asked_for;
};

#define each_frame(frame, list)                                                                    \
	for (const char *frame = (list)->data;                                                     \
	     (list)->length && frame < (list)->data + (list)->length; frame += strlen(frame) + 1)

void stack_clear(struct stack *s);
void stack_free(struct stack *s);

/* A line for each frame, indented. */
void stack_add_text(struct buf *out, const struct stack *s);
void stack_add_json(struct buf *out, const struct stack *s);

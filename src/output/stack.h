/* stack.h - stacks as text. */
#pragma once

#include "bpf/stack_abi.h"
#include "resolve/deferred.h"

/* Frames from the innermost out, not escaped. Each ends with a NUL. */
struct stack {
	struct buf kernel, user;
	struct buf sleeper; /* the kernel frames of the thread that the actor wakes */
	const char *note;   /* why they are not simply those of the running actor; or NULL */
	bool is_asked_for;
};

void stack_clear(struct stack *s);
void stack_free(struct stack *s);

/* Adds the frames of a struct dw_stack_head and what follows it, which need not be aligned.
 * A `depth` other than 0 keeps only so many, the innermost. */
void stack_decode(struct stack *s, const char *bytes, size_t length, unsigned depth);

/* A line for each frame, indented. */
void stack_add_text(struct buf *out, const struct stack *s);
void stack_add_json(struct buf *out, const struct stack *s);

/* The deferred functions. A stack as a value is one line: "inner < outer". */
void stack_render(struct buf *out, const struct deferred_value *v);
void stack_render_function(struct buf *out, const struct deferred_value *v);

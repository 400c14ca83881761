/* frames.h - from the addresses of a stack to the names of its frames. */
#pragma once

#include "d/function.h"
#include "output/stack.h"

/* See add_frames in output/names.h. */
void stack_decode(struct stack *s, const char *bytes, size_t length, unsigned depth);

/* The deferred functions. A stack as a value is one line: "inner < outer". */
void stack_render(struct buf *out, const struct deferred_value *v);
void stack_render_frames(struct buf *out, const struct deferred_value *v);

/* Whether a kernel function of this name only lies between a probe's site and our hook. */
bool frame_is_plumbing(const char *name);

/* frames.h - a stack as the text of a fact, and what can be read from it.
 *
 * It has a line for each frame, innermost first, with three fields between tabs:
 *
 *     FUNCTION  FILE:LINE  MODULE
 *
 * The place may be empty. A line without a tab is a note, or "..." where the stack is cut. All
 * of it is text from elsewhere, and is not escaped. */
#pragma once

#include "base/buf.h"

/* Modules that are no files. */
#define MODULE_KERNEL "[kernel]"
#define MODULE_PYTHON "[python]"
#define MODULE_JIT "[jit]"

#define FRAMES_CUT "..."
#define UNNAMED_JIT_CODE "(JIT code)" /* all of it, since its functions cannot be told apart */

/* The notes that say what a Python thread is doing. Any other says what is missing, and why. */
#define NOTE_HOLDS_GIL "holds the GIL"
#define NOTE_AWAITS_GIL "waits for the GIL"
#define NOTE_COLLECTS "collects garbage"

/* Longer fields are cut. */
struct named_frame {
	char function[256], place[256], module[128];
};

/* Tabs and line feeds in the fields become spaces. */
void frames_add(struct buf *frames, const char *function, const char *place, const char *module);
void frames_add_note(struct buf *frames, const char *note);

/* Reads the next frame, and moves `*frames` past it and any notes. False at the end. */
bool frames_next(const char **frames, struct named_frame *out);

/* A frame without a name has its address, or its module and an offset. */
bool frame_has_name(const struct named_frame *f);

/* "place_order (orders.py:41)", or the function alone if it has no place. */
void frame_add_text(struct buf *out, const struct named_frame *f);

/* The innermost frame that is the program's own and has a name; failing that, the nearest to it.
 * False if there are no frames. */
bool frames_chief(const char *frames, struct named_frame *out);

/* Whether the program's own code is running, and not a library or a runtime that it has called. */
bool frames_run_own_code(const char *frames);

/* "f (a.py:3) < g < h": that frame, and up to `depth` - 1 of its callers that are as telling. */
void frames_add_path(struct buf *out, const char *frames, size_t depth);

/* What the runtime is doing for the thread, by lib/runtime-frames: "lock", "idle", "join", "gil",
 * "collector" or "compiler". Otherwise "". */
const char *frames_role(const char *frames);

/* Whether a function, a module or a note matches this pattern of the shell's. */
bool frames_have(const char *frames, const char *pattern);

/* Adds the note that says why names are missing and how to get them, if there is one. */
void frames_add_advice(struct buf *out, const char *frames);

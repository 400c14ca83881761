/* marked.h - the processes that have a mark (enum dw_mark).
 *
 * The hooks pass marks on at each fork. This marks the processes that were there before the hooks,
 * and finds the marked ones that are still alive. */
#pragma once

#include "base/buf.h"
#include "load/tracer.h"

/* Marks those that -p and -k choose. Call it once the hooks are attached. */
void marked_add_existing(struct tracer *t);

/* Adds "nginx[410], nginx[411] and 7 more" for the living descendants of the --run command, and
 * returns whether there are any. */
bool marked_name_survivors(struct tracer *t, struct buf *out);

/* A pidfd for one of those, or -1. */
int marked_open_survivor(struct tracer *t);

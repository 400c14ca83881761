/* trace.h - what trace(), tracemem() and print() show. Each reads its action's items. */
#pragma once

#include "output/cursor.h"
#include "output/script/layout.h"

void trace_add(struct buf *out, struct cursor *c, const struct action *a,
	       const struct output_layout *l);
void tracemem_add(struct buf *out, struct cursor *c, const struct action *a);
void print_add(struct buf *out, struct cursor *c, const struct action *a);

/* The columns that DTrace gives a number of this type. */
int number_width(const struct type *t);

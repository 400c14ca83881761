/* iterator.h - runs a DW_HOOK("iter/..."). */
#pragma once

#include "base/buf.h"
#include "load/provider.h"

/* Runs the program to its end, and adds what it wrote. Returns -1 with errno set. */
int iterator_run(struct hooks *h, const char *program, struct buf *out);

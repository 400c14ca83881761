/* resolver.h - answers the output's questions from the live machine, and remembers the answers.
 *
 * Whatever is not known yet is looked up in another thread: see system/thread.h. */
#pragma once

#include "load/tracer.h"
#include "output/names.h"

/* The result is freed with resolver_free(). */
struct names *resolver_new(struct tracer *t);
void resolver_free(struct names *n);

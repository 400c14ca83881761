/* system.h - D's system(). */
#pragma once

#include "output/printf.h"

/* Reads the action's items, and adds to `out` the shell text and then the variables that it refers
 * to, each with a NUL after it, and one more NUL. */
void system_add(struct buf *out, struct cursor *c, const struct action *action);

/* Runs the command that starts at `at`, waits for it, and returns where the next one starts. */
const char *system_run(const char *at);

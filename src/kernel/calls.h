/* calls.h - the system calls of this architecture, by number and by name. */
#pragma once

#include "kernel/call_table.h"

#include <stdbool.h>

const struct dw_calls *calls_table(void);

/* The id of a call, or -1. */
int calls_find(const char *name);

/* The other names that people know a call of calls_table() by, separated by spaces; or NULL. */
const char *calls_aliases(unsigned id);

/* The call that most programs make for the function of this name, if that is another; or NULL. */
const char *calls_made_instead(const char *name);

/* Whether a call's name is only its number, since it is newer than this table. */
bool calls_is_unnamed(unsigned id);

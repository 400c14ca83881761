/* privileges.h - has dwatch what it needs to trace, and can sudo give it? */
#pragma once

#include "base/diag.h"

/* Which of these CAPABILITY() bits the process lacks. */
uint64_t privileges_missing(uint64_t needs);

/* Runs dwatch again through sudo, with the same arguments and settings. Returns only to say what is
 * missing. */
int privileges_gain(uint64_t missing, char **argv, struct diag *d);

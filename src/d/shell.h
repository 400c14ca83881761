/* shell.h - where in a shell command some text would land, for system(). */
#pragma once

#include "base/util.h"

struct shell_context {
	bool in_single_quotes;
	const char *unsafe; /* where it is, if no variable can stand there as one word; else NULL */
};

/* The context at the end of the first part of a command. */
struct shell_context shell_context_after(const char *command);

/* command.h - runs the -O command for each event, in order, without holding up the watch. */
#pragma once

#include "output/text.h"

#include <signal.h>

struct command;

/* Runs one now and waits for it. `variables` has a NUL after each. False if it did not start. */
bool command_run(const char *text, const struct buf *variables);

struct command *command_new(const char *shell_text);

/* The event reaches the command only through its environment. False if too many are waiting. */
bool command_queue(struct command *c, const struct event *e, const struct text *t);

/* Waits for the commands, unless `give_up` is or becomes set: the one that runs then gets SIGTERM.
 * Returns how many never ran. */
size_t command_finish(struct command *c, const volatile sig_atomic_t *give_up);

/* signals.h - SIGINT, SIGTERM and SIGHUP end the watch within a second, whatever it is doing. */
#pragma once

#include <signal.h>
#include <sys/types.h>

extern volatile sig_atomic_t stop_signal;   /* the signal that has asked for the end, or 0 */
extern volatile sig_atomic_t stop_was_sent; /* by a process, so not also to our child */
extern volatile sig_atomic_t stop_is_late;  /* the time for a tidy end has run out */
extern volatile sig_atomic_t command_was_interrupted; /* by Ctrl-C */

/* Call this after any child is forked, so that it inherits none of it. At first a signal ends the
 * process on the spot, since loading can take seconds and leaves nothing to print or undo. */
void signals_catch(void);

/* From now on a signal only sets the variables above. */
void signals_end_tidily(void);

/* Until that is called again, a signal calls `undo` in its handler and ends the process. So does
 * one that has come already. */
void signals_end_at_once(void (*undo)(void *context), void *context);

/* While this process lives, the terminal's Ctrl-C and Ctrl-\ are for it. A Ctrl-C asks for the end
 * of the watch only if the process ends within a second, or has not taken the signal by then. */
void signals_leave_keys_to(pid_t pid, int pidfd);

/* Call this when that process has ended, to have `stop_signal` set at once if Ctrl-C was the cause.
 */
void signals_command_has_ended(void);

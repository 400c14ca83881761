/* signals.h - SIGINT, SIGTERM and SIGHUP end the watch within a second, whatever it is doing. */
#pragma once

#include <signal.h>

extern volatile sig_atomic_t stop_signal;   /* the signal that has asked for the end, or 0 */
extern volatile sig_atomic_t stop_was_sent; /* by a process, so not also to our child */
extern volatile sig_atomic_t stop_is_late;  /* the time for a tidy end has run out */

/* Call this after any child is forked, so that it inherits none of it. At first a signal ends the
 * process on the spot, since loading can take seconds and leaves nothing to print or undo. */
void signals_catch(void);

/* From now on a signal only sets the variables above. */
void signals_end_tidily(void);

/* Until that is called again, a signal calls `undo` in its handler and ends the process. So does
 * one that has come already. */
void signals_end_at_once(void (*undo)(void *context), void *context);

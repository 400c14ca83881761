/* victim.h - children that are there to be signalled, and the kernel's word on how they ended. */
#pragma once

#include "work/work.h"

#include <signal.h>
#include <sys/wait.h>

/* Forks a child, and sets ${NAME} to its pid. The child runs `prepare`, which may be NULL, and then
 * waits for signals. Returns once `prepare` has, or the child has ended. It can leave no core
 * unless `prepare` sees to that. */
pid_t victim(const char *name, void (*prepare)(void));

/* Waits for it, and ends the workload unless this signal killed it. Returns the status. */
int must_die(pid_t pid, int signal);

void set_limit(int resource, unsigned long soft, unsigned long hard);
void set_handler(int signal, void (*handler)(int));
void unblock_signal(int signal);
void exit_quietly(int signal);
void touch_nothing(void); /* faults at address 0x10 */

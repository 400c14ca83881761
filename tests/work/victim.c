#include "work/victim.h"

#include <sys/prctl.h>
#include <sys/resource.h>

pid_t victim(const char *name, void (*prepare)(void))
{
	int ready[2];
	char byte;

	must(pipe(ready));

	pid_t pid = (pid_t)must(fork());

	if (!pid) {
		sigset_t none;

		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		for (int number = 1; number < NSIG; number++)
			signal(number, SIG_DFL);
		prctl(PR_SET_DUMPABLE, 0);
		if (prepare)
			prepare();
		close(ready[1]);
		for (;;)
			pause();
	}
	close(ready[1]);
	must(read(ready[0], &byte, 1));
	close(ready[0]);
	tell(name, "%d", pid);
	return pid;
}

int must_die(pid_t pid, int signal)
{
	int status;

	must(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status) ? WTERMSIG(status) == signal : !signal && !WEXITSTATUS(status))
		return status;
	fprintf(stderr, "pid %d ended with status %#x, not by signal %d\n", pid, status, signal);
	exit(99);
}

void set_limit(int resource, unsigned long soft, unsigned long hard)
{
	must(setrlimit(resource, &(struct rlimit){ soft, hard }));
}

void set_handler(int signal, void (*handler)(int))
{
	must(sigaction(signal, &(struct sigaction){ .sa_handler = handler }, NULL));
}

void unblock_signal(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	must(sigprocmask(SIG_UNBLOCK, &set, NULL));
}

void exit_quietly(int signal)
{
	_exit(0);
}

void touch_nothing(void)
{
	char *volatile nothing = (char *)0x10;

	*nothing = 1;
}

/* Very many processes, each of which is soon gone. */
#include "work/work.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#define AT_ONCE 50

static char stacks[AT_ONCE][4096] __attribute__((aligned(16)));

static int end_at_once(void *unused)
{
	return 0;
}

/* swarm COUNT: they share this process's memory, which makes them several times cheaper. */
WORKLOAD(swarm)
{
	for (long left = number_arg(args[0]); left > 0;) {
		for (int i = 0; i < AT_ONCE && left > 0; i++, left--)
			must(clone(end_at_once, stacks[i] + sizeof(stacks[i]), CLONE_VM | SIGCHLD,
				   NULL));
		while (wait(NULL) > 0)
			continue;
	}
}

static void *exec_next(void *left)
{
	must(execl("/proc/self/exe", "work", "relay", left, NULL));
	return NULL;
}

/* relay COUNT: a second thread execs this program, that many times over. */
WORKLOAD(relay)
{
	long left = number_arg(args[0]);
	pthread_t thread;
	char next[24];

	if (!left) {
		open("/no/relayed", O_RDONLY);
		return;
	}
	unsetenv("TRUTH");
	snprintf(next, sizeof(next), "%ld", left - 1);
	must(-pthread_create(&thread, NULL, exec_next, next));
	pause();
}

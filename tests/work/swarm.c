/* Very many processes or threads, each of which is soon gone. */
#include "work/work.h"

#include <fcntl.h>
#include <limits.h>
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

static pthread_barrier_t all_started;

static void *call_twice(void *number)
{
	syscall(SYS_getppid, number);
	pthread_barrier_wait(&all_started);
	syscall(SYS_getpgid, 0, number);
	return NULL;
}

/* thread_waves WAVES THREADS: the threads of a wave are alive together. Each gives its number to
 * getppid() and then, as the second argument, to getpgid(). */
WORKLOAD(thread_waves)
{
	long waves = number_arg(args[0]), count = number_arg(args[1]);
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN);
	pthread_attr_setguardsize(&small, 0);
	pthread_barrier_init(&all_started, NULL, (unsigned)count);
	for (long wave = 0; wave < waves; wave++) {
		for (long i = 0; i < count; i++)
			must(-pthread_create(&threads[i], &small, call_twice,
					     (void *)(wave * count + i + 1)));
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
	}
	free(threads);
}

/* same_tid COUNT: that many threads, one after another, have the tid 500. It needs a pid namespace
 * of its own. */
WORKLOAD(same_tid)
{
	pthread_barrier_init(&all_started, NULL, 1);
	for (long i = 1; i <= number_arg(args[0]); i++) {
		pthread_t thread;

		write_text("/proc/sys/kernel/ns_last_pid", "499");
		must(-pthread_create(&thread, NULL, call_twice, (void *)i));
		pthread_join(thread, NULL);
		while (access("/proc/500", F_OK) == 0)
			sleep_ms(1);
		sleep_ms(20); /* the number is free a moment after /proc has lost it */
	}
}

/* Functions for the pid provider to probe, and time for profile-N to sample. */
#include "work/work.h"

#include <pthread.h>
#include <sys/wait.h>
#include <time.h>

long probed_sum(const char *label, long b, long c, long d, long e, long f, long g, long h);

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): gcc builds it */
__attribute__((noipa)) long probed_sum(const char *label, long b, long c, long d, long e, long f,
				       long g, long h)
{
	return (long)strlen(label) + b + c + d + e + f + g + h;
}

static void *call_as(void *label)
{
	probed_sum(label, 2, 3, 4, 5, 6, 7, 8);
	return NULL;
}

/* functions [FILE]: calls from two threads and a child; with FILE, once that exists. */
WORKLOAD(functions)
{
	char main_label[] = "main", thread_label[] = "thread", child_label[] = "child";
	pthread_t thread;

	if (args[0])
		say_ready();
	while (args[0] && access(args[0], F_OK) < 0)
		sleep_ms(10);
	if (!must(fork())) {
		call_as(child_label);
		_exit(0);
	}
	must(wait(NULL));
	must(-pthread_create(&thread, NULL, call_as, thread_label));
	pthread_join(thread, NULL);
	call_as(main_label);
}

/* use_cpu MS */
WORKLOAD(use_cpu)
{
	while (clock() < number_arg(args[0]) * (CLOCKS_PER_SEC / 1000))
		for (volatile int i = 0; i < 1000000; i++)
			continue;
}

/* Workloads that crash at a known kind of address. */
#include "work/work.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

static volatile int depth;

static void *descend(void *above)
{
	char frame[1000] = "";

	if (++depth)
		descend(memcpy(frame, &above, sizeof(above)));
	depth -= frame[0];
	return NULL;
}

static volatile char *mapped_file(int protection)
{
	int fd = (int)must(open("data", O_RDWR | O_CREAT | O_TRUNC, 0600));

	must(ftruncate(fd, 100));
	return mmap(NULL, 1 << 20, protection, MAP_SHARED, fd, 0);
}

/* fault_at null|stack|thread-stack|short-file|read-only|wild */
WORKLOAD(fault_at)
{
	volatile uintptr_t address = strcmp(args[0], "null") == 0 ? 24 : 1UL << 36;
	pthread_t thread;

	must(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	if (strcmp(args[0], "stack") == 0)
		descend(NULL);
	if (strcmp(args[0], "thread-stack") == 0 && !pthread_create(&thread, NULL, descend, NULL))
		pthread_join(thread, NULL);
	if (strcmp(args[0], "short-file") == 0)
		address = (uintptr_t)mapped_file(PROT_WRITE) + 200000;
	if (strcmp(args[0], "read-only") == 0)
		address = (uintptr_t)mapped_file(PROT_READ) + 7;
	*(volatile char *)address = 1;
}

/* deaf_to_signals: blocks SIGUSR1 and ignores SIGUSR2, and execs a copy of itself, which then
 * blocks SIGHUP, catches SIGTERM and sends itself all four. */
static void do_nothing(int signal)
{
}

WORKLOAD(deaf_to_signals)
{
	if (!args[0]) {
		block_signal(SIGUSR1);
		signal(SIGUSR2, SIG_IGN);
		must(execl("/proc/self/exe", "work", "deaf_to_signals", "again", NULL));
	}
	block_signal(SIGHUP);
	signal(SIGTERM, do_nothing);
	must(kill(getpid(), SIGUSR1) | kill(getpid(), SIGUSR2) | kill(getpid(), SIGHUP) |
	     kill(getpid(), SIGTERM));
}

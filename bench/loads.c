/* What the benchmarks trace. Each load takes [CROWD SIZE]. For each count that it reads, it does so
 * many operations and prints the nanoseconds that one took. */
#include "crowd.h"
#include "work/work.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define CHUNKS 21
#define STREAM_BYTES 65536

static int there[2], back[2];

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* A shared machine is slow for moments on end, so it is the median chunk that counts. */
static double time_of(void (*operation)(void), long left)
{
	double times[CHUNKS];

	for (int chunk = 0; chunk < CHUNKS; chunk++) {
		long each = left / (CHUNKS - chunk);
		long long start = clock_ns();

		left -= each;
		for (long i = 0; i < each; i++)
			operation();
		times[chunk] = (double)(clock_ns() - start) / (double)each;
	}
	qsort(times, CHUNKS, sizeof(*times), by_size);
	return times[CHUNKS / 2];
}

/* A move would look like a tracer's cost. And bpftrace costs most on CPU 0, where it has its perf
 * events. */
static void stay_on_last_cpu(void)
{
	cpu_set_t cpus;
	int last = CPU_SETSIZE - 1;

	must(sched_getaffinity(0, sizeof(cpus), &cpus));
	while (!CPU_ISSET(last, &cpus))
		last--;
	CPU_ZERO(&cpus);
	CPU_SET(last, &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void measure(void (*operation)(void), char **args)
{
	char line[32];

	stay_on_last_cpu();
	if (args[0])
		gather_crowd(args[0], number_arg(args[1]));
	while (fgets(line, sizeof(line), stdin))
		dprintf(STDOUT_FILENO, "%.1f\n", time_of(operation, number_arg(line)));
}

static void call(void)
{
	getppid();
}

WORKLOAD(calls)
{
	measure(call, args);
}

static void miss(void)
{
	open("/no/such/file", O_RDONLY);
}

WORKLOAD(misses)
{
	measure(miss, args);
}

static void *answer(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1)
		must(write(back[1], &byte, 1));
	return NULL;
}

static void ask(void)
{
	char byte = 0;

	must(write(there[1], &byte, 1));
	must(read(back[0], &byte, 1));
}

/* Two context switches each. */
WORKLOAD(ping_pong)
{
	must(pipe(there));
	must(pipe(back));
	stay_on_last_cpu();
	start_thread(answer);
	measure(ask, args);
}

static void churn(void)
{
	must(pipe(there));
	close(there[0]);
	close(there[1]);
}

WORKLOAD(allocations)
{
	measure(churn, args);
}

static void pass_on(void)
{
	static char bytes[STREAM_BYTES];

	must(write(there[1], bytes, sizeof(bytes)));
	must(recv(there[0], bytes, sizeof(bytes), MSG_WAITALL));
}

/* Blocks over loopback TCP. */
WORKLOAD(stream)
{
	connect_pair(there);
	measure(pass_on, args);
}

/* leak MEGABYTES: gains so many each second, until it is ended. */
WORKLOAD(leak)
{
	size_t size = ((size_t)number_arg(args[0]) << 20) / 10;

	for (;; sleep_ms(100)) {
		char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		must(pages == MAP_FAILED ? -1 : 0);
		memset(pages, 1, size);
	}
}

/* elapsed COMMAND...: prints its milliseconds from start to exit. */
WORKLOAD(elapsed)
{
	long long start = clock_ns();
	int status;

	if (!must(fork())) {
		must(dup2(STDERR_FILENO, STDOUT_FILENO));
		must(execvp(args[0], args));
	}
	must(wait(&status));
	must(-status);
	printf("%.1f\n", (double)(clock_ns() - start) / 1e6);
}

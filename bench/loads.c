/* What the benchmarks trace. Each load prints its nanoseconds per operation. */
#include "work/work.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#define CHUNKS 201
#define STREAM_BYTES 65536

static int there[2], back[2];

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* A shared machine is slow for moments on end. So a steady load counts by the fastest of many short
 * chunks; one whose cost varies with the tracer's backlog counts by their median. */
enum {
	FASTEST = 0,
	MEDIAN = CHUNKS / 2
};

static void measure(void (*operation)(void), const char *count, int which)
{
	long left = number_arg(count);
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
	printf("%.1f\n", times[which]);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	must(sched_setaffinity(0, sizeof(one), &one));
}

static void start_thread(void *(*function)(void *))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	must(-pthread_create(&thread, &small, function, NULL));
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void start_sleepers(const char *count)
{
	for (long i = number_arg(count); i > 0; i--)
		start_thread(sleep_for_ever);
}

/* sleepers THREADS */
WORKLOAD(sleepers)
{
	start_sleepers(args[0]);
	say_ready();
	pause();
}

static void call(void)
{
	getppid();
}

/* calls COUNT [SLEEPERS] */
WORKLOAD(calls)
{
	start_sleepers(args[1]);
	measure(call, args[0], FASTEST);
}

static void miss(void)
{
	open("/no/such/file", O_RDONLY);
}

/* misses COUNT */
WORKLOAD(misses)
{
	measure(miss, args[0], MEDIAN);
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

/* ping_pong COUNT [SLEEPERS]: two context switches each. */
WORKLOAD(ping_pong)
{
	start_sleepers(args[1]);
	stay_on_this_cpu();
	must(pipe(there));
	must(pipe(back));
	start_thread(answer);
	measure(ask, args[0], FASTEST);
}

static void churn(void)
{
	must(pipe(there));
	close(there[0]);
	close(there[1]);
}

/* allocations COUNT */
WORKLOAD(allocations)
{
	measure(churn, args[0], FASTEST);
}

static void pass_on(void)
{
	static char bytes[STREAM_BYTES];

	must(write(there[1], bytes, sizeof(bytes)));
	must(recv(there[0], bytes, sizeof(bytes), MSG_WAITALL));
}

/* stream COUNT: so many blocks over loopback TCP. */
WORKLOAD(stream)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = (int)must(socket(AF_INET, SOCK_STREAM, 0));

	stay_on_this_cpu();
	must(bind(listener, (void *)&address, size));
	must(listen(listener, 1));
	must(getsockname(listener, (void *)&address, &size));
	there[1] = (int)must(socket(AF_INET, SOCK_STREAM, 0));
	must(connect(there[1], (void *)&address, size));
	there[0] = (int)must(accept(listener, NULL, NULL));
	measure(pass_on, args[0], FASTEST);
}

static double written_by(const char *pid)
{
	char path[64], line[128];
	double bytes = 0;

	snprintf(path, sizeof(path), "/proc/%s/io", pid);

	FILE *file = fopen(path, "r");

	must(file ? 0 : -1);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, "wchar:", 6))
			bytes = strtod(line + 6, NULL);
	fclose(file);
	return bytes;
}

/* pace PID: the kilobytes a second that a server writes, in the best tenth of 40 short chunks. */
WORKLOAD(pace)
{
	double rates[40], bytes = written_by(args[0]);
	long long time = clock_ns();
	size_t count = sizeof(rates) / sizeof(*rates);

	for (size_t i = 0; i < count; i++) {
		double before = bytes;
		long long then = time;

		usleep(20000);
		bytes = written_by(args[0]);
		time = clock_ns();
		rates[i] = (bytes - before) * 1e6 / (double)(time - then);
	}
	qsort(rates, count, sizeof(*rates), by_size);
	printf("%.1f\n", rates[count - count / 10]);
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

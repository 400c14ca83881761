#include "work/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <time.h>

static struct workload *workloads;
static int truth = -1;

void add_workload(struct workload *w)
{
	w->next = workloads;
	workloads = w;
}

void tell(const char *name, const char *format, ...)
{
	va_list args;
	char *value;

	va_start(args, format);
	must(vasprintf(&value, format, args));
	va_end(args);
	dprintf(truth, "%s=%s\n", name, value);
	free(value);
}

void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

long must_at(long value, const char *text, const char *file, int line)
{
	if (value >= 0)
		return value;
	fprintf(stderr, "%s:%d: %s: %s\n", file, line, text, strerror(errno));
	exit(99);
}

long number_arg(const char *text)
{
	return strtol(text ? text : "0", NULL, 0);
}

long long clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

void sleep_ms(long ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * 1000000 };

	while (nanosleep(&left, &left) < 0)
		continue;
}

void await_state(pid_t tid, char state)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	for (;; sleep_ms(2)) {
		char text[512] = "";
		int fd = (int)must(open(path, O_RDONLY));

		must(read(fd, text, sizeof(text) - 1));
		close(fd);

		const char *name_end = strrchr(text, ')');

		if (name_end && name_end[2] == state)
			return;
	}
}

int main(int argc, char **argv)
{
	const char *path = getenv("TRUTH");

	if (path)
		truth = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	tell("WORK", "%d", getpid());
	for (const struct workload *w = workloads; argc > 1 && w; w = w->next) {
		if (strcmp(w->name, argv[1]) == 0) {
			w->run(argv + 2);
			return 0;
		}
	}
	fputs("work: name one of these workloads:", stderr);
	for (const struct workload *w = workloads; w; w = w->next)
		fprintf(stderr, " %s", w->name);
	fputs("\n", stderr);
	return 2;
}

#include "work/work.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

void write_text(const char *path, const char *text)
{
	int fd = (int)must(open(path, O_WRONLY));

	must(write(fd, text, strlen(text)));
	close(fd);
}

void tell_namespace(const char *name, const char *kind)
{
	char path[64];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
	must(stat(path, &st));
	tell(name, "%lu", st.st_ino);
}

void tell_inode(const char *name, int fd)
{
	struct stat s;

	must(fstat(fd, &s));
	tell(name, "%lu", s.st_ino);
}

void become_nobody(void)
{
	must(setgroups(0, NULL));
	must(setgid(NOBODY));
	must(setuid(NOBODY));
}

void *untouched(const void *bytes, size_t size)
{
	int fd = (int)must(memfd_create("untouched", 0));

	must(pwrite(fd, bytes, size, 0));
	return mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
}

sigset_t block_signal(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	must(sigprocmask(SIG_BLOCK, &set, NULL));
	return set;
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

/* sched.h - for workloads whose threads and children sleep, lock and compete. */
#pragma once

#include "work/work.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#define NS_PER_MS 1000000

/* Forks a child of this name, which dies with its parent, and tells its pid under that name. */
static inline pid_t spawn(const char *name)
{
	pid_t pid = (pid_t)must(fork());

	if (pid) {
		tell(name, "%d", pid);
	} else {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, name);
	}
	return pid;
}

static inline void end(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static inline _Noreturn void rest(void)
{
	for (;;)
		pause();
}

static inline void *rest_thread(void *unused)
{
	rest();
}

/* For crowds. */
static inline void start_small_thread(void *(*run)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_attr_setguardsize(&small, 0);
	must(-pthread_create(&thread, &small, run, argument));
}

/* Until the thread is inside this system call, and asleep there. */
static inline void await_call(pid_t tid, long number)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	for (;; sleep_ms(2)) {
		char text[32] = "";
		int fd = (int)must(open(path, O_RDONLY));

		must(read(fd, text, sizeof(text) - 1));
		close(fd);
		if (text[0] != 'r' && strtol(text, NULL, 10) == number)
			return;
	}
}

static inline void pin(void)
{
	cpu_set_t one;
	int cpu = sched_getcpu();

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	must(sched_setaffinity(0, sizeof(one), &one));
	tell("CPU", "%d", cpu);
}

static inline void spin(long ms)
{
	struct timespec used;

	do
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	while (used.tv_sec * 1000 + used.tv_nsec / NS_PER_MS < ms);
}

static inline void lock_whole(const char *path)
{
	must(flock((int)must(open(path, O_RDWR | O_CREAT, 0600)), LOCK_EX));
}

static inline void lock_range(const char *path)
{
	must(fcntl((int)must(open(path, O_RDWR | O_CREAT, 0600)), F_SETLKW,
		   &(struct flock){ .l_type = F_WRLCK }));
}

static inline int *held_futex(void)
{
	int *word = mmap(NULL, sizeof(int), PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*word = gettid();
	tell("FUTEX", "%p", (void *)word);
	return word;
}

static inline void put(const char *directory, const char *file, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", directory, file);
	write_text(path, text);
}

static inline long times_throttled(const char *directory)
{
	char path[256], text[1024] = "";

	snprintf(path, sizeof(path), "%s/cpu.stat", directory);

	int fd = (int)must(open(path, O_RDONLY));

	must(read(fd, text, sizeof(text) - 1));
	close(fd);

	const char *line = strstr(text, "nr_throttled ");

	return must(line ? number_arg(strchr(line, ' ')) : -1);
}

static inline void set_quota(const char *directory, const char *us_in_100_ms)
{
	bool is_v1 = access("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", F_OK) == 0;

	put(directory, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", us_in_100_ms);
}

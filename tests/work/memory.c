/* Workloads that make the kernel allocate. */
#include "work/work.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/wait.h>

#define PIPES 400
#define MAPPINGS 20000

static void allow_files(long count)
{
	struct rlimit limit;

	must(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count + 64;
	limit.rlim_max = limit.rlim_max > limit.rlim_cur ? limit.rlim_max : limit.rlim_cur;
	must(setrlimit(RLIMIT_NOFILE, &limit));
}

/* Waits until dwatch has drawn its table this many more times, into the file "out". */
static void await_redraws(int more)
{
	for (int first = -1;; sleep_ms(20)) {
		FILE *out = fopen("out", "r");
		char line[512];
		int count = 0;

		while (out && fgets(line, sizeof(line), out))
			count += strstr(line, "NET(B)") != NULL;
		if (out)
			fclose(out);
		first = first < 0 ? count : first;
		if (count >= first + more)
			return;
	}
}

/* The ring of a pipe comes from kmalloc, 40 bytes for each page. So 256 pages take 16 KB. */
static int big_pipe(void)
{
	int ends[2];

	must(pipe(ends));
	must(fcntl(ends[0], F_SETPIPE_SZ, 256 * getpagesize()));
	close(ends[1]);
	return ends[0];
}

/* A set of semaphores comes from kvmalloc, 64 bytes for each. A kernel stack comes from vmalloc
 * unless one is at hand, so this needs several. */
WORKLOAD(allocate)
{
	int gate[2];

	/* kmalloc has caches for sizes up to two pages. */
	tell("RING_CACHE", "%s", 2 * getpagesize() >= 16384 ? " from kmalloc-cg-16k" : "");
	close(big_pipe());
	must(unshare(CLONE_NEWIPC));
	must(semctl((int)must(semget(IPC_PRIVATE, 1100, 0600)), 0, IPC_RMID));
	must(pipe(gate));
	for (int i = 0; i < 16; i++) {
		if (!must(fork())) {
			close(gate[1]);
			_exit((int)read(gate[0], &(char){ 0 }, 1));
		}
	}
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

/* The child frees what its parent has allocated. */
WORKLOAD(hand_over)
{
	int gate[2], fd = big_pipe();

	must(pipe(gate));

	pid_t child = (pid_t)must(fork());

	if (!child) {
		close(gate[1]);
		must(read(gate[0], &(char){ 0 }, 1));
		_exit(close(fd));
	}
	tell("CHILD", "%d", child);
	close(fd);
	close(gate[1]);
	must(waitpid(child, NULL, 0));
}

static void *allocate_once(void *nothing)
{
	close(eventfd(0, 0));
	return NULL;
}

/* A child enlarges a pipe and ends. The pipe is closed after so many threads have come and gone. */
WORKLOAD(late_free)
{
	int ends[2];

	must(pipe(ends));

	pid_t child = (pid_t)must(fork());

	if (!child)
		_exit(fcntl(ends[0], F_SETPIPE_SZ, 1 << 20) < 0);
	tell("CHILD", "%d", child);
	must(waitpid(child, NULL, 0));
	for (long i = 0; i < number_arg(args[0]); i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, allocate_once, NULL) ||
		    pthread_join(thread, NULL))
			exit(1);
	}
	close(ends[0]);
	close(ends[1]);
}

WORKLOAD(old_pipe)
{
	sigset_t go = block_signal(SIGUSR1);
	int fd = big_pipe();

	say_ready();
	must(sigwaitinfo(&go, NULL));
	close(fd);
}

static long inode_bytes(long *size)
{
	FILE *f = fopen("/proc/slabinfo", "r");
	char line[512], name[128];
	long active, bytes = -1;

	while (f && bytes < 0 && fgets(line, sizeof(line), f))
		if (sscanf(line, "%127s %ld %*d %ld", name, &active, size) == 3 &&
		    !strcmp(name, "shmem_inode_cache"))
			bytes = active * *size;
	if (f)
		fclose(f);
	return must(bytes);
}

WORKLOAD(one_inode)
{
	long size = 0;

	inode_bytes(&size);
	tell("SIZE", "%ld", size);
	must(memfd_create("one", 0));
}

/* Holds N memfds, whose inodes have a cache that is never merged; then lets them go. */
WORKLOAD(hold_inodes)
{
	long count = number_arg(args[0]), size = 0, before = inode_bytes(&size);
	int first = 0;

	allow_files(count);
	for (long i = 0; i < count; i++) {
		int fd = (int)must(memfd_create("held", 0));

		first = first ? first : fd;
	}
	tell("GROWTH", "%ld", inode_bytes(&size) - before);
	tell("BYTES", "%ld", count * size);
	await_redraws(2);
	must(syscall(SYS_close_range, first, ~0U, 0));
	await_redraws(3);
}

/* Leaks more pipes before each of three redraws, and closes as many others at once. */
WORKLOAD(leak_pipes)
{
	int ends[2];

	allow_files(2 * PIPES * 3);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < PIPES; i++) {
			must(pipe(ends));
			close(ends[0]);
			close(ends[1]);
			must(pipe(ends));
		}
		await_redraws(1);
	}
	await_redraws(1);
}

/* What epoll keeps for a descriptor is freed after a grace period, and the nodes of the tree of
 * mappings in bulk. No tracepoint tells of either. */
WORKLOAD(churn_unseen)
{
	int polls[100], events[100];

	for (int i = 0; i < 100; i++) {
		polls[i] = (int)must(epoll_create1(0));
		events[i] = (int)must(eventfd(0, 0));
	}
	for (int i = 0; i < 100 * 100; i++)
		must(epoll_ctl(polls[i / 100], EPOLL_CTL_ADD, events[i % 100],
			       &(struct epoll_event){ EPOLLIN }));
	for (int i = 0; i < 100; i++)
		close(polls[i]);

	long page = getpagesize();
	char *area = mmap(NULL, MAPPINGS * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (long i = 0; i < MAPPINGS; i += 2)
		must(mprotect(area + i * page, page, PROT_READ));
	must(munmap(area, MAPPINGS * page));
}

/* Holds two allocations for each pair of N pollers and N descriptors. */
WORKLOAD(hold_many)
{
	int count = (int)number_arg(args[0]), events[count];

	allow_files(2L * count);
	for (int i = 0; i < count; i++)
		events[i] = (int)must(eventfd(0, 0));
	for (int i = 0; i < count; i++) {
		int poller = (int)must(epoll_create1(0));

		for (int k = 0; k < count; k++)
			must(epoll_ctl(poller, EPOLL_CTL_ADD, events[k],
				       &(struct epoll_event){ EPOLLIN }));
	}
}

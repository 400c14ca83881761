/* Contended kernel locks. All but tasklist_lock are private to the workload. */
#include "work/sched.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PAGE getpagesize()
#define BURST_NS 4000000
#define REST_MS 50

static int target;
static char *missing_page;

static void *write_missing_page(void *unused)
{
	must(write(target, missing_page, 1));
	return NULL;
}

static void *list_into_missing_page(void *unused)
{
	must(syscall(SYS_getdents64, target, missing_page, PAGE));
	return NULL;
}

/* A call takes its lock, and waits for a page that we withhold. Close the result to end it. */
static int hold_lock(pthread_t *holder, void *(*call)(void *))
{
	int faults = (int)must(syscall(SYS_userfaultfd, 0));
	struct uffd_msg fault;

	missing_page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }));
	must(ioctl(faults, UFFDIO_REGISTER,
		   &(struct uffdio_register){ { (uintptr_t)missing_page, PAGE },
					      UFFDIO_REGISTER_MODE_MISSING }));
	pthread_create(holder, NULL, call, NULL);
	must(read(faults, &fault, sizeof(fault)));
	return faults;
}

/* A waiter has its state a moment before its wait begins. This file is read only after that. */
static void await_off_cpu(pid_t waiter)
{
	char text[256];

	await_state(waiter, 'D');
	snprintf(text, sizeof(text), "/proc/%d/syscall", waiter);

	int fd = (int)must(open(text, O_RDONLY));

	must(read(fd, text, sizeof(text)));
	close(fd);
}

/* holdlock pipe|file MS: ${WAITER}, a process named "waiter", sleeps at least MS and at most
 * ${MOST_US} on a lock that ${WORK} holds: a pipe's mutex, or the i_rwsem of "memfd:ledger". */
WORKLOAD(holdlock)
{
	int ends[2], go[2];
	pthread_t holder;
	char byte;

	must(pipe(ends));
	must(pipe(go));
	target = strcmp(args[0], "pipe") == 0 ? ends[1] : (int)must(memfd_create("ledger", 0));

	pid_t waiter = (pid_t)must(fork());

	if (!waiter) {
		prctl(PR_SET_NAME, "waiter");
		must(read(go[0], &byte, 1));
		must(target == ends[1] ? write(target, "x", 1) : pwrite(target, "x", 1, 0));
		_exit(0);
	}

	int faults = hold_lock(&holder, write_missing_page);
	long long start = clock_ns();

	must(write(go[1], "x", 1));
	await_off_cpu(waiter);
	sleep_ms(number_arg(args[1]));
	close(faults);
	pthread_join(holder, NULL);
	waitpid(waiter, NULL, 0);
	tell("WAITER", "%d", waiter);
	tell("MOST_US", "%lld", (clock_ns() - start) / 1000);
}

/* readlock [MS]: ${WORK} holds the i_rwsem of the directory "shelf" as a reader, while ${FIRST} and
 * then ${SECOND} wait for it as writers. Without MS that lasts for good, as a `before` step. */
WORKLOAD(readlock)
{
	static const char *const writers[] = { "FIRST", "SECOND" };
	pthread_t holder;

	must(mkdir("shelf", 0700));
	target = (int)must(open("shelf", O_RDONLY));

	int faults = hold_lock(&holder, list_into_missing_page);

	for (int i = 0; i < 2; i++) {
		pid_t writer = (pid_t)must(fork());

		if (!writer) {
			close(faults);
			prctl(PR_SET_NAME, writers[i]);
			must(mkdirat(target, writers[i], 0700));
			_exit(0);
		}
		await_state(writer, 'D');
		tell(writers[i], "%d", writer);
	}
	if (!args[0]) {
		say_ready();
		pause();
	}
	sleep_ms(number_arg(args[0]));
	close(faults);
	while (wait(NULL) > 0)
		continue;
}

static _Atomic pid_t *second_holder;

static void *queue_then_hold(void *unused)
{
	*second_holder = gettid();
	if (pwrite(target, missing_page, 1, 0) < 0) /* write(2) would queue for a file's position */
		write_missing_page(NULL);
	return NULL;
}

/* handoff pipe|file: ${HOG} and then two waiters queue for a lock that ${WORK} holds. ${WORK} lets
 * go at once, and ${HOG} keeps the lock for most of their waits. */
WORKLOAD(handoff)
{
	int ends[2];
	pthread_t holder;
	pid_t waiters[2];

	must(pipe(ends));
	target = strcmp(args[0], "pipe") == 0 ? ends[1] : (int)must(memfd_create("ledger", 0));
	second_holder = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	int faults = hold_lock(&holder, write_missing_page);
	long long start = clock_ns();
	pid_t hog = spawn("HOG");

	if (!hog) {
		close(faults);
		faults = hold_lock(&holder, queue_then_hold);
		sleep_ms(300 + 2 * (clock_ns() - start) / NS_PER_MS);
		close(faults);
		rest();
	}
	while (!*second_holder)
		sleep_ms(1);
	await_state(*second_holder, 'D');
	for (int i = 0; i < 2; i++) {
		if (!(waiters[i] = spawn("WAITER"))) {
			close(faults);
			_exit(target == ends[1] ? write(target, "x", 1) < 0
						: pwrite(target, "x", 1, 0) < 0);
		}
		await_state(waiters[i], 'D');
	}
	close(faults);
	for (int i = 0; i < 2; i++)
		waitpid(waiters[i], NULL, 0);
	end(hog);
}

static pthread_barrier_t all_started;

static void *write_byte(void *tid)
{
	*(_Atomic pid_t *)tid = gettid();
	pthread_barrier_wait(&all_started);
	must(write(target, "x", 1));
	return NULL;
}

/* lock_crowd COUNT: for a `before` step. On SIGUSR2, that many threads sleep on one mutex at once,
 * and then get it. */
WORKLOAD(lock_crowd)
{
	long count = number_arg(args[0]);
	_Atomic pid_t *tids = calloc((size_t)count, sizeof(*tids));
	sigset_t go = block_signal(SIGUSR2);
	pthread_t holder;
	int ends[2];

	must(pipe(ends));
	target = ends[1];
	pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
	for (long i = 0; i < count; i++)
		start_small_thread(write_byte, (void *)&tids[i]);
	say_ready();
	sigwaitinfo(&go, NULL);

	int faults = hold_lock(&holder, write_missing_page);

	pthread_barrier_wait(&all_started);
	for (long i = 0; i < count; i++)
		await_call(tids[i], SYS_write);
	close(faults);
	rest();
}

static void map_and_unmap(void)
{
	size_t size = 1 << 20;

	munmap(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0),
	       size);
}

static void read_mappings(void)
{
	unsigned char is_resident;

	mincore(NULL, PAGE, &is_resident); /* refused, but only under the lock */
}

static void take_siglock(void)
{
	signal(SIGUSR1, SIG_IGN);
}

static void take_pi_lock(void)
{
	sched_rr_get_interval(getpid(), &(struct timespec){ 0 });
}

static void take_owner_lock(void)
{
	fcntl(target, F_SETOWN, 0);
}

static void take_tasklist_lock(void)
{
	setpgid(1, 1); /* refused, but only under the lock */
}

static void take_pipe_mutex(void)
{
	int count;

	ioctl(target, FIONREAD, &count);
}

static const struct race {
	const char *name;
	void (*take)(void);
} races[] = {
	{ "mmap", map_and_unmap },	    { "mincore", read_mappings },
	{ "siglock", take_siglock },	    { "pi_lock", take_pi_lock },
	{ "rwlock", take_owner_lock },	    { "mutex", take_pipe_mutex },
	{ "tasklist", take_tasklist_lock },
};

/* Threads spin against each other only from different CPUs. */
static void take_next_cpu(pthread_t thread)
{
	static int started;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(started++ % sysconf(_SC_NPROCESSORS_ONLN), &one);
	pthread_setaffinity_np(thread, sizeof(one), &one);
}

static void *run_race(void *race)
{
	for (;;) {
		for (long long end = clock_ns() + BURST_NS; clock_ns() < end;)
			((const struct race *)race)->take();
		sleep_ms(REST_MS - clock_ns() / 1000000 % REST_MS);
	}
	return NULL;
}

/* racelocks THREADS NAME...: for a `before` step. On SIGUSR2, that many threads start to fight over
 * each lock in the table above, in bursts that start together, until the workload is killed. */
WORKLOAD(racelocks)
{
	int ends[2];
	pthread_t thread;
	sigset_t go = block_signal(SIGUSR2);

	say_ready();
	sigwaitinfo(&go, NULL);
	must(pipe(ends));
	target = ends[0];
	for (char **name = args + 1; *name; name++)
		for (size_t i = 0; i < sizeof(races) / sizeof(*races); i++)
			for (long n = number_arg(args[0]); n && !strcmp(*name, races[i].name);
			     n--) {
				pthread_create(&thread, NULL, run_race, (void *)&races[i]);
				take_next_cpu(thread);
			}
	pause();
}

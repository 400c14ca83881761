/* Threads that sleep, wait for one another, and compete for a CPU. */
#include "work/sched.h"

#include "work/net.h"

#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#ifndef SYS_pause
#define SYS_pause SYS_ppoll /* which the C library then calls */
#endif

/* A child reads a pipe, to which its parent writes after a sleep of MS. */
WORKLOAD(late_write)
{
	int ends[2];
	char byte = 0;

	must(pipe(ends));
	tell_inode("PIPE", ends[0]);

	long long start = clock_ns();
	pid_t reader = spawn("READER");

	if (!reader) {
		must(read(ends[0], &byte, 1));
		tell("MOST_MS", "%lld", (clock_ns() - start) / NS_PER_MS + 1);
		_exit(0);
	}
	await_call(reader, SYS_read);
	sleep_ms(number_arg(args[0]));
	must(write(ends[1], &byte, 1));
	waitpid(reader, NULL, 0);
}

/* The same with a datagram, which arrives in a soft interrupt of the sender's. */
WORKLOAD(late_datagram)
{
	char byte = 0;

	enter_own_network();

	int in = bound_socket("127.0.0.1", 7000, SOCK_DGRAM, 0);
	pid_t reader = spawn("READER");

	if (!reader)
		_exit(read(in, &byte, 1) != 1);
	await_call(reader, SYS_read);
	sleep_ms(number_arg(args[0]));
	must(write(connected_socket("127.0.0.1", 7000, SOCK_DGRAM), &byte, 1));
	waitpid(reader, NULL, 0);
}

/* Has been reading the FIFO for MS when it says that it is ready. */
WORKLOAD(old_sleeper)
{
	pid_t self = getpid();
	char byte;

	must(mkfifo(args[0], 0600));

	int fd = (int)must(open(args[0], O_RDWR));

	if (!spawn("HERALD")) {
		await_call(self, SYS_read);
		sleep_ms(number_arg(args[1]));
		say_ready();
		_exit(0);
	}
	must(read(fd, &byte, 1));
	rest();
}

static void lock_pi(int *word)
{
	must(syscall(SYS_futex, word, FUTEX_LOCK_PI, 0, NULL, NULL, 0));
}

static void stick_on_file_locks(void)
{
	pid_t pid;

	lock_whole("whole");
	lock_range("range");
	/* The second request queues behind the first, not behind the lock. */
	for (int i = 0; i < 2; i++) {
		if (!(pid = spawn(i ? "QUEUED" : "FLOCKER"))) {
			closefrom(3);
			lock_whole("whole");
		}
		await_call(pid, SYS_flock);
	}
	if (!(pid = spawn("RANGER")))
		lock_range("range");
	await_call(pid, SYS_fcntl);
}

/* The process that took the lock is gone, as flock(1) is in a script. */
static void stick_on_inherited_lock(void)
{
	int fd = (int)must(open("inherited", O_RDWR | O_CREAT, 0600));
	pid_t pid = spawn("TAKER");

	if (!pid)
		_exit(flock(fd, LOCK_EX));
	waitpid(pid, NULL, 0);
	if (!spawn("HEIR"))
		rest();
	close(fd);
	if (!(pid = spawn("LATECOMER")))
		lock_whole("inherited");
	await_call(pid, SYS_flock);
}

/* A parent waits for its child, which waits for the parent's lock. */
static void stick_in_cycle(void)
{
	pid_t parent = spawn("PARENT");

	if (!parent) {
		lock_range("cycle");
		if (!spawn("CHILD"))
			lock_range("cycle");
		wait(NULL);
	}
	await_call(parent, SYS_wait4);
}

static void stick_on_files(void)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	tell_inode("SOCKET", ends[0]);
	must(mkfifo("fifo", 0600));

	pid_t pid = spawn("POLLER");

	if (!pid)
		syscall(SYS_ppoll, &(struct pollfd){ ends[0], POLLIN }, 1, NULL, NULL, 0);
	await_call(pid, SYS_ppoll);
	if (!(pid = spawn("OPENER")))
		open("fifo", O_RDONLY);
	await_call(pid, SYS_openat);
	if (!(pid = spawn("STOPPED")))
		rest();
	await_call(pid, SYS_pause);
	kill(pid, SIGSTOP);
	await_state(pid, 'T');
}

static void *replace_descriptor(void *fd)
{
	await_call(getpid(), SYS_read);
	must(dup2((int)must(open("/dev/null", O_RDONLY)), *(int *)fd));
	close((int)must(creat("replaced", 0600)));
	rest();
}

/* In neither case is the call's first descriptor what it waits for. */
static void stick_on_other_files(void)
{
	static char full[1 << 16];
	int from[2], to[2], empty[2];
	pthread_t thread;

	must(pipe(from));
	must(pipe(to));
	must(pipe(empty));
	must(write(from[1], full, 1));
	must(write(to[1], full, must(fcntl(to[1], F_SETPIPE_SZ, sizeof(full)))));
	tell_inode("PIPE_FROM", from[0]);
	tell_inode("PIPE_TO", to[0]);

	pid_t pid = spawn("SPLICER");

	if (!pid)
		splice(from[0], NULL, to[1], NULL, 1, 0);
	await_call(pid, SYS_splice);
	if (!spawn("ROBBED")) {
		pthread_create(&thread, NULL, replace_descriptor, &empty[0]);
		must(read(empty[0], full, 1));
	}
	while (access("replaced", F_OK))
		sleep_ms(2);
}

/* Leaves children stuck in many ways, each with a name of its own. */
WORKLOAD(stuck)
{
	int *word = held_futex();
	pid_t pid = spawn("INHERITOR");

	if (!pid)
		lock_pi(word);
	await_call(pid, SYS_futex);
	stick_on_inherited_lock();
	stick_on_file_locks();
	stick_in_cycle();
	stick_on_files();
	stick_on_other_files();
	say_ready();
	rest();
}

static pthread_mutex_t mutexes[3] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
				      PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t all_hold;

struct locker {
	const char *name;
	pthread_mutex_t *held, *wanted;
	pid_t tid;
};

/* One that wants no mutex waits as if it did, on words that name an owner, as malloc's lock can. */
static void *lock_in_turn(void *locker)
{
	struct locker *l = locker;
	int lookalike[5] = { 2, 0, getpid() };

	l->tid = gettid();
	if (l->held)
		pthread_mutex_lock(l->held);
	pthread_barrier_wait(&all_hold);
	if (l->wanted)
		pthread_mutex_lock(l->wanted);
	else
		syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
	return NULL;
}

/* mutexes [deadlock]: a thread waits for the idle main thread's mutex, and two for each other's. */
WORKLOAD(mutexes)
{
	struct locker lockers[] = { { "FOLLOWER", NULL, &mutexes[0] },
				    { "LOOKALIKE" },
				    { "LEFT", &mutexes[1], &mutexes[2] },
				    { "RIGHT", &mutexes[2], &mutexes[1] } };
	unsigned count = args[0] ? 4 : 2;
	pthread_t thread;

	pthread_barrier_init(&all_hold, NULL, count + 1);
	pthread_mutex_lock(&mutexes[0]);
	for (unsigned i = 0; i < count; i++)
		must(-pthread_create(&thread, NULL, lock_in_turn, &lockers[i]));
	pthread_barrier_wait(&all_hold);
	for (unsigned i = 0; i < count; i++) {
		tell(lockers[i].name, "%d", lockers[i].tid);
		await_call(lockers[i].tid, SYS_futex);
	}
	say_ready();
	rest();
}

/* Starts a splice from a socket that never sends. It sleeps with the pipe's mutex. */
static void hold_mutex(int pipe_end)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));

	pid_t pid = spawn("MUTEX_HOLDER");

	if (!pid)
		splice(ends[0], NULL, pipe_end, NULL, 1, 0);
	await_call(pid, SYS_splice);
}

/* A write to a file holds its inode's rwsem, and here waits for a page that never comes. */
static void hold_rwsem(void)
{
	pid_t pid = spawn("RWSEM_HOLDER");

	if (!pid) {
		char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		int faults = (int)must(syscall(SYS_userfaultfd, 0));
		struct uffdio_register range = { { (unsigned long)page, getpagesize() },
						 UFFDIO_REGISTER_MODE_MISSING };

		must(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }));
		must(ioctl(faults, UFFDIO_REGISTER, &range));
		must(pwrite((int)must(open("file", O_WRONLY | O_CREAT, 0600)), page, 1, 0));
	}
	await_call(pid, SYS_pwrite64);
}

/* Two children wait for a kernel mutex and one for a rwsem, all of this workload's own files. */
WORKLOAD(kernel_locked)
{
	int ends[2];
	char byte;
	pid_t pid;

	must(pipe(ends));
	hold_mutex(ends[1]);
	for (int i = 0; i < 2; i++) {
		if (!(pid = spawn(i ? "SECOND" : "FIRST")))
			must(read(ends[0], &byte, 1));
		await_call(pid, SYS_read);
	}
	hold_rwsem();
	if (!(pid = spawn("TRUNCATER")))
		must(truncate("file", 1));
	await_call(pid, SYS_truncate);
	say_ready();
	rest();
}

WORKLOAD(sleeping_threads)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	for (long i = number_arg(args[0]); i > 1; i--)
		must(-pthread_create(&thread, &small, rest_thread, NULL));
	say_ready();
	rest();
}

/* The second number is the time that the thread has spent on run queues. */
static void tell_queued(const char *name, pid_t tid)
{
	char path[64], text[128] = "";

	snprintf(path, sizeof(path), "/proc/%d/schedstat", tid);
	must(read((int)must(open(path, O_RDONLY)), text, sizeof(text) - 1));
	tell(name, "%lld", strtoll(strchr(text, ' '), NULL, 10));
}

/* In a guest that stalls, a short sleep can be over before the thread has left its CPU. */
static void sleep_once(void)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	do {
		sleep_ms(20);
		getrusage(RUSAGE_THREAD, &after);
	} while (after.ru_nvcsw == before.ru_nvcsw);
}

/* VICTIM needs MS of a CPU that it shares with HOG. */
WORKLOAD(compete)
{
	siginfo_t info;

	pin();

	pid_t hog = spawn("HOG");

	if (!hog) {
		spin(10 * number_arg(args[0]));
		_exit(0);
	}

	pid_t victim = spawn("VICTIM");

	if (!victim) {
		spin(number_arg(args[0]) / 2);
		sleep_once();
		spin(number_arg(args[0]));
		_exit(0);
	}
	must(waitid(P_PID, (id_t)victim, &info, WEXITED | WNOWAIT));
	tell_queued("QUEUED_NS", victim);
	end(hog);
}

/* Spins in the cgroup DIRECTORY, with a quota of 5 ms in every 100, until it has often run out. */
WORKLOAD(throttled)
{
	set_quota(args[0], "5000");

	pid_t pid = spawn("LIMITED");

	if (!pid) {
		put(args[0], "cgroup.procs", "0");
		for (long ms = 1; times_throttled(args[0]) < 5; ms++)
			spin(ms);
		_exit(0);
	}
	waitpid(pid, NULL, 0);
}

/* Changes a child's priority, borrows one for itself, and offers its CPU. */
WORKLOAD(priorities)
{
	int *word = held_futex();

	must(setpriority(PRIO_PROCESS, 0, 0));

	pid_t pid = spawn("LENDER");

	if (!pid) {
		must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 10 }));
		lock_pi(word);
		_exit(0);
	}
	await_call(pid, SYS_futex);
	must(syscall(SYS_futex, word, FUTEX_UNLOCK_PI, 0, NULL, NULL, 0));
	waitpid(pid, NULL, 0);
	if (!(pid = spawn("RENICED")))
		rest();
	must(setpriority(PRIO_PROCESS, (id_t)pid, 7));
	must(setpriority(PRIO_PROCESS, (id_t)pid, 7));
	end(pid);

	/* Nobody else may have the CPU now, so the offer is declined. */
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int i = 0; i < 5; i++)
		sched_yield();
}

/* System calls that block, fail or are interrupted. */
#include "work/work.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int ends[2];

/* Forks a child that goes on once its parent has slept for `ms`. Returns 1 in the child. */
static int once_asleep(long ms)
{
	pid_t parent = getpid();

	if (must(fork()))
		return 0;
	await_state(parent, 'S');
	sleep_ms(ms);
	return 1;
}

static void read_late(long ms)
{
	char byte;

	tell_inode("INODE", ends[0]);
	if (once_asleep(ms))
		_exit(write(ends[1], "x", 1) != 1);

	long long start = clock_ns();

	must(read(ends[0], &byte, 1));
	tell("AT_MOST_NS", "%lld", clock_ns() - start);
}

/* read_pipe MS */
WORKLOAD(read_pipe)
{
	must(pipe(ends));
	read_late(number_arg(args[0]));
}

/* read_socket MS */
WORKLOAD(read_socket)
{
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	read_late(number_arg(args[0]));
}

/* open_fifo PATH MS */
WORKLOAD(open_fifo)
{
	must(mkfifo(args[0], 0600));
	if (once_asleep(number_arg(args[1])))
		_exit(open(args[0], O_WRONLY) < 0);
	must(open(args[0], O_RDONLY));
}

/* use_file PATH: each kind of file call once, and then the file is deleted while it is open. */
WORKLOAD(use_file)
{
	int fd = (int)must(open(args[0], O_RDWR | O_CREAT, 0600));
	char byte;

	must(pwrite(fd, "x", 1, 0));
	must(pread(fd, &byte, 1, 0));
	must(fsync(fd));
	must(fdatasync(fd));
	getppid();
	must(unlink(args[0]));
	must(close(fd));
}

static void *read_one(void *tid)
{
	char byte;

	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	must(read(ends[0], &byte, 1));
	return NULL;
}

/* block_threads COUNT MS: all of them are in read(2) at once. */
WORKLOAD(block_threads)
{
	static struct {
		pthread_t thread;
		pid_t tid;
	} all[1000];
	long count = number_arg(args[0]);

	must(pipe(ends));
	tell_inode("INODE", ends[0]);
	for (long i = 0; i < count; i++)
		must(-pthread_create(&all[i].thread, NULL, read_one, &all[i].tid));
	for (long i = 0; i < count; i++) {
		while (!__atomic_load_n(&all[i].tid, __ATOMIC_ACQUIRE))
			sleep_ms(1);
		await_state(all[i].tid, 'S');
	}
	sleep_ms(number_arg(args[1]));
	must(close(ends[1]));
	for (long i = 0; i < count; i++)
		pthread_join(all[i].thread, NULL);
}

/* While a thread reads the pipe, its descriptor becomes another file. */
WORKLOAD(swap_under_read)
{
	pthread_t thread;
	pid_t tid = 0;

	must(pipe(ends));
	must(-pthread_create(&thread, NULL, read_one, &tid));
	while (!__atomic_load_n(&tid, __ATOMIC_ACQUIRE))
		sleep_ms(1);
	await_state(tid, 'S');
	must(dup2((int)must(open("/dev/null", O_RDONLY)), ends[0]));
	must(close(ends[1]));
	pthread_join(thread, NULL);
}

/* copy FROM TO */
WORKLOAD(copy)
{
	int from = (int)must(open(args[0], O_RDWR | O_CREAT, 0600));
	int to = (int)must(open(args[1], O_RDWR | O_CREAT, 0600));

	must(copy_file_range(from, NULL, to, NULL, 1, 0));
}

static void *spin(void *started)
{
	for (;;)
		__atomic_store_n((int *)started, 1, __ATOMIC_RELEASE);
	return NULL;
}

/* exit_together COUNT: so many children, whose two threads end at the same moment. */
WORKLOAD(exit_together)
{
	for (long i = number_arg(args[0]); i > 0; i--) {
		static int started;
		pthread_t thread;

		if (must(fork())) {
			wait(NULL);
			continue;
		}
		must(-pthread_create(&thread, NULL, spin, &started));
		while (!__atomic_load_n(&started, __ATOMIC_ACQUIRE))
			continue;
		_exit(7);
	}
}

static void *exec_words(void *words)
{
	must(execvp(*(char **)words, words));
	return NULL;
}

/* exec_in_thread PROGRAM ARG... */
WORKLOAD(exec_in_thread)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_words, args);
	pthread_join(thread, NULL);
}

static void feed_pipe(int signal)
{
	must(write(ends[1], "x", 1));
}

/* interrupt_read FLAGS: a handler with these sa_flags interrupts a read. */
WORKLOAD(interrupt_read)
{
	struct sigaction action = { .sa_handler = feed_pipe, .sa_flags = (int)number_arg(args[0]) };
	char byte;

	must(pipe(ends));
	tell_inode("INODE", ends[0]);
	must(sigaction(SIGUSR1, &action, NULL));
	if (once_asleep(0))
		_exit(kill(getppid(), SIGUSR1));
	tell("ERRNO", "%d", read(ends[0], &byte, 1) < 0 ? errno : 0);
}

/* A sleep that is stopped and continued, which the kernel restarts unseen. */
WORKLOAD(stop_sleep)
{
	struct timespec time = { 0, 500000000 };

	if (once_asleep(0)) {
		kill(getppid(), SIGSTOP);
		await_state(getppid(), 'T');
		_exit(kill(getppid(), SIGCONT));
	}
	must(nanosleep(&time, NULL));
}

/* fail_thrice: with ENOENT, EACCES and EPERM, as nobody. */
WORKLOAD(fail_thrice)
{
	must(close((int)must(open("private", O_CREAT, 0600))));
	must(setuid(NOBODY));
	open("missing", O_RDONLY);
	open("private", O_RDONLY);
	must(-!chown("private", NOBODY, 0));
}

/* getppid COUNT */
WORKLOAD(getppid)
{
	for (long i = number_arg(args[0]); i > 0; i--)
		getppid();
}

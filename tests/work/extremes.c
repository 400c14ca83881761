/* Calls and signals at the edges: crowds of targets, very deep paths, and races between threads. */
#include "work/work.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define STACK_SIZE 8192

static int rest(void *unused)
{
	for (;;)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return 0;
}

/* kill_crowd COUNT: one kill(2) ends so many processes, which share memory to be cheap. */
WORKLOAD(kill_crowd)
{
	long count = number_arg(args[0]);
	char *stacks = mmap(NULL, (size_t)count * STACK_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	pid_t group = 0;

	prctl(PR_SET_NAME, "victim");
	for (long i = 1; i <= count; i++) {
		pid_t pid = (pid_t)must(clone(rest, stacks + i * STACK_SIZE,
					      CLONE_VM | CLONE_FILES | SIGCHLD, NULL));

		group = group ? group : pid;
		must(setpgid(pid, group));
	}
	prctl(PR_SET_NAME, "killer");
	must(kill(-group, SIGKILL));
	while (wait(NULL) > 0)
		continue;
}

/* A process has more different signals pending than there are records for, and is then killed. */
WORKLOAD(kill_past_pending)
{
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		block_signal(number);

	pid_t pid = (pid_t)must(fork());

	if (!pid)
		rest(NULL);
	tell("VICTIM", "%d", pid);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		must(kill(pid, number));
	must(kill(pid, SIGTERM));
	must(wait(NULL));
}

static void *start_child(void *unused)
{
	pid_t pid = (pid_t)must(fork());

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		raise(SIGSTOP);
		_exit(0);
	}
	tell("CHILD", "%d", pid);
	must(waitpid(pid, NULL, WUNTRACED));
	return NULL;
}

WORKLOAD(end_forking_thread)
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, start_child, NULL));
	pthread_join(thread, NULL);
	must(wait(NULL));
}

/* Uses files whose paths are longer than any string, and removes the tree again. */
WORKLOAD(deep_files)
{
	const int levels = 22;
	char name[201] = "";

	memset(name, 'd', sizeof(name) - 1);
	for (int i = 0; i < levels; i++) {
		must(mkdir(name, 0700));
		must(chdir(name));
	}

	int from = (int)must(open("leaf", O_RDWR | O_CREAT, 0600));
	int to = (int)must(open("copy", O_RDWR | O_CREAT, 0600));

	must(write(from, "x", 1));
	must(sendfile(to, from, &(off_t){ 0 }, 1));
	must(unlink("leaf"));
	must(unlink("copy"));
	must(fsync(from));
	must(close(from));
	for (int i = 0; i < levels; i++) {
		must(chdir(".."));
		must(rmdir(name));
	}
}

/* Fails to rename one path of 4,000 bytes to another. */
WORKLOAD(rename_long)
{
	char from[4001] = "", to[4001] = "";

	for (size_t i = 0; i < 3994; i++)
		from[i] = to[i] = i % 50 ? 'a' : '/';
	memcpy(from + 3994, "/first", 7);
	memcpy(to + 3994, "/other", 7);
	syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

static int ends[2];
static pid_t reader;

static void *receive(void *unused)
{
	__atomic_store_n(&reader, gettid(), __ATOMIC_RELEASE);
	recv(ends[0], &(char){ 0 }, 1, 0);
	return NULL;
}

static void do_nothing(int number)
{
}

/* Starts a thread that sets `reader`, and returns once it sleeps. */
static pthread_t start_reader(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	reader = 0;
	must(-pthread_create(&thread, NULL, run, argument));
	while (!__atomic_load_n(&reader, __ATOMIC_ACQUIRE))
		sleep_ms(1);
	await_state(reader, 'S');
	return thread;
}

static void make_innocent(int fd)
{
	must(dup2((int)must(open("innocent", O_RDONLY | O_CREAT, 0600)), fd));
}

/* While a thread waits on a socket, its descriptor becomes another file. Then the call fails: by a
 * signal's handler, and the second time by a reset. */
WORKLOAD(swap_under_failure)
{
	must(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	for (int by_reset = 0; by_reset <= 1; by_reset++) {
		must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
		must(write(ends[0], "unread", 6));

		pthread_t thread = start_reader(receive, NULL);

		make_innocent(ends[0]);
		must(by_reset ? close(ends[1]) : -pthread_kill(thread, SIGUSR1));
		pthread_join(thread, NULL);
	}
}

/* An accept(2) that fails, on a socket that nobody has closed. */
WORKLOAD(accept_nothing)
{
	int fd = (int)must(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
	struct sockaddr any = { AF_UNIX };

	tell_inode("INODE", fd);
	must(bind(fd, &any, sizeof(any.sa_family)));
	must(listen(fd, 1));
	accept(fd, NULL, NULL);
}

static void *splice_to(void *sink)
{
	__atomic_store_n(&reader, gettid(), __ATOMIC_RELEASE);
	must(splice(ends[0], NULL, *(int *)sink, NULL, 1, 0));
	return NULL;
}

/* The descriptor of a waiting call becomes another file while a duplicate keeps the old one open:
 * first that of a receive which then fails, and then the far end of a splice. */
WORKLOAD(swap_shared_file)
{
	int sink[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	must(write(ends[0], "unread", 6));
	must(dup(ends[0]));

	pthread_t thread = start_reader(receive, NULL);

	make_innocent(ends[0]);
	must(close(ends[1]));
	pthread_join(thread, NULL);

	must(pipe(ends));
	must(pipe(sink));
	must(dup(sink[1]));
	thread = start_reader(splice_to, &sink[1]);
	make_innocent(sink[1]);
	must(write(ends[1], "x", 1));
	pthread_join(thread, NULL);
}

/* read_link_in_place LINK: reads it into another buffer, and then into that of its own path. */
WORKLOAD(read_link_in_place)
{
	char path[64], other[64];

	snprintf(path, sizeof(path), "%s", args[0]);
	must(syscall(SYS_readlinkat, AT_FDCWD, path, other, sizeof(other)));
	must(syscall(SYS_readlinkat, AT_FDCWD, path, path, sizeof(path)));
}

#define CHAIN 512

/* Opens a path CHAIN times into one registered slot, of which only the last or a failure is
 * reported. The requests are linked, so they all exist at once; the ring, which caches them, stays
 * open, so the next chain has other addresses. */
static void *open_chain(void *path)
{
	struct io_uring_params p = { 0 };
	int ring = (int)must(syscall(SYS_io_uring_setup, CHAIN, &p));
	char *queue = mmap(NULL, p.sq_off.array + CHAIN * sizeof(unsigned), PROT_READ | PROT_WRITE,
			   MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries = mmap(NULL, CHAIN * sizeof(*entries), PROT_READ | PROT_WRITE,
					    MAP_SHARED, ring, IORING_OFF_SQES);

	must(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &(int){ -1 }, 1));
	for (unsigned i = 0; i < CHAIN; i++) {
		entries[i] = (struct io_uring_sqe){
			.opcode = IORING_OP_OPENAT,
			.flags = i + 1 < CHAIN ? IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS : 0,
			.fd = AT_FDCWD,
			.addr = (long)path,
			.file_index = 1,
		};
		((unsigned *)(queue + p.sq_off.array))[i] = i;
	}
	*(unsigned *)(queue + p.sq_off.tail) = CHAIN;
	must(syscall(SYS_io_uring_enter, ring, CHAIN, 1, IORING_ENTER_GETEVENTS, NULL, 0));
	return NULL;
}

/* open_by_ring_in_threads COUNT PATH: so many threads each open "/" in a chain, and one more
 * opens the path. */
WORKLOAD(open_by_ring_in_threads)
{
	for (long left = number_arg(args[0]); left >= 0; left--) {
		pthread_t thread;

		must(-pthread_create(&thread, NULL, open_chain, left ? "/" : args[1]));
		pthread_join(thread, NULL);
	}
}

static void *swap_when_asleep(void *unused)
{
	await_state(getpid(), 'S');
	make_innocent(ends[0]);
	return NULL;
}

/* The main thread waits on a pipe for 400 ms. Meanwhile another thread gives the descriptor to a
 * file and ends, so the process has only one thread when it wakes. */
WORKLOAD(swap_and_end_thread)
{
	pthread_t thread;

	must(pipe(ends));
	must(dup(ends[0]));
	if (!must(fork())) {
		while (access("innocent", F_OK) < 0)
			sleep_ms(1);
		sleep_ms(400);
		_exit(write(ends[1], "x", 1) < 0);
	}
	must(-pthread_create(&thread, NULL, swap_when_asleep, NULL));
	must(read(ends[0], &(char){ 0 }, 1));
}

static void make_immutable(const char *path)
{
	int fd = (int)must(open(path, O_RDONLY | O_CREAT, 0600));

	must(ioctl(fd, FS_IOC_SETFLAGS, &(int){ FS_IMMUTABLE_FL }));
}

/* Fails to remove two immutable files, one of which has 17,000 newer names before it in the cache.
 */
WORKLOAD(remove_immutable_in_crowd)
{
	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(mkdir("crowd", 0700));
	must(mount("crowd", "crowd", "tmpfs", 0, NULL));
	must(chdir("crowd"));
	make_immutable("oldest");
	for (int i = 0; i < 17000; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);
		must(mknod(name, 0600, 0));
	}
	make_immutable("newest");
	unlink("oldest");
	unlink("newest");
}

WORKLOAD(close_eventfd)
{
	int fd = (int)must(eventfd(1, 0));

	must(read(fd, &(eventfd_t){ 0 }, sizeof(eventfd_t)));
	must(close(fd));
}

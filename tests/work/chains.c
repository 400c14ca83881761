/* Chains of waits, whose links are known by construction. */
#include "work/net.h"
#include "work/sched.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/un.h>

#define FIRST_PORT 7000
#define KEPT_FD 100

/* The names of the links that are still to be made, and the culprit's time. */
static char **names;
static long linger_ms;

static void be_next_link(void);

/* Forks the next link, which keeps only this one descriptor. It gets 0. */
static pid_t spawn_next(int *fd)
{
	pid_t pid = spawn(*names);

	if (pid)
		return pid;
	*fd = (int)must(dup2(*fd, KEPT_FD));
	for (int other = 3; other < KEPT_FD; other++)
		if (!(fcntl(other, F_GETFL) & O_APPEND)) /* as that of tell() is */
			close(other);
	*fd = (int)must(dup(KEPT_FD));
	close(KEPT_FD);
	return 0;
}

static _Noreturn void answer_on(int fd)
{
	be_next_link();
	must(write(fd, "12345678", 8));
	_exit(0);
}

/* The next link serves this listener, which it keeps as `listener`. */
static int listener = -1;

static void start_server(int fd)
{
	char request;

	if (spawn_next(&fd)) {
		close(fd);
		return;
	}
	listener = fd;
	fd = (int)must(accept(listener, NULL, NULL));
	must(read(fd, &request, 1));
	answer_on(fd);
}

static int ask_over_tcp(void)
{
	int fd = bound_socket("127.0.0.1", 0, SOCK_STREAM, 0), port = local_port(fd);

	start_server(fd);
	fd = connected_socket("127.0.0.1", port, SOCK_STREAM);
	must(write(fd, "?", 1));
	return fd;
}

static void read_answer(int fd)
{
	char answer[8];

	must(read(fd, answer, sizeof(answer)));
}

static void wait_in_poll(void)
{
	struct pollfd p = { ask_over_tcp(), POLLIN };

	while (!must(poll(&p, 1, 700)))
		continue;
}

static void wait_in_epoll(void)
{
	int own = listener, asked = ask_over_tcp(), loop = (int)must(epoll_create1(0));
	struct epoll_event event = { EPOLLIN };

	must(epoll_ctl(loop, EPOLL_CTL_ADD, own, &event));
	must(epoll_ctl(loop, EPOLL_CTL_ADD, asked, &event));
	must(epoll_wait(loop, &event, 1, -1));
}

static void wait_in_io_uring(void)
{
	int asked = ask_over_tcp();
	struct io_uring_params p = { 0 };
	int ring = (int)must(syscall(SYS_io_uring_setup, 1, &p));
	char *queue = mmap(NULL, p.sq_off.array + sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED,
			   ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, sizeof(*entry), PROT_READ | PROT_WRITE, MAP_SHARED,
					  ring, IORING_OFF_SQES);

	*entry = (struct io_uring_sqe){ IORING_OP_POLL_ADD, .fd = asked, .poll_events = POLLIN };
	*(_Atomic unsigned *)(queue + p.sq_off.tail) = 1;
	must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
}

static void wait_on_unix_socket(void)
{
	struct sockaddr_un a = { AF_UNIX, "socket" };
	int fd = (int)must(socket(AF_UNIX, SOCK_STREAM, 0));
	fd_set set;

	must(bind(fd, (struct sockaddr *)&a, sizeof(a)));
	must(listen(fd, 1));
	start_server(fd);
	fd = (int)must(socket(AF_UNIX, SOCK_STREAM, 0));
	must(connect(fd, (struct sockaddr *)&a, sizeof(a)));
	must(write(fd, "?", 1));
	FD_ZERO(&set);
	FD_SET(fd, &set);
	must(select(fd + 1, &set, NULL, NULL, NULL));
}

static void wait_for_datagram(void)
{
	int fd = bound_socket("127.0.0.1", FIRST_PORT, SOCK_DGRAM, 0);
	union address client;
	socklen_t size = sizeof(client);

	if (!spawn_next(&fd)) {
		must(recvfrom(fd, &(char){ 0 }, 1, 0, &client.any, &size));
		must(connect(fd, &client.any, size));
		answer_on(fd);
	}
	close(fd);
	fd = connected_socket("127.0.0.1", FIRST_PORT, SOCK_DGRAM);
	must(write(fd, "?", 1));
	read_answer(fd);
}

static void read_from_next(int own, int other)
{
	if (!spawn_next(&other))
		answer_on(other);
	if (other != own)
		close(other);
	read_answer(own);
}

static void wait_on_pipe(void)
{
	int ends[2];

	must(pipe(ends));
	read_from_next(ends[0], ends[1]);
}

static void wait_on_eventfd(void)
{
	int fd = (int)must(eventfd(0, 0));

	read_from_next(fd, fd);
}

static void wait_on_terminal(void)
{
	int master = (int)must(posix_openpt(O_RDWR | O_NOCTTY));

	must(unlockpt(master));
	read_from_next(master, (int)must(open(ptsname(master), O_RDWR | O_NOCTTY)));
}

static void wait_for_file_lock(void)
{
	int fd = (int)must(creat("lock", 0600));

	must(flock(fd, LOCK_EX));
	if (!spawn_next(&fd)) {
		be_next_link();
		_exit(flock(fd, LOCK_UN));
	}
	close(fd);
	lock_whole("lock");
}

static void wait_for_semaphore(void)
{
	int set = (int)must(semget(IPC_PRIVATE, 1, 0600)), fd = STDERR_FILENO;

	if (!spawn_next(&fd)) {
		be_next_link();
		_exit(semop(set, &(struct sembuf){ 0, 1 }, 1));
	}
	must(semop(set, &(struct sembuf){ 0, -1 }, 1));
	semctl(set, 0, IPC_RMID);
}

static void wait_for_child(void)
{
	int fd = STDERR_FILENO;
	pid_t pid = spawn_next(&fd);

	if (!pid) {
		be_next_link();
		_exit(0);
	}
	must(waitpid(pid, NULL, 0));
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_held;

static void *hold_for_next_link(void *unused)
{
	prctl(PR_SET_NAME, *names);
	pthread_mutex_lock(&mutex);
	is_held = true;
	be_next_link();
	pthread_mutex_unlock(&mutex);
	return NULL;
}

static void wait_for_mutex(void)
{
	start_small_thread(hold_for_next_link, NULL);
	while (!is_held)
		sched_yield();
	pthread_mutex_lock(&mutex);
}

static void *run_next_link(void *unused)
{
	prctl(PR_SET_NAME, *names);
	be_next_link();
	return NULL;
}

static void wait_for_thread(void)
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, run_next_link, NULL));
	pthread_join(thread, NULL);
}

static void linger(void)
{
	say_ready();
	sleep_ms(linger_ms);
}

static void be_next_link(void)
{
	static const struct {
		const char *name;
		void (*wait)(void);
	} ways[] = {
		{ "POLL", wait_in_poll },	 { "EPOLL", wait_in_epoll },
		{ "URING", wait_in_io_uring },	 { "UNIX", wait_on_unix_socket },
		{ "UDP", wait_for_datagram },	 { "PIPE", wait_on_pipe },
		{ "EVENTFD", wait_on_eventfd },	 { "TTY", wait_on_terminal },
		{ "FLOCK", wait_for_file_lock }, { "SEM", wait_for_semaphore },
		{ "CHILD", wait_for_child },	 { "MUTEX", wait_for_mutex },
		{ "JOIN", wait_for_thread },	 { "TIMER", linger },
	};
	const char *name = *names++;

	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		if (!strcmp(ways[i].name, name))
			ways[i].wait();
}

/* chain MS LINK... TIMER: each link bears the name of its way to wait for the next one. */
WORKLOAD(chain)
{
	enter_own_network();
	linger_ms = number_arg(args[0]);
	names = args + 1;
	prctl(PR_SET_NAME, *names);
	be_next_link();
}

/* round_trips COUNT: SERVER takes a moment over each. */
WORKLOAD(round_trips)
{
	char byte = '?';

	enter_own_network();

	int fd = bound_socket("127.0.0.1", FIRST_PORT, SOCK_STREAM, 0);

	if (!spawn("SERVER")) {
		fd = (int)must(accept(fd, NULL, NULL));
		while (must(read(fd, &byte, 1))) {
			usleep(200);
			must(write(fd, &byte, 1));
		}
		_exit(0);
	}
	fd = connected_socket("127.0.0.1", FIRST_PORT, SOCK_STREAM);
	for (long i = number_arg(args[0]); i > 0; i--) {
		must(write(fd, &byte, 1));
		must(read(fd, &byte, 1));
	}
}

#include "system/subprocess.h"

#include "system/file.h"
#include "system/process.h"
#include "system/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ANSWER (512U << 20)
#define LOOK_MS 50
#define MAX_STALLED_MS 1000 /* without progress */
#define MAX_BUSY (20 * NS_PER_SEC)
#define MAX_STUCK 32

static pid_t stuck[MAX_STUCK];
static size_t stuck_count;
static pthread_mutex_t stuck_lock = PTHREAD_MUTEX_INITIALIZER;

/* A child that hangs must hold neither the probes nor the user's pipe, so it closes them all. */
static _Noreturn void be_child(int fd, void (*work)(const void *, struct buf *), const void *what)
{
	struct buf out = { 0 };

	if (dup2(fd, 0) < 0 || syscall(SYS_close_range, 1, ~0U, 0) < 0)
		_exit(1);
	work(what, &out);
	for (size_t at = 0; at < out.length;) {
		ssize_t count = write(0, out.data + at, out.length - at);

		if (count < 0 && errno != EINTR)
			_exit(1);
		at += (size_t)MAX(count, 0);
	}
	_exit(0);
}

/* A large file or a busy machine takes time, so only a child that sleeps is soon given up. */
static bool collect(pid_t child, int fd, struct buf *out)
{
	uint64_t end = now_ns() + MAX_BUSY;

	for (int stalled = 0; stalled < MAX_STALLED_MS && now_ns() < end;) {
		if (poll(&(struct pollfd){ fd, POLLIN }, 1, LOOK_MS) <= 0) {
			stalled = process_is_running(child) ? 0 : stalled + LOOK_MS;
			continue;
		}

		ssize_t count = read(fd, buf_reserve(out, 1 << 16), 1 << 16);

		if (count == 0 || out->length > MAX_ANSWER)
			return true;
		out->length += (size_t)MAX(count, 0);
	}
	return false;
}

/* Returns whether there is room for another. */
static bool reap_stuck(void)
{
	pthread_mutex_lock(&stuck_lock);
	for (size_t i = stuck_count; i-- > 0;)
		if (waitpid(stuck[i], NULL, WNOHANG) != 0)
			stuck[i] = stuck[--stuck_count];

	bool has_room = stuck_count < MAX_STUCK;

	pthread_mutex_unlock(&stuck_lock);
	return has_room;
}

static void add_stuck(pid_t child)
{
	pthread_mutex_lock(&stuck_lock);
	if (stuck_count < MAX_STUCK)
		stuck[stuck_count++] = child;
	pthread_mutex_unlock(&stuck_lock);
}

static int fork_and_collect(void (*work)(const void *what, struct buf *answer), const void *what,
			    struct buf *answer)
{
	int ends[2];

	if (!reap_stuck())
		return ETIMEDOUT;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;

	CLEANUP(close_fd) int from_child = ends[0];
	pid_t child = fork();
	int error = errno;

	if (child == 0)
		be_child(ends[1], work, what);
	close(ends[1]);
	if (child < 0)
		return error;

	bool answered = collect(child, from_child, answer);

	kill(child, SIGKILL);
	if (!answered) {
		add_stuck(child);
		return ETIMEDOUT;
	}
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
		continue;
	return 0;
}

struct request {
	void (*work)(const void *what, struct buf *answer);
	const void *what;
	struct buf *answer;
	int error;
};

static void serve(void *request)
{
	struct request *r = request;

	r->error = fork_and_collect(r->work, r->what, r->answer);
}

int subprocess_output(void (*work)(const void *what, struct buf *answer), const void *what,
		      struct buf *answer)
{
	struct request r = { work, what, answer };

	thread_run(serve, &r);
	return r.error;
}

struct change {
	void (*work)(void *data);
	void *data;
	size_t size;
};

static void make_change(const void *change, struct buf *answer)
{
	const struct change *c = change;

	c->work(c->data);
	buf_add(answer, c->data, c->size);
}

bool subprocess_run(void (*work)(void *data), void *data, size_t size)
{
	CLEANUP(buf_free) struct buf answer = { 0 };

	if (subprocess_output(make_change, &(struct change){ work, data, size }, &answer) != 0 ||
	    answer.length != size)
		return false;
	memcpy(data, buf_text(&answer), size);
	return true;
}

/* The last close of a descriptor is the one that waits, so the child holds on until the parent has
 * closed its copies, and then the gate. */
static _Noreturn void close_last(int gate, const int *fds, size_t count)
{
	int highest = gate;
	char nothing;

	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, fds[i]);
	for (int fd = 0; fd < highest; fd++) {
		bool is_kept = fd == gate;

		for (size_t i = 0; i < count; i++)
			is_kept |= fd == fds[i];
		if (!is_kept)
			close(fd);
	}
	syscall(SYS_close_range, highest + 1, ~0U, 0);
	while (read(gate, &nothing, 1) < 0 && errno == EINTR)
		continue;
	_exit(0);
}

void subprocess_close(const int *fds, size_t count)
{
	int gate[2] = { -1, -1 };

	if (count && pipe2(gate, O_CLOEXEC) == 0 && _Fork() == 0)
		close_last(gate[0], fds, count);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	close_fd(&gate[0]);
	close_fd(&gate[1]);
}

#include "system/thread.h"

#include "system/process.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define GRACE_MS 2000
#define GRACE_STEP_MS 20
#define TASK_EVERY (2 * NS_PER_MS)
#define MAX_STUCK 16
#define STACK_SIZE (256 << 10)

struct timed_call {
	void (*work)(void *data);
	atomic_int tid;		 /* 0 until the thread has run */
	atomic_bool is_released; /* by the caller or the thread; the second one frees it */
	max_align_t data[];
};

static atomic_int stuck;

static _Thread_local struct {
	void (*task)(void *context);
	void *context;
} waiting;

static void *run(void *argument)
{
	struct timed_call *call = argument;

	call->tid = gettid();
	call->work(call->data);
	if (atomic_exchange(&call->is_released, true)) {
		free(call);
		stuck--;
	}
	return NULL;
}

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	int error = pthread_create(thread, &attributes, function, argument);

	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error;
	return !error;
}

void thread_while_waiting(void (*task)(void *context), void *context)
{
	waiting.task = task;
	waiting.context = context;
}

bool thread_join(pthread_t thread, unsigned ms)
{
	uint64_t end = ms == WAIT_FOR_EVER ? UINT64_MAX : now_ns() + ms * NS_PER_MS;

	for (;;) {
		uint64_t left = end - MIN(end, now_ns());
		struct timespec deadline =
			monotonic_deadline(MIN(left, waiting.task ? TASK_EVERY : NS_PER_SEC));

		if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
			return true;
		if (!left)
			return false;
		if (waiting.task)
			waiting.task(waiting.context);
	}
}

struct call {
	void (*work)(void *data);
	void *data;
};

static void *make_call(void *call)
{
	const struct call *c = call;

	c->work(c->data);
	return NULL;
}

void thread_run(void (*work)(void *data), void *data)
{
	struct call call = { work, data };
	pthread_t thread;

	if (waiting.task && thread_start(&thread, make_call, &call))
		thread_join(thread, WAIT_FOR_EVER);
	else
		work(data);
}

/* On a busy machine the thread may only be waiting for a CPU, and then it is not stuck. */
static bool join(pthread_t thread, const struct timed_call *call, unsigned timeout_ms)
{
	bool joined = thread_join(thread, timeout_ms);

	for (unsigned ms = 0; !joined && ms < GRACE_MS; ms += GRACE_STEP_MS) {
		if (call->tid && !process_is_running(call->tid))
			return thread_join(thread, 0);
		joined = thread_join(thread, GRACE_STEP_MS);
	}
	return joined;
}

bool thread_run_timed(void (*work)(void *data), void *data, size_t size, unsigned timeout_ms)
{
	struct timed_call *call = xcalloc(1, sizeof(*call) + size);
	pthread_t thread;

	call->work = work;
	memcpy(call->data, data, size);
	if (stuck >= MAX_STUCK || !thread_start(&thread, run, call)) {
		free(call);
		return false;
	}
	if (!join(thread, call, timeout_ms)) {
		pthread_detach(thread);
		if (!atomic_exchange(&call->is_released, true)) {
			stuck++;
			return false;
		}
	}
	memcpy(data, call->data, size);
	free(call);
	return true;
}

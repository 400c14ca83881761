#include "system/thread.h"

#include "system/process.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define GRACE_MS 2000
#define GRACE_STEP_MS 20
#define MAX_STUCK 16
#define STACK_SIZE (256 << 10)

struct errand {
	void (*work)(void *data);
	atomic_int tid;	    /* 0 until the thread has run */
	atomic_bool let_go; /* by one side; the other frees it */
	max_align_t data[];
};

static atomic_int stuck;

static void *run(void *argument)
{
	struct errand *e = argument;

	e->tid = gettid();
	e->work(e->data);
	if (atomic_exchange(&e->let_go, true)) {
		free(e);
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

bool thread_join(pthread_t thread, unsigned ms)
{
	struct timespec deadline = monotonic_deadline(ms * NS_PER_MS);

	return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}

/* On a busy machine the thread may only be waiting for a CPU, and then it is not stuck. */
static bool join(pthread_t thread, const struct errand *e, unsigned timeout_ms)
{
	bool joined = thread_join(thread, timeout_ms);

	for (unsigned ms = 0; !joined && ms < GRACE_MS; ms += GRACE_STEP_MS) {
		if (e->tid && !process_is_running(e->tid))
			return thread_join(thread, 0);
		joined = thread_join(thread, GRACE_STEP_MS);
	}
	return joined;
}

bool thread_run_timed(void (*work)(void *data), void *data, size_t size, unsigned timeout_ms)
{
	struct errand *e = xcalloc(1, sizeof(*e) + size);
	pthread_t thread;

	e->work = work;
	memcpy(e->data, data, size);
	if (stuck >= MAX_STUCK || !thread_start(&thread, run, e)) {
		free(e);
		return false;
	}
	if (!join(thread, e, timeout_ms)) {
		pthread_detach(thread);
		if (!atomic_exchange(&e->let_go, true)) {
			stuck++;
			return false;
		}
	}
	memcpy(data, e->data, size);
	free(e);
	return true;
}

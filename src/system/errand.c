#include "system/errand.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define MAX_STUCK 16
#define STACK_SIZE (256 << 10)

struct errand {
	void (*work)(void *data);
	atomic_bool let_go; /* by one side; the other frees it */
	max_align_t data[];
};

static atomic_int stuck;

static void *run(void *argument)
{
	struct errand *e = argument;

	e->work(e->data);
	if (atomic_exchange(&e->let_go, true)) {
		free(e);
		stuck--;
	}
	return NULL;
}

/* Signals are for the main thread, whose waits they must interrupt. */
static bool start(pthread_t *thread, struct errand *e)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	bool started = pthread_create(thread, &attributes, run, e) == 0;

	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return started;
}

bool errand_run(void (*work)(void *data), void *data, size_t size, unsigned timeout_ms)
{
	uint64_t end = now_ns() + timeout_ms * NS_PER_MS;
	struct timespec deadline = { (time_t)(end / NS_PER_SEC), (long)(end % NS_PER_SEC) };
	struct errand *e = xcalloc(1, sizeof(*e) + size);
	pthread_t thread;

	e->work = work;
	memcpy(e->data, data, size);
	if (stuck >= MAX_STUCK || !start(&thread, e)) {
		free(e);
		return false;
	}
	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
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

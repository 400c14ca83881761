/* timeline.h - what the facts about waits say of each thread at each moment.
 *
 * The kernel reports the waits that include a *tick*, and all threads share the ticks. So the
 * timelines are exact at the ticks, however many short waits lie between. When they grow too long,
 * every other tick is given up, with the waits that include no other. */
#pragma once

#include "base/hash.h"
#include "fact/fact.h"

/* A server's end of a connection is timed in jiffies. */
#define CLOCK_SLACK (10 * (int64_t)NS_PER_MS)

#define FINEST_TICKS 20U /* as a grain */

/* What a thread is doing. The table in words.c has a row for each. */
enum doing {
	DOING_UNKNOWN,
	DOING_RUNNING,
	DOING_RUNNABLE,
	DOING_THROTTLED,
	DOING_STOPPED,
	DOING_TRACED,
	DOING_FROZEN,
	DOING_TIMER,
	DOING_DISK,
	DOING_REPLY,
	DOING_CONNECT,
	DOING_SEND,
	DOING_CLIENT,
	DOING_SOCKET,
	DOING_ACCEPT,
	DOING_PIPE_READ,
	DOING_PIPE_WRITE,
	DOING_TERMINAL,
	DOING_EVENTS,
	DOING_EVENTFD,
	DOING_FUSE,
	DOING_FUTEX,
	DOING_SEMAPHORE,
	DOING_MUTEX,
	DOING_FILE_LOCK,
	DOING_RETRY,
	DOING_KERNEL_LOCK,
	DOING_CHILD,
	DOING_THREAD,
	DOING_SIGNAL,
	DOING_ASLEEP,
	DOING_SEVERAL, /* of a process, if no one thread stands for it */
	DOINGS,
};

enum wait_ending {
	ENDING_NONE, /* it was still open */
	ENDING_WOKEN,
	ENDING_INTERRUPT,
	ENDING_TIMEOUT,
	ENDING_SIGNAL,
};

/* All text below is kept once, so equal texts have equal addresses. None is NULL. */
struct who {
	const char *execname, *thread;
	int64_t born;
	int32_t pid, tid, parent_pid, creator;
	bool is_victim, is_kernel;
};

/* The waker, the holder or the process at the other end. Its pid is 0 if there is none. */
struct other {
	const char *execname;
	int32_t pid, tid;
};

/* A thread is awake from `from` until `start`, and waits from then until `to`. A wait that goes on
 * from an earlier span starts before `from`. */
struct time_span {
	struct time_span *earlier;
	const struct who *who;
	int64_t from, start, to;
	int64_t ran, queued; /* while awake */
	int64_t asked_at;    /* when its request was sent, or else `start` */
	int64_t usual;	     /* at most the mean time of its earlier replies; or 0 */
	int64_t channel, count;
	const char *call, *object, *frames, *quota;
	struct other other;
	uint16_t cpu, others;
	uint8_t doing, ending;
	bool is_held : 1; /* `other` is the holder */
	bool serves : 1, serves_others : 1, is_demand : 1, is_unread : 1, has_exited : 1;
};

struct run_sample {
	int64_t time;
	const char *frames;
};

/* Attempts at a lock that all failed for one holder. */
struct streak {
	int64_t first, last, gap, count;
	const char *object;
	struct other holder;
};

/* A connection on which a process has sent, or received, a request that has had no reply. */
struct open_request {
	int64_t channel, asked_at, seen_at;
	const char *object;
	struct other other;
	bool is_inbound, is_timed, is_unread, is_answered;
};

struct thread {
	int64_t tid;
	struct time_span *last;
	VEC(struct run_sample) samples;
	VEC(struct streak) streaks;
	bool is_loop; /* it polls for several clients */

	/* Set by timeline_index(). */
	struct time_span **spans;
	size_t count;

	int64_t mark; /* for the user's own use */
};

struct process {
	int64_t pid;
	VEC(struct open_request *) requests;
	VEC(struct streak) streaks; /* of its children */
	bool runs_in_kernel;
	const char *note;	 /* what another fact says of it as the end of a chain */
	const char *note_object; /* the end of the address that this is about, or "" */

	/* Set by timeline_index(). */
	VEC(struct thread *) threads;
	VEC(const struct who *) children; /* the oldest first */
};

/* A zeroed one is empty. */
struct timeline {
	struct arena arena;
	struct hash texts, threads, processes, requests;
	size_t size, most;   /* in spans and the like */
	int64_t since, tick; /* any one tick */
	unsigned grain;	     /* the ticks are 2^grain ns apart */
	bool is_sampled;     /* every wait that includes a tick is reported */
	bool has_loss;

	/* Set by timeline_index(). */
	int64_t until;
	struct hash peers; /* by channel: the struct other that has its other end */
};

/* Takes facts of every kind, in order. */
void timeline_take(struct timeline *all, const struct fact *f, bool is_victim);

/* Ends an interval, and makes it ready for the look-ups. */
void timeline_index(struct timeline *all, int64_t until);

/* Begins the next interval with the waits that are still open. */
void timeline_restart(struct timeline *all);

void timeline_free(struct timeline *all);

/* These return NULL if there is none. */
struct thread *timeline_thread(const struct timeline *all, int64_t tid);
struct process *timeline_process(const struct timeline *all, int64_t pid);
const struct time_span *thread_span_at(const struct thread *t, int64_t time);

/* The index of the first span that ends at this time or later; or of the last one. */
size_t thread_index_at(const struct thread *t, int64_t time);

/* The first tick after this time, with ticks 2^grain ns apart. */
int64_t timeline_tick_after(const struct timeline *all, unsigned grain, int64_t time);

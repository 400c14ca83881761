/* thread_abi.h - what the two halves of the thread tracker, and those who use it, agree on. */
#pragma once

#include "hook/call_table.h"

enum thread_probe {
	THREAD_DEQUEUE,
	THREAD_ENQUEUE,
	THREAD_OFF_CPU,
	THREAD_ON_CPU,
	THREAD_PREEMPT,
	THREAD_SLEEP,
	THREAD_SURRENDER,
	THREAD_WAKEUP,
	THREAD_WAIT_DONE,
};

/* A sleep, at its end or at a scan. */
struct sleep_payload {
	__s64 ns; /* -1 if unknown */
	__u64 at_least;
	__u64 state; /* as from sleep_state_of() */
	__u64 stop_signal;
};

DW_PAYLOAD_BESIDE_CALL(sleep);

/* The wait for a CPU that ends at on-cpu. */
struct queue_payload {
	__s64 ns; /* -1 if unknown */
	__u64 preempted;
	__u64 is_examined; /* The rest is filled in when one of them is first read. */
	__u64 cpu;
	__u64 runner; /* a party */
	__u64 runner_ns, idle_ns;
};

DW_PAYLOAD(queue);

struct enqueue_payload {
	__u64 unused[3];
	__u64 at_head; /* FreeBSD has it in arg3. */
};

DW_PAYLOAD(enqueue);

/* What queue_value() is asked for. */
enum {
	QUEUE_CPU,
	QUEUE_RUNNER,
	QUEUE_RUNNER_NS,
	QUEUE_IDLE_NS,
};

/* What thread_last_wakeup() is asked for. */
enum {
	WAKEUP_WAKER,
	WAKEUP_TIME,
	WAKEUP_CAUSE,
};

/* The parts of the threads' state that can be asked for. Each costs its own hooks. */
enum thread_want {
	THREAD_TABLE = 1,     /* The table alone, whose entries go with their threads. */
	THREAD_SLEEPS = 2,    /* When each sleep began. */
	THREAD_WAITS = 4,     /* When each wait for a CPU began. */
	THREAD_WAKERS = 8,    /* Who last woke each thread. */
	THREAD_RUNNERS = 16,  /* Who had each CPU lately. */
	THREAD_QUOTAS = 32,   /* Which CPU quota holds a waiting thread up. */
	THREAD_ACCOUNTS = 64, /* What the wait probes have reported of each thread. */
};

struct thread_settings {
	__u32 wants;
	__u32 fires_switch_out;
};

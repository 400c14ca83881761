/* scan.h - what the two halves of the scan provider agree on. */
#pragma once

#include "track/thread/thread_abi.h"

enum scan_probe {
	SCAN_ASLEEP,
	SCAN_RAN,
	SCAN_RUNNABLE,
	SCAN_WAITING,
};

/* What kind of thing a thread waits for. lib/sched.d has the same numbers. */
enum sleep_hold {
	HOLD_UNEXAMINED = -1,
	HOLD_NONE,
	HOLD_FILE_LOCK,
	HOLD_MUTEX,
	HOLD_RWSEM,
	HOLD_RWSEM_READERS,
	HOLD_PI_LOCK,
	HOLD_CHILD,
	HOLD_USER_MUTEX,
};

/* What a thread waits for. */
struct hold {
	__s64 kind;   /* an enum sleep_hold */
	__u64 holder; /* a thread's address, or 0 if that is unknown */
};

struct scan_payload {
	struct sleep_payload sleep;
	struct hold hold; /* filled in when it is first read */
};

DW_PAYLOAD_BESIDE_CALL(scan);

struct ran_payload {
	__u64 ns;
};

DW_PAYLOAD(ran);

/* The scan that is under way. The C half writes it before each part of a walk over the threads. */
struct scan_progress {
	__u64 last_began;	 /* When the scan before this one began, or 0. */
	__u32 is_for_mutexes;	 /* This is the second walk, for those that the first left out. */
	__u32 has_mutex_waiters; /* The first walk has left some out. */
	__u32 work;		 /* What the walk has done since it last paused. */
};

struct scan_settings {
	__u64 finds_holders;
	__u64 began; /* A thread that is older had used CPU time before the watch. */
};

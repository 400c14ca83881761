/* sleep.h - what the two halves of the sleep provider agree on. */
#pragma once

#include <linux/types.h>

enum sleep_probe {
	SLEEP_WAKEUP,
	SLEEP_ASLEEP,
	SLEEP_WAITING,
};

/* Words of struct dw_fire's `arg`, besides those of hook/call_table.h. */
enum {
	SLEEP_ARG_NS,
	SLEEP_ARG_AT_LEAST,
	SLEEP_ARG_STATE,
	SLEEP_ARG_HOLD, /* an enum sleep_hold; this and the next are filled in when first read */
	SLEEP_ARG_HOLDER,
};

/* lib/sched.d has the same numbers. */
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

struct sleep_settings {
	__u32 times_sleeps, finds_holders;
};

/* wait.bpf.h - what lockstat notes about a wait for a lock, from its start to its end. */
#pragma once

#include "bpf/provider.h"
#include "kernel/lock_owner.bpf.h"

/* The flags of contention_begin. */
#define SPIN 1
#define READ 2
#define WRITE 4
#define REALTIME 8
#define PERCPU 16
#define MUTEX 32

struct wait {
	__u64 task; /* 0 in a free slot */
	__u64 lock, start;
	__u32 flags;
};

/* A wait that may sleep. Its holder is noted at the start, since by the end the waiter has the lock
 * itself. */
struct sleep {
	struct wait wait;
	bool slept, by_readers;
	bool is_spinlock; /* a spinlock_t or a rwlock_t, which may sleep under PREEMPT_RT */
	bool is_blocked;  /* false for a reader that gets the rtmutex at once */
	__u32 switches;	  /* the waiter's count of sleeps, at the start */
	__u64 holder;	  /* a party */
	struct dw_who saved;
};

DW_INLINE enum lock_kind kind_of(__u64 flags)
{
	if (flags & MUTEX)
		return LOCK_KIND_MUTEX;
	if (flags == REALTIME)
		return LOCK_KIND_RTMUTEX;
	return flags & (READ | WRITE) && !(flags & PERCPU) ? LOCK_KIND_RWSEM : LOCK_KIND_NONE;
}

/* A number of `bits` bits, by Fibonacci hashing. */
DW_INLINE __u32 hash_address(__u64 address, __u32 bits)
{
	return address * 0x9e3779b97f4a7c15 >> (64 - bits);
}

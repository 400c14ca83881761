/* lock_owner.bpf.h - who holds a kernel lock.
 *
 * Under PREEMPT_RT a mutex or a spinlock_t is an rtmutex. A rwsem or a rwlock_t is a struct
 * rwbase_rt: a count of readers, and an rtmutex that a writer takes first. */
#pragma once

#include "bpf/shared.h"

#define OWNER_FLAGS 7ULL
#define OWNER_HAS_WAITERS 1 /* of a mutex or an rtmutex */
#define RWSEM_READER_OWNED 1
#define RWSEM_WRITER_LOCKED 1
#define RWSEM_FLAG_WAITERS 2
#define RWSEM_READER_SHIFT 8
#define RWBASE_READER_BIAS (1U << 31) /* added to the count while no writer is about */
#define RWBASE_WRITER_BIAS (1U << 30) /* the count while a writer is inside */
#define RWBASE_MOST_READERS 4096

enum lock_kind {
	LOCK_KIND_NONE, /* or one that records no owner */
	LOCK_KIND_MUTEX,
	LOCK_KIND_RWSEM,
	LOCK_KIND_RTMUTEX,
};

/* In place of an owner. A rwsem keeps only the reader that came last, who may have left. */
#define OWNED_BY_READERS 1

DW_INLINE __u64 rtmutex_owner(__u64 lock)
{
	return (__u64)BPF_CORE_READ((struct rt_mutex_base *)lock, owner) & ~OWNER_FLAGS;
}

/* The task at the head of a mutex's queue, or 0. It is always 0 under PREEMPT_RT. */
DW_INLINE __u64 first_mutex_waiter(__u64 lock)
{
	struct mutex *m = (struct mutex *)lock;
	struct mutex_waiter *waiter = NULL;

	if (bpf_core_field_exists(m->first_waiter)) {
		waiter = BPF_CORE_READ(m, first_waiter);
	} else if (bpf_core_field_exists(m->wait_list)) {
		__u64 node = (__u64)BPF_CORE_READ(m, wait_list.next);

		if (node != lock + bpf_core_field_offset(m->wait_list))
			waiter = (void *)(node - bpf_core_field_offset(struct mutex_waiter, list));
	}
	return waiter ? (__u64)BPF_CORE_READ(waiter, task) : 0;
}

/* The functions for a struct rwbase_rt may be called only under PREEMPT_RT. */
DW_INLINE __u64 rwbase_around(__u64 rtmutex)
{
	return rtmutex - bpf_core_field_offset(struct rwbase_rt, rtmutex);
}

DW_INLINE __u64 rwbase_writer(__u64 lock)
{
	return rtmutex_owner(lock + bpf_core_field_offset(struct rwbase_rt, rtmutex));
}

DW_INLINE __u32 rwbase_count(__u64 lock)
{
	return BPF_CORE_READ((struct rwbase_rt *)lock, readers.counter);
}

/* Whether an rtmutex is part of a struct rwbase_rt. It does not seem so while its owner waits for
 * readers to leave: the count has no bias then, and is like any other small number. */
DW_INLINE bool is_in_rwbase(__u64 rtmutex)
{
	__u32 count = rwbase_count(rwbase_around(rtmutex));

	return count == RWBASE_WRITER_BIAS || count - RWBASE_READER_BIAS < RWBASE_MOST_READERS;
}

DW_INLINE __u64 rwsem_owner(__u64 lock)
{
	if (PREEMPT_RT)
		return rwbase_count(lock) & ~(RWBASE_READER_BIAS | RWBASE_WRITER_BIAS)
			       ? OWNED_BY_READERS
			       : rwbase_writer(lock);

	__u64 count = BPF_CORE_READ((struct rw_semaphore *)lock, count.counter);
	__u64 owner = BPF_CORE_READ((struct rw_semaphore *)lock, owner.counter);

	if (!(count & RWSEM_WRITER_LOCKED))
		return count >> RWSEM_READER_SHIFT ? OWNED_BY_READERS : 0;
	return owner & RWSEM_READER_OWNED ? 0 : owner & ~OWNER_FLAGS;
}

/* A task's address, or OWNED_BY_READERS, or 0 if the lock is free or does not tell. The task may
 * have ended without unlocking. */
DW_ROUTINE long lock_owner(__u64 lock, __u64 kind)
{
	if (kind == LOCK_KIND_NONE)
		return 0;
	if (kind == LOCK_KIND_RWSEM)
		return (long)rwsem_owner(lock);
	if (PREEMPT_RT || kind == LOCK_KIND_RTMUTEX)
		return (long)rtmutex_owner(lock);
	return (long)(BPF_CORE_READ((struct mutex *)lock, owner.counter) & ~OWNER_FLAGS);
}

/* False if its queue is known to be empty. */
DW_INLINE bool lock_may_have_waiters(__u64 lock, enum lock_kind kind)
{
	if (PREEMPT_RT || kind == LOCK_KIND_NONE)
		return true;
	if (kind == LOCK_KIND_RWSEM)
		return BPF_CORE_READ((struct rw_semaphore *)lock, count.counter) &
		       RWSEM_FLAG_WAITERS;
	if (kind == LOCK_KIND_RTMUTEX)
		return (__u64)BPF_CORE_READ((struct rt_mutex_base *)lock, owner) &
		       OWNER_HAS_WAITERS;
	return BPF_CORE_READ((struct mutex *)lock, owner.counter) & OWNER_HAS_WAITERS;
}

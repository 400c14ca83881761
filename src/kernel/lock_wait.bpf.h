/* lock_wait.bpf.h - which kernel lock a sleeping thread waits for. No hook need have seen it begin.
 *
 * A task points to the rtmutex that it waits for. For any other lock its stack is searched: the
 * waiter's record there leads to the lock, and the return addresses say what kind of lock it is.
 *
 * The loops branch only to leave, because Linux 6.1 would verify every way through them. */
#pragma once

#include "kernel/lock_owner.bpf.h"
#include "kernel/thread_stack.bpf.h"

#define MOST_LOCK_WAITERS 4096
#define SCHEDULER_WORDS 96	 /* the frames of the scheduler and of its caller */
#define IMAGE_REACH (1ULL << 28) /* the kernel's own code lies this near to its data */

struct lock_wait {
	__u64 kind;  /* an enum lock_kind */
	__u64 owner; /* as from lock_owner() */
};

/* The kind of lock for which the function around a return address sleeps. The kernel names the
 * function, since /proc/kallsyms may hide its addresses. */
DW_ROUTINE long lock_kind_of_code(__u64 word)
{
	__u64 low = dw_address(bpf_get_current_task_btf()->sched_class) - IMAGE_REACH;
	__u64 offset = dw_return_offset(word, low), address = low + offset;
	char name[24] = "";

	if (offset >= 2 * IMAGE_REACH)
		return LOCK_KIND_NONE;
	bpf_snprintf(name, sizeof(name), "%ps", &address, sizeof(address));
	if (PREEMPT_RT)
		return NAME_STARTS(name, "rwbase_write_lock") || NAME_STARTS(name, "down_write") ||
				       NAME_STARTS(name, "rt_write_lock")
			       ? LOCK_KIND_RWSEM
			       : LOCK_KIND_NONE;
	if (NAME_STARTS(name, "__mutex_lock") || NAME_STARTS(name, "__ww_mutex_lock"))
		return LOCK_KIND_MUTEX;
	return NAME_STARTS(name, "rwsem_down_") ? LOCK_KIND_RWSEM : LOCK_KIND_NONE;
}

/* The nearest return address above `at` is in the function whose frame holds `at`. */
DW_ROUTINE long lock_kind_of_frame(__u64 at, __u64 task)
{
	__u64 top = dw_stack_pointer(task);
	long kind = LOCK_KIND_NONE;

	for (__u64 i = 0; i < STACK_WORDS && at > top && !kind; i++)
		kind = lock_kind_of_code(dw_read64(at -= sizeof(at)));
	return kind;
}

/* Unlike the head of its list, a waiter is on its own thread's stack. */
DW_INLINE bool is_lock_waiter(__u64 node)
{
	return is_on_stack(node, dw_read64(node - OFFSET(struct mutex_waiter, list) +
					   OFFSET(struct mutex_waiter, task)));
}

/* The thread's node on a list of waiters, if the word at `at` is the task in that waiter. */
DW_INLINE __u64 lock_waiter_at(__u64 at)
{
	__u64 node = at - OFFSET(struct mutex_waiter, task) + OFFSET(struct mutex_waiter, list);

	return is_linked(node) ? node : 0;
}

struct ring_search {
	__u64 first, at, wanted;
};

DW_CALLBACK long ring_step(__u32 i, struct ring_search *s)
{
	s->at = next_of(s->at);
	return s->at == s->wanted || s->at == s->first;
}

/* Whether a lock's ring of waiters, which has no head, includes `node`. */
DW_INLINE bool has_lock_waiter(__u64 first_waiter, __u64 node)
{
	__u64 first = dw_read64(first_waiter) + OFFSET(struct mutex_waiter, list);
	struct ring_search s = { first, first, node };

	if (!is_lock_waiter(first))
		return false;
	bpf_loop(MOST_LOCK_WAITERS, ring_step, &s, 0);
	return s.at == node;
}

/* Whether a writer has the inner rtmutex of this lock, and readers are still inside. */
DW_INLINE bool awaits_readers_of(__u64 task, __u64 lock)
{
	return rwbase_writer(lock) == task && rwbase_count(lock) - 1 < RWBASE_MOST_READERS;
}

/* With LOCK_KIND_NONE this looks for the thread's waiter, and else for a pointer to the lock that
 * `node` waits for. Returns that waiter or lock, or 0 if it is not at this word. */
DW_ROUTINE long lock_word_at(__u64 at, __u64 task, __u64 kind, __u64 node)
{
	__u64 word = dw_read64(at), first_waiter;

	if ((long)word >= 0)
		return 0;
	if (PREEMPT_RT)
		return awaits_readers_of(task, word) ? (long)word : 0;
	if (kind == LOCK_KIND_NONE)
		return word == task ? (long)lock_waiter_at(at) : 0;
	if (bpf_core_field_exists(struct mutex, first_waiter) && kind == LOCK_KIND_MUTEX)
		first_waiter = OFFSET(struct mutex, first_waiter);
	else if (bpf_core_field_exists(struct rw_semaphore, first_waiter))
		first_waiter = OFFSET(struct rw_semaphore, first_waiter);
	else
		return 0;
	return !is_on_stack(word, task) && has_lock_waiter(word + first_waiter, node) ? (long)word
										      : 0;
}

DW_ROUTINE long find_lock_word(__u64 task, __u64 kind, __u64 node)
{
	__u64 at = dw_stack_pointer(task), end = stack_end_of(task);
	__u64 words = PREEMPT_RT ? SCHEDULER_WORDS : STACK_WORDS;
	long found = 0;

	for (__u64 i = 0; i < words && at < end && !found; i++, at += sizeof(at))
		found = lock_word_at(at, task, kind, node);
	return found;
}

DW_CALLBACK long list_head_step(__u32 i, __u64 *node)
{
	*node = previous_of(*node);
	return !is_lock_waiter(*node);
}

/* The lock that a waiter is queued on, or 0. It holds the head of the list, or in newer kernels
 * points to the first waiter. */
DW_INLINE __u64 lock_of_waiter(__u64 node, __u64 task, __u64 kind)
{
	__u64 offset;

	if (kind == LOCK_KIND_MUTEX && bpf_core_field_exists(struct mutex, wait_list))
		offset = OFFSET(struct mutex, wait_list);
	else if (kind == LOCK_KIND_RWSEM && bpf_core_field_exists(struct rw_semaphore, wait_list))
		offset = OFFSET(struct rw_semaphore, wait_list);
	else
		return find_lock_word(task, kind, node);
	if (bpf_loop(MOST_LOCK_WAITERS, list_head_step, &node, 0) == MOST_LOCK_WAITERS)
		return 0;
	return node ? node - offset : 0;
}

/* Under PREEMPT_RT, the rwsem or rwlock whose readers a writer waits for, or 0. Such a writer is on
 * no list, but the scheduler has saved its pointer to the lock. */
DW_INLINE __u64 lock_with_awaited_readers(__u64 task)
{
	struct task_struct *t = (struct task_struct *)task;

	if (!(BPF_CORE_READ(t, __state) & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)) ||
	    BPF_CORE_READ(t, pi_blocked_on))
		return 0;

	__u64 lock = find_lock_word(task, LOCK_KIND_RWSEM, 0);
	__u64 frames_end = dw_stack_pointer(task) + SCHEDULER_WORDS * sizeof(__u64);

	return lock && lock_kind_of_frame(frames_end, task) ? lock : 0;
}

DW_INLINE bool is_pi_futex(__u64 rtmutex)
{
	if (!bpf_core_type_exists(struct futex_pi_state))
		return false;

	__u64 state = rtmutex - OFFSET(struct futex_pi_state, pi_mutex);

	return (__u64)BPF_CORE_READ((struct futex_pi_state *)state, owner) ==
		       rtmutex_owner(rtmutex) &&
	       is_linked(state + OFFSET(struct futex_pi_state, list));
}

/* The next two set the kind, and return the lock or 0. */
DW_INLINE __u64 awaited_rt_lock(struct lock_wait *w, __u64 task, __u64 rtmutex)
{
	if (rtmutex && is_pi_futex(rtmutex)) {
		w->kind = LOCK_KIND_RTMUTEX;
		return rtmutex;
	}

	__u64 read = lock_with_awaited_readers(rtmutex ? rtmutex_owner(rtmutex) : task);

	if (!rtmutex) {
		w->kind = read ? LOCK_KIND_RWSEM : LOCK_KIND_NONE;
		return read;
	}
	if (read == rwbase_around(rtmutex) || is_in_rwbase(rtmutex)) {
		w->kind = LOCK_KIND_RWSEM;
		return rwbase_around(rtmutex);
	}
	w->kind = LOCK_KIND_MUTEX;
	return rtmutex;
}

DW_INLINE __u64 awaited_lock(struct lock_wait *w, __u64 task, __u64 rtmutex)
{
	w->kind = rtmutex ? LOCK_KIND_RTMUTEX : LOCK_KIND_NONE;
	/* A futex's waiter looks like a lock's, but only it sleeps in this way. */
	if (rtmutex || BPF_CORE_READ((struct task_struct *)task, __state) & TASK_FREEZABLE)
		return rtmutex;

	__u64 node = find_lock_word(task, LOCK_KIND_NONE, 0);

	if (node)
		w->kind = lock_kind_of_frame(node, task);
	return w->kind ? lock_of_waiter(node, task, w->kind) : 0;
}

/* Fills in the lock's kind and owner. The kind is LOCK_KIND_NONE if the thread waits for no lock;
 * the owner is 0 if it cannot be told. */
DW_INLINE void find_lock_wait(struct lock_wait *w, __u64 task)
{
	__u64 waiter = (__u64)BPF_CORE_READ((struct task_struct *)task, pi_blocked_on);
	__u64 rtmutex = waiter ? (__u64)BPF_CORE_READ((struct rt_mutex_waiter *)waiter, lock) : 0;
	__u64 lock =
		PREEMPT_RT ? awaited_rt_lock(w, task, rtmutex) : awaited_lock(w, task, rtmutex);

	w->owner = lock ? lock_owner(lock, w->kind) : 0;
}

/* user_mutex.bpf.h - who holds a pthread mutex. The kernel does not know, but glibc notes it in the
 * mutex.
 *
 * Reading another's memory can block, which a scan must not. So a scan's first walk only marks the
 * threads that may wait for a mutex. If there are any, another thread of dwatch runs
 * read_mutexes(), and a second walk then fires the probes for them. */
#pragma once

#include "provider/scan/scan.bpf.h"

#define FUTEX_WAIT_PRIVATE 128
#define MUTEX_CONTENDED 2
#define MUTEX_KIND_BITS 0x303 /* its type, and whether it may be elided */
#define MUTEX_RECURSIVE 1
#define MUTEX_TYPE_BITS 3

/* A 64-bit pthread_mutex_t. Only a robust one is on a list. */
struct user_mutex {
	__u32 lock, count, owner, users, kind, spins;
	__u64 list[2];
};

/* The address that a thread waits on as pthread_mutex_lock() and some other locks do; else 0. */
DW_ROUTINE long awaited_mutex(struct dw_fire *fire)
{
	if (!fire || call_payload(fire)->call & DW_CALL_COMPAT ||
	    dw_call_decoder(call_payload(fire)->call) != DECODE_FUTEX ||
	    (__u32)dw_call_arg(fire, 1) != FUTEX_WAIT_PRIVATE ||
	    (__u32)dw_call_arg(fire, 2) != MUTEX_CONTENDED || dw_call_arg(fire, 3))
		return 0;
	return dw_call_arg(fire, 0);
}

/* For a scan's first walk. Returns whether a mutex is to be read for the thread. */
DW_INLINE bool await_mutex(struct scan_progress *scan, struct thread_state *state,
			   struct dw_fire *fire)
{
	if (!awaited_mutex(fire))
		return false;
	if (!state->waits_for_mutex)
		state->mutex.owner = 0; /* That was read in an earlier sleep. */
	state->waits_for_mutex = true;
	state->mutex_is_fresh = false;
	scan->has_mutex_waiters = true;
	return true;
}

/* The thread of the same process that has this id there, or 0. */
DW_ROUTINE long sibling_thread(__u64 address, __u64 tid)
{
	struct task_struct *task = (struct task_struct *)address;
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost = dw_upid(pid, BPF_CORE_READ(pid, level));
	struct task_struct *sibling =
		(struct task_struct *)thread_by_number((__u64)BPF_CORE_READ(innermost, ns), tid);

	return BPF_CORE_READ(sibling, tgid) == BPF_CORE_READ(task, tgid) ? (long)sibling : 0;
}

/* Other locks wait in the same way, so every member must fit. Returns 0 if one does not. */
DW_INLINE __u32 read_mutex_owner(struct task_struct *task, __u64 address)
{
	struct user_mutex m = {};

	bpf_copy_from_user_task(&m, sizeof(m), (void *)address, task, 0);
	if (m.lock != MUTEX_CONTENDED || !m.users || m.kind & ~MUTEX_KIND_BITS || m.list[0] ||
	    m.list[1] || (m.count && (m.kind & MUTEX_TYPE_BITS) != MUTEX_RECURSIVE))
		return 0;
	return m.owner;
}

/* A mutex can change hands while its waiter sleeps on, so it is read anew for each scan. An owner
 * that is asleep between two readings cannot give the mutex up until it runs again. */
DW_HOOK("iter.s/task") int read_mutexes(struct bpf_iter__task *ctx)
{
	struct task_struct *t = ctx->task;
	struct thread_state *state = t ? find_state(dw_address(t)) : NULL;

	if (!state || !state->waits_for_mutex || !is_in_phase(state, t, PHASE_ASLEEP))
		return 0;

	struct dw_fire fire = { .actor = dw_address(t) };
	__u64 seq = state->seq;

	describe_sleep(&fire, t, sleep_state_of(t));

	__u64 address = awaited_mutex(&fire);
	struct mutex_reading reading = { address ? read_mutex_owner(t, address) : 0 };
	__u64 owner = reading.owner ? sibling_thread(fire.actor, reading.owner) : 0;
	__u64 owner_seq = switch_seq_at(owner);

	if (BPF_CORE_READ((struct task_struct *)owner, __state) &&
	    read_mutex_owner(t, address) == reading.owner)
		reading.owner_seq = owner_seq;

	/* The thread may have ended meanwhile, and its state have gone to another. */
	state = find_state(fire.actor);
	if (state && state->seq == seq) {
		state->mutex = reading;
		state->mutex_is_fresh = true;
	}
	return 0;
}

/* The thread that has the mutex which this one waits for, or 0. An older reading than this scan's
 * holds only if the owner has not run since; `must_be_asleep` asks for that in any case. */
DW_ROUTINE long user_mutex_holder(__u64 task, __u64 must_be_asleep)
{
	struct thread_state *state = find_state(task);

	if (!state || !state->waits_for_mutex || !state->mutex.owner ||
	    state->seq != switch_seq_at(task))
		return 0;

	__u64 owner = sibling_thread(task, state->mutex.owner);

	if (!must_be_asleep && state->mutex_is_fresh)
		return (long)owner;
	return BPF_CORE_READ((struct task_struct *)owner, __state) &&
			       (__u32)switch_seq_at(owner) == state->mutex.owner_seq
		       ? (long)owner
		       : 0;
}

/* lockstat: each wait for a kernel lock, as it ends.
 *
 * These hooks run inside any lock, the allocator's and BPF's own included. So they take no lock and
 * allocate nothing: waits are kept in arrays. Records go to a ring that only on_end() writes. */
#include "bpf/provider.h"

#include "bpf/interrupt.h"
#include "provider/lockstat/handoff.bpf.h"
#include "provider/lockstat/lockstat_name.bpf.h"

#define SPIN_DEPTH 6 /* a task, a soft and a hard interrupt, each on an rwlock's inner lock */
#define SLEEP_TRIES 8
#define MAX_FRAMES 24

struct spins {
	struct wait at[SPIN_DEPTH];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct spins));
} spins SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct sleep));
} sleeps SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} dw_own_ring SEC(".maps");

/* Waits for a BPF ring's lock are left out. Reporting one takes our own ring's lock while the other
 * is held, and two tracers of locks would deadlock. */
DW_INLINE bool guards_a_ring(__u64 lock)
{
	struct bpf_ringbuf *ring = (void *)AROUND(lock, bpf_ringbuf, spinlock);

	if ((__u64)ring % PAGE_BYTES)
		return false;

	__u64 mask = BPF_CORE_READ(ring, mask), pages = (mask + 1) / PAGE_BYTES;

	return pages && !(mask & (mask + 1)) && BPF_CORE_READ(ring, nr_pages) - pages < 8;
}

DW_INLINE struct spins *own_spins(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&spins, &zero);
}

/* The kernel may have skipped the hook at a wait's end, so the oldest slot is reused. */
DW_ROUTINE long begin_spin(__u64 lock, __u64 flags)
{
	struct spins *s = own_spins();
	__u64 task = dw_current();

	if (!s || guards_a_ring(lock))
		return 0;

	struct wait *slot = s->at;

	for (int i = 0; i < SPIN_DEPTH; i++) {
		struct wait *w = &s->at[i];

		if (w->task == task && w->flags != SPIN && w->lock + sizeof(int) == lock)
			return 0; /* part of the wait for an rwlock */
		if (w->lock == lock) {
			slot = w;
			break;
		}
		if (w->start < slot->start)
			slot = w;
	}
	*slot = (struct wait){ task, lock, bpf_ktime_get_ns(), flags };
	return 0;
}

DW_INLINE struct sleep *sleep_slot(__u64 task, __u32 try)
{
	__u32 bits = lock_settings.sleep_bits;
	__u32 index = (hash_address(task, bits) + try) & ((1U << bits) - 1);

	return bpf_map_lookup_elem(&sleeps, &index);
}

DW_INLINE struct sleep *find_sleep(__u64 task, __u64 lock)
{
	for (__u32 i = 0; i < SLEEP_TRIES; i++) {
		struct sleep *s = sleep_slot(task, i);

		if (s && s->wait.task == task && s->wait.lock == lock)
			return s;
	}
	return NULL;
}

DW_INLINE struct sleep *claim_sleep(__u64 task)
{
	for (__u32 i = 0; i < SLEEP_TRIES; i++) {
		struct sleep *s = sleep_slot(task, i);

		if (s && !s->wait.task && !__sync_val_compare_and_swap(&s->wait.task, 0, task))
			return s;
	}
	dw_lose(DW_LOSS_ENTRY);
	return NULL;
}

DW_INLINE void release_sleep(struct sleep *s)
{
	s->wait.lock = 0;
	__sync_lock_test_and_set(&s->wait.task, 0);
}

/* The kernel reports a new beginning each time that a mutex's waiter turns from spinning to
 * sleeping, or back. A wait starts with a spin, and only the first in the queue spins again. */
DW_INLINE bool continues_wait(__u64 lock, __u64 flags)
{
	return flags & MUTEX && (!(flags & SPIN) || first_mutex_waiter(lock) == dw_current());
}

/* Under PREEMPT_RT, a wait for the rtmutex of a rwsem or a rwlock may be part of a reader's wait,
 * which has begun already. Returns whether it is. */
DW_INLINE bool joins_read_wait(__u64 rtmutex, bool is_spinlock)
{
	struct sleep *outer = find_sleep(dw_current(), rwbase_around(rtmutex));

	if (!outer)
		return false;
	outer->is_spinlock = is_spinlock;
	outer->is_blocked = true;
	return true;
}

DW_ROUTINE long begin_sleep(__u64 lock, __u64 flags)
{
	__u64 task = dw_current();
	bool is_spinlock = PREEMPT_RT && bpf_get_current_task_btf()->__state & TASK_RTLOCK_WAIT;

	if (PREEMPT_RT && flags == REALTIME && joins_read_wait(lock, is_spinlock))
		return 0;

	struct sleep *s = find_sleep(task, lock);

	if (!continues_wait(lock, flags)) {
		if (!s && !(s = claim_sleep(task)))
			return 0;
		s->wait.lock = lock;
		s->wait.start = bpf_ktime_get_ns();
		s->switches = bpf_get_current_task_btf()->nvcsw;
		s->is_spinlock = is_spinlock;
		s->is_blocked = flags != (REALTIME | READ);
		s->slept = false;
	}
	/* A wait that began before the watch cannot be timed. */
	if (!s)
		return 0;
	s->wait.flags = flags;
	if (s->slept)
		return 0;

	__u64 owner = lock_owner(lock, kind_of(flags));

	/* The owner of the rtmutex may be a writer that itself waits for the readers to leave. */
	if (PREEMPT_RT && flags == REALTIME && owner && find_sleep(owner, rwbase_around(lock)))
		owner = lock_owner(rwbase_around(lock), LOCK_KIND_RWSEM);
	s->by_readers = owner == OWNED_BY_READERS;
	s->holder = s->by_readers || owner == task ? 0 : owner;
	s->slept = !(flags & SPIN);
	/* The holder may be freed while the waiter sleeps, so its identity is saved. A waiter that
	 * spins is not preempted, which holds up the RCU grace period that freeing a task needs. */
	if (s->slept && s->holder) {
		dw_who(&s->saved, s->holder);
		s->holder = dw_saved(&s->saved);
	}
	return 0;
}

DW_HOOK("tp_btf/contention_begin") int on_begin(__u64 *ctx)
{
	__u64 lock = dw_address((void *)ctx[0]), flags = (__u32)ctx[1];

	if (!dw_state.live)
		return 0;
	if ((flags & (SPIN | MUTEX)) != SPIN)
		begin_sleep(lock, flags);
	else if (dw_enabled(LOCK_RW_SPIN) | dw_enabled(LOCK_SPIN_SPIN) |
		 dw_enabled(LOCK_THREAD_SPIN))
		begin_spin(lock, flags);
	return 0;
}

DW_INLINE void describe(struct dw_fire *fire, const struct wait *w)
{
	fire->time = bpf_ktime_get_ns();
	lock_payload(fire)->wait_ns = fire->time - w->start;
	lock_payload(fire)->flags = w->flags;
	lock_payload(fire)->is_reader = w->flags / READ & 1;
	lock_payload(fire)->is_writer = w->flags / WRITE & 1;
}

DW_ROUTINE long end_spin(struct dw_fire *fire)
{
	struct spins *s = own_spins();

	if (!s || !fire)
		return 0;

	__u64 lock = lock_payload(fire)->address;
	struct wait *w = NULL;

	for (int i = 0; i < SPIN_DEPTH; i++)
		if (s->at[i].lock == lock)
			w = &s->at[i];
	if (!w)
		return 0;

	bool is_ours = w->task == dw_current();

	describe(fire, w);
	*w = (struct wait){};
	fire->actor = dw_actor();
	if (lock_payload(fire)->flags != SPIN)
		fire->probe = LOCK_RW_SPIN;
	else if (is_run_queue(AROUND(lock, rq, __lock)) ||
		 is_task(AROUND(lock, task_struct, pi_lock)))
		fire->probe = LOCK_THREAD_SPIN;
	else
		fire->probe = LOCK_SPIN_SPIN;
	return is_ours;
}

/* PREEMPT_RT builds every class of lock on the rtmutex, and its flags tell little more than that.
 * This gives a wait the flags and the address that it would have in another kernel. The waiter has
 * the rtmutex by now, so no other writer is there to hide a struct rwbase_rt around it. */
DW_INLINE void classify_rt_wait(struct sleep *s)
{
	struct wait *w = &s->wait;

	if (w->flags == REALTIME && (s->by_readers || is_in_rwbase(w->lock))) {
		w->lock = rwbase_around(w->lock);
		w->flags |= WRITE;
	}
	w->flags &= ~REALTIME;
	if (s->is_spinlock)
		w->flags |= SPIN;
	else if (!w->flags)
		w->flags = MUTEX;
}

DW_INLINE enum lock_probe probe_of_sleep(const struct sleep *s)
{
	__u32 flags = s->wait.flags;

	if (flags & MUTEX || flags == REALTIME || flags == SPIN)
		return s->slept ? LOCK_ADAPTIVE_BLOCK : LOCK_ADAPTIVE_SPIN;
	if (flags & SPIN)
		return s->slept ? LOCK_RW_BLOCK : LOCK_RW_SPIN;
	return !flags || is_inode(AROUND(s->wait.lock, inode, i_rwsem)) ? LOCK_LOCKMGR_BLOCK
									: LOCK_SX_BLOCK;
}

/* Returns the slot, which holds the subject until the clauses have run. */
DW_STATIC_ROUTINE struct sleep *end_sleep(struct dw_fire *fire)
{
	struct sleep *s = find_sleep(dw_current(), lock_payload(fire)->address);

	if (!s)
		return NULL;
	if (!s->is_blocked) {
		release_sleep(s);
		return NULL;
	}
	if (s->wait.flags & REALTIME) {
		if (PREEMPT_RT)
			classify_rt_wait(s);
		/* The waiter for an rtmutex spins for as long as the owner runs. */
		if (s->wait.flags != READ && s->wait.flags != WRITE)
			s->slept = s->switches != (__u32)bpf_get_current_task_btf()->nvcsw;
	}
	describe(fire, &s->wait);
	if (!fire->error && s->wait.flags && !(s->wait.flags & PERCPU))
		note_handoff(s, fire->time);
	lock_payload(fire)->address = s->wait.lock;
	fire->actor = dw_current();
	fire->subject = s->holder;
	lock_payload(fire)->has_slept = s->slept;
	lock_payload(fire)->had_readers = s->by_readers;
	fire->probe = probe_of_sleep(s);
	return s;
}

/* A sleeping lock and its inner spinlock may have the same address. The wait for the spinlock is
 * the one that ends first, so spins are looked up first. */
DW_HOOK("tp_btf/contention_end") int on_end(__u64 *ctx)
{
	struct dw_fire fire = { .error = -(int)ctx[1] };
	struct sleep *s = NULL;

	lock_payload(&fire)->address = dw_address((void *)ctx[0]);
	if (!end_spin(&fire) && !(s = end_sleep(&fire)))
		return 0;
	dw_fire(ctx, &fire, NULL);
	if (s)
		release_sleep(s);
	return 0;
}

/* A slot is still taken if the kernel has skipped on_end() for it. */
DW_HOOK("tp_btf/sched_process_free") int on_waiter_free(__u64 *ctx)
{
	__u64 task = dw_address((void *)ctx[0]);

	for (__u32 i = 0; i < SLEEP_TRIES; i++) {
		struct sleep *s = sleep_slot(task, i);

		if (s && s->wait.task == task)
			release_sleep(s);
	}
	return 0;
}

DW_ROUTINE long lock_class(struct dw_fire *fire, struct dw_str *out)
{
	__u64 flags = fire ? lock_payload(fire)->flags : 0;

	if (flags & MUTEX)
		return dw_add(out, 0, "mutex");
	if (flags & SPIN)
		return dw_add(out, 0, flags == SPIN ? "spinlock" : "rwlock");
	if (flags & (READ | WRITE))
		return dw_add(out, 0, flags & PERCPU ? "percpu-rwsem" : "rwsem");
	return dw_add(out, 0, flags ? "rt_mutex" : "semaphore");
}

DW_INLINE bool is_in(const volatile struct lock_range *range, __u64 address)
{
	return address - range->start < range->end - range->start;
}

/* Whether an address is in the locking code. The sleeping locks are in the scheduler's section, so
 * that counts for them. For a spinlock, a scheduler function is a true caller. */
DW_ROUTINE long is_locking(__u64 address, __u64 may_sleep)
{
	for (__u32 i = 0; i < LOCK_MAX_RANGES && i < lock_settings.range_count; i++)
		if (is_in(&lock_settings.locking_code[i], address))
			return 1;
	return may_sleep && is_in(&lock_settings.sleeping_code, address);
}

/* The frames are the tracer's, then those of the locking code, then the caller's. */
DW_ROUTINE long caller_among(struct dw_str *frames, __u64 count)
{
	bool is_inside = false, may_sleep = true;

	for (__u64 i = 0; frames && i < MAX_FRAMES && i < count; i++) {
		__u64 address = ((__u64 *)frames)[i];

		if (!is_locking(address, may_sleep)) {
			if (is_inside)
				return (long)address;
		} else if (!is_inside) {
			is_inside = true;
			may_sleep = is_in(&lock_settings.sleeping_code, address);
		}
	}
	return 0;
}

DW_STATIC_ROUTINE long lock_caller(void *ctx)
{
	struct dw_str *frames = dw_scratch();

	if (!frames)
		return 0;

	long size = bpf_get_stack(ctx, frames, MAX_FRAMES * sizeof(__u64), 0);
	long caller = caller_among(frames, size > 0 ? size / sizeof(__u64) : 0);

	dw_release(frames);
	return caller;
}

DW_PROVIDER(DW_KEEP(lock_caller) DW_KEEP(lock_class) DW_KEEP(lock_file) DW_KEEP(lock_name));

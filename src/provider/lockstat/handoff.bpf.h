/* handoff.bpf.h - who is to blame when a lock changes hands during a wait.
 *
 * Say that A has a lock, and B and C queue for it. A lets go at once, and B keeps it for a second.
 * C found A there, but has waited for B. So each waiter that gets a lock notes itself as its
 * holder, and one that held it for most of a later waiter's wait takes the first holder's place. */
#pragma once

#include "provider/lockstat/wait.bpf.h"

#define HANDOFF_BITS 10

/* The time from one handoff to the next. */
struct hold {
	__u64 start, ns;
	bool by_readers;
	struct dw_who who;
};

/* Of one lock. Locks that share a slot take it from each other, and their first holders stand. */
struct handoffs {
	__u64 is_busy, lock;
	struct hold current, longest;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << HANDOFF_BITS);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct handoffs));
} handoffs SEC(".maps");

DW_INLINE bool is_most_of_wait(const struct hold *hold, const struct wait *w, __u64 now)
{
	return hold->start > w->start && hold->ns > (now - w->start) / 2;
}

/* The hold that has just ended replaces a shorter one, or one that is too old to matter. */
DW_INLINE void end_hold(struct handoffs *h, const struct wait *w, __u64 now)
{
	h->current.ns = now - h->current.start;
	if (h->current.by_readers && w->flags & READ)
		return;
	if (h->current.ns > h->longest.ns || !is_most_of_wait(&h->longest, w, now))
		h->longest = h->current;
}

/* At the end of a wait that has got its lock. A handoff matters only while others are waiting. */
DW_ROUTINE long note_handoff(struct sleep *s, __u64 now)
{
	if (!s)
		return 0;

	const struct wait *w = &s->wait;
	__u32 index = hash_address(w->lock, HANDOFF_BITS);
	struct handoffs *h = bpf_map_lookup_elem(&handoffs, &index);
	bool has_waiters = lock_may_have_waiters(w->lock, kind_of(w->flags));

	if (!h || (!has_waiters && h->lock != w->lock) ||
	    __sync_val_compare_and_swap(&h->is_busy, 0, 1))
		return 0;
	if (h->lock != w->lock)
		h->longest.ns = 0;
	else if (h->current.start > w->start)
		end_hold(h, w, now);
	if (is_most_of_wait(&h->longest, w, now)) {
		s->by_readers = h->longest.by_readers;
		s->saved = h->longest.who;
		s->holder = s->by_readers ? 0 : dw_saved(&s->saved);
	}
	h->lock = has_waiters ? w->lock : 0;
	h->current.start = now;
	h->current.by_readers = w->flags & READ;
	if (has_waiters && !h->current.by_readers)
		dw_who(&h->current.who, w->task);
	__sync_lock_test_and_set(&h->is_busy, 0);
	return 0;
}

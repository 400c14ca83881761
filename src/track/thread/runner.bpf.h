/* runner.bpf.h - who had a CPU while a thread waited for it.
 *
 * Each CPU has a history of slices of time, newest first, in levels of 16. A slice that falls out
 * of one level enters the next. In the first three levels each slice is one turn on the CPU. In the
 * others, eight slices are merged into one, which is given to one of them, drawn by their lengths.
 * So the last 48 turns are exact, and 128 slices hold a fair sample of the last 600,000. */
#pragma once

#include "track/thread/state.bpf.h"

#define LEVELS 8
#define EXACT_LEVELS 3
#define LEVEL_SLICES 16
#define SLICES (LEVELS * LEVEL_SLICES)
#define MERGED_SLICES 8
#define RESOLUTION_BITS 17 /* 131 us */

struct slice {
	__u64 start, end;
	struct dw_who who;
};

struct history {
	__u64 end;	      /* Of the newest slice. */
	struct dw_who runner; /* The party that a firing on this CPU has found. */
	struct slice moving;  /* The slice on its way into the next level. */
	struct level {
		__u32 count, merged;
		struct slice slices[LEVEL_SLICES];
	} levels[LEVELS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct history));
} histories SEC(".maps");

DW_INLINE struct history *history_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&histories, &cpu);
}

/* Slice 0 is the newest. One that is not yet in use has ended at time 0. */
DW_INLINE struct slice *slice_at(struct history *h, __u64 age)
{
	struct level *l = &h->levels[age / LEVEL_SLICES];

	return &l->slices[(l->count - 1 - age) % LEVEL_SLICES];
}

DW_INLINE void merge_slice(struct slice *into, const struct slice *next)
{
	__u64 whole_us = (next->end - into->start) >> 10, own_us = (next->end - next->start) >> 10;

	if (bpf_get_prandom_u32() % (whole_us + 1) < own_us)
		into->who = next->who;
	into->end = next->end;
}

/* Adds `moving` to a level. Returns true if that has pushed out another slice, which is then in
 * `moving`. The very first slice has no known start, and would outweigh any that joined it. */
DW_ROUTINE long add_slice(struct level *l, struct slice *moving, __u64 merges)
{
	if (!l || !moving)
		return false;

	struct slice *newest = &l->slices[(l->count - 1) % LEVEL_SLICES];

	if (merges && newest->start && l->merged < MERGED_SLICES) {
		merge_slice(newest, moving);
		l->merged++;
		return false;
	}

	struct slice *oldest = &l->slices[l->count % LEVEL_SLICES], pushed_out = *oldest;

	*oldest = *moving;
	*moving = pushed_out;
	l->count++;
	l->merged = 1;
	return pushed_out.end != 0;
}

/* A thread that is reaped at once has lost its pids by its last switch, and would seem to be
 * outside dwatch's pid namespace. */
DW_ROUTINE long restore_pids(struct dw_who *who)
{
	struct thread_state *state = find_state(dw_current());

	if (!who || !state || !state->exited.pid)
		return 0;
	who->pid = state->exited.pid;
	who->tid = state->exited.tid;
	who->marks |= dw_marks_of(who->pid);
	return 0;
}

/* At a context switch. Only the first switch in each 131 us ends a slice, so the briefest
 * turns are sampled, and a storm of switches costs little. */
DW_INLINE void end_slice(__u64 now)
{
	struct history *h = history_of(bpf_get_smp_processor_id());

	if (!h || !((now ^ h->end) >> RESOLUTION_BITS))
		return;
	h->moving.start = h->end;
	h->moving.end = h->end = now;
	dw_who(&h->moving.who, dw_current());
	if (h->moving.who.tid == DW_PID_OUTSIDE && bpf_get_current_task_btf()->flags & PF_EXITING)
		restore_pids(&h->moving.who);
	for (__u64 i = 0; i < LEVELS; i++)
		if (!add_slice(&h->levels[i], &h->moving, i >= EXACT_LEVELS))
			break;
}

DW_INLINE void end_rq_wait(struct thread_state *state, __u64 queue, __u64 now)
{
	if (now - state->moved >= state->longest.end - state->longest.start)
		state->longest = (struct rq_wait){ queue, state->moved, now };
	state->moved = now;
}

DW_INLINE __u64 overlap(const struct rq_wait *wait, __u64 start, __u64 end)
{
	start = start > wait->start ? start : wait->start;
	end = end < wait->end ? end : wait->end;
	return end > start ? end - start : 0;
}

DW_ROUTINE long slice_share(struct rq_wait *wait, struct slice *s, __u64 tgid)
{
	return wait && s && s->who.image.tgid == tgid ? (long)overlap(wait, s->start, s->end) : 0;
}

/* For how long a process, or with 0 the idle task, had the CPU during a wait on its run queue. */
DW_ROUTINE long time_on_cpu(struct rq_wait *wait, __u64 cpu, __u64 tgid)
{
	struct history *h = history_of(cpu);
	long total = 0;

	if (!wait || !h)
		return 0;

	struct rq *queue = (struct rq *)wait->queue;

	/* If the waiter was taken to another CPU, the slice that it waited for may still go on. */
	if (BPF_CORE_READ(queue, curr, tgid) == (int)tgid)
		total = (long)overlap(wait, h->end, wait->end);
	for (__u64 i = 0; i < SLICES; i++) {
		struct slice *s = slice_at(h, i);

		if (s->end <= wait->start)
			break;
		total += slice_share(wait, s, tgid);
	}
	return total;
}

/* The winner is copied, since another CPU may go on to move its slices. */
DW_ROUTINE long consider_runner(struct dw_fire *fire, struct rq_wait *wait, __u64 party, __u64 tgid)
{
	struct history *own = history_of(bpf_get_smp_processor_id());

	if (!fire || !own || !tgid ||
	    (queue_payload(fire)->runner && own->runner.image.tgid == tgid))
		return 0;

	__u64 ns = time_on_cpu(wait, queue_payload(fire)->cpu, tgid);

	if (ns <= queue_payload(fire)->runner_ns || dw_matching_filters(party) < 0)
		return 0;
	dw_who(&own->runner, party);

	bool is_intact = own->runner.image.tgid == tgid;

	queue_payload(fire)->runner = is_intact ? dw_saved(&own->runner) : 0;
	queue_payload(fire)->runner_ns = is_intact ? ns : 0;
	return 0;
}

/* Finds the process that ran longest where the thread waited longest. It names nobody if most of
 * that wait is older than the history. */
DW_INLINE void find_runner(struct dw_fire *fire, struct thread_state *state)
{
	struct rq_wait *wait = &state->longest;

	end_rq_wait(state, dw_run_queue(), fire->time);

	struct rq *queue = (struct rq *)wait->queue;
	struct task_struct *running = BPF_CORE_READ(queue, curr);
	__u32 cpu = BPF_CORE_READ(queue, cpu);
	struct history *h = history_of(cpu);

	queue_payload(fire)->cpu = cpu;
	if (!h || slice_at(h, SLICES - 1)->start > (wait->start + wait->end) / 2)
		return;
	queue_payload(fire)->idle_ns = time_on_cpu(wait, cpu, 0);
	for (__u64 i = 0; i < SLICES; i++) {
		struct slice *s = slice_at(h, i);

		if (s->end <= wait->start)
			break;
		consider_runner(fire, wait, dw_saved(&s->who), s->who.image.tgid);
	}
	if (BPF_CORE_READ(running, thread_pid))
		consider_runner(fire, wait, (__u64)running, BPF_CORE_READ(running, tgid));
}

DW_ROUTINE long queue_value(struct dw_fire *fire, __u64 which)
{
	if (!fire)
		return 0;
	if (!queue_payload(fire)->is_examined) {
		struct thread_state *state = find_state(fire->actor);

		queue_payload(fire)->is_examined = true;
		queue_payload(fire)->cpu = bpf_get_smp_processor_id();
		if (state && queue_payload(fire)->ns >= 0)
			find_runner(fire, state);
	}

	const struct queue_payload *wait = queue_payload(fire);

	return (long)(which == QUEUE_CPU	 ? wait->cpu
		      : which == QUEUE_RUNNER	 ? wait->runner
		      : which == QUEUE_RUNNER_NS ? wait->runner_ns
						 : wait->idle_ns);
}

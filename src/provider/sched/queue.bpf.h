/* queue.bpf.h - sched:::on-cpu: how long the thread waited to run, and what was in its way. */
#pragma once

#include "bpf/provider.h"
#include "hook/cgroup_path.bpf.h"
#include "provider/sched/sched.h"

/* The part of a wait that was spent on one CPU's run queue. */
struct leg {
	__u64 queue, start, end;
};

struct thread_note {
	__u64 absence, since, preempted;
	__u64 group, throttled; /* its struct cfs_rq, and that one's time throttled until then */
	__u64 moved;		/* when it came to its present queue */
	struct leg longest;
};

#include "track/thread/threads.bpf.h"

#define SLICES 128
#define GRAIN_BITS 17 /* 131 us */
#define GROUP_LEVELS 64
#define NO_QUOTA (~0ULL)

DW_SETTINGS(struct sched_settings, settings);

/* Who had a CPU. Only the first switch in each grain of time ends a slice, so the briefest turns
 * are sampled: a storm of switches costs little, and does not flush the history. */
struct history {
	__u64 count, end;
	struct slice {
		__u64 start, end;
		struct dw_who who;
	} slices[SLICES];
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

DW_INLINE struct slice *slice_before(struct history *h, __u64 back)
{
	return &h->slices[(h->count - 1 - back) % SLICES];
}

DW_INLINE void end_slice(__u64 now)
{
	struct history *h = history_of(bpf_get_smp_processor_id());

	if (!h || !((now ^ h->end) >> GRAIN_BITS))
		return;

	struct slice *s = &h->slices[h->count % SLICES];

	s->start = h->end;
	s->end = h->end = now;
	dw_who(&s->who, dw_current());
	h->count++;
}

/* For how long a group's queue has been throttled by a CPU quota, its own or one above it. The
 * kernel adds a spell when it ends. */
DW_INLINE __u64 throttled_before(struct cfs_rq *group, const bool direct)
{
	if (bpf_core_field_exists(group->throttled_clock_self_time))
		return DW_READ(direct, group, throttled_clock_self_time);
	if (bpf_core_field_exists(group->throttled_clock_pelt_time))
		return DW_READ(direct, group, throttled_clock_pelt_time);
	return 0;
}

DW_INLINE __u64 throttled_lately(struct cfs_rq *group)
{
	if (!bpf_core_field_exists(group->throttle_count) || !group->throttle_count)
		return 0;
	if (bpf_core_field_exists(group->throttled_clock_self))
		return group->throttled_clock_self ? group->rq->clock - group->throttled_clock_self
						   : 0;
	return group->rq->clock_pelt - group->rq->lost_idle_time - group->throttled_clock_pelt;
}

DW_INLINE void begin_wait(struct task_struct *t, __u64 now, bool preempted)
{
	struct thread_note *note = find_note(dw_address(t));
	struct cfs_rq *group = t->se.cfs_rq;
	__u64 absence = absence_of(t);

	if (!note)
		note = add_note(dw_address(t));
	/* One that was preempted on its way to sleep gets a wake-up while it waits already. */
	if (!note || note->absence == absence)
		return;
	note->absence = absence;
	note->since = note->moved = now;
	note->preempted = preempted;
	note->group = dw_address(group);
	note->throttled = throttled_before(group, true) + throttled_lately(group);
	note->longest.start = note->longest.end = 0;
}

DW_INLINE void end_leg(struct thread_note *note, __u64 queue, __u64 now)
{
	if (now - note->moved >= note->longest.end - note->longest.start)
		note->longest = (struct leg){ queue, note->moved, now };
	note->moved = now;
}

DW_INLINE __u64 overlap(const struct leg *leg, __u64 start, __u64 end)
{
	start = start > leg->start ? start : leg->start;
	end = end < leg->end ? end : leg->end;
	return end > start ? end - start : 0;
}

DW_ROUTINE long slice_share(struct leg *leg, struct slice *s, __u64 tgid)
{
	return leg && s && s->who.image.tgid == tgid ? (long)overlap(leg, s->start, s->end) : 0;
}

/* For how long a process, or with 0 the idle task, had the CPU during a leg. */
DW_ROUTINE long time_on_cpu(struct leg *leg, __u64 cpu, __u64 tgid)
{
	struct history *h = history_of(cpu);
	long total = 0;

	if (!leg || !h)
		return 0;

	struct rq *queue = (struct rq *)leg->queue;

	/* If the waiter was taken to another CPU, the slice that it waited for may still go on. */
	if (BPF_CORE_READ(queue, curr, tgid) == (int)tgid)
		total = (long)overlap(leg, h->end, leg->end);
	for (__u64 i = 0; i < SLICES && slice_before(h, i)->end > leg->start; i++)
		total += slice_share(leg, slice_before(h, i), tgid);
	return total;
}

DW_ROUTINE long consider_runner(struct dw_fire *fire, struct leg *leg, __u64 party, __u64 tgid)
{
	if (!fire || !tgid)
		return 0;

	__u64 ns = time_on_cpu(leg, fire->arg[QUEUE_ARG_CPU], tgid);

	if (ns > fire->arg[QUEUE_ARG_RUNNER_NS] && dw_meets(party) >= 0) {
		fire->arg[QUEUE_ARG_RUNNER] = party;
		fire->arg[QUEUE_ARG_RUNNER_NS] = ns;
	}
	return 0;
}

/* Finds the process that ran longest where the thread waited longest. */
DW_INLINE void examine_wait(struct dw_fire *fire, struct thread_note *note)
{
	struct leg *leg = &note->longest;

	end_leg(note, dw_run_queue(), note->since + fire->arg[QUEUE_ARG_NS]);

	struct rq *queue = (struct rq *)leg->queue;
	struct task_struct *running = BPF_CORE_READ(queue, curr);
	__u32 cpu = BPF_CORE_READ(queue, cpu);
	struct history *h = history_of(cpu);

	if (!h)
		return;
	fire->arg[QUEUE_ARG_CPU] = cpu;
	fire->arg[QUEUE_ARG_IDLE_NS] = time_on_cpu(leg, cpu, 0);
	for (__u64 i = 0; i < SLICES; i++) {
		struct slice *s = slice_before(h, i);

		if (s->end <= leg->start)
			break;
		consider_runner(fire, leg, dw_saved(&s->who), s->who.image.tgid);
	}
	consider_runner(fire, leg, (__u64)running, BPF_CORE_READ(running, tgid));
}

DW_ROUTINE long queue_finding(struct dw_fire *fire, __u64 which)
{
	if (!fire)
		return 0;
	if (!fire->arg[QUEUE_ARG_IS_EXAMINED]) {
		struct thread_note *note = find_note(fire->actor);

		fire->arg[QUEUE_ARG_IS_EXAMINED] = true;
		fire->arg[QUEUE_ARG_CPU] = bpf_get_smp_processor_id();
		if (note && (long)fire->arg[QUEUE_ARG_NS] >= 0)
			examine_wait(fire, note);
	}
	return (long)fire->arg[dw_at_most(which, DW_FIRE_ARGS - 1)];
}

DW_ROUTINE long queue_throttled(struct dw_fire *fire)
{
	struct thread_note *note = fire ? find_note(fire->actor) : NULL;

	if (!note)
		return 0;

	struct cfs_rq *group = (struct cfs_rq *)note->group;
	struct task_struct *t = (struct task_struct *)fire->actor;
	long waited = (long)fire->arg[QUEUE_ARG_NS];
	long ns = (long)(throttled_before(group, false) - note->throttled);

	/* If the thread has changed its group since, the old one may be gone. */
	if (waited < 0 || ns < 0 || BPF_CORE_READ(group, tg) != BPF_CORE_READ(t, se.cfs_rq, tg))
		return 0;
	return ns < waited ? ns : waited;
}

DW_INLINE bool has_met_quota(struct task_group *group)
{
	return BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA &&
	       BPF_CORE_READ(group, cfs_bandwidth.nr_throttled);
}

/* The nearest cgroup, from the thread's own upwards, that has ever used up its quota; or "". */
DW_ROUTINE long queue_cgroup(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;
	if (!bpf_core_field_exists(struct cfs_bandwidth, quota))
		return dw_add(out, 0, "");

	struct task_struct *t = (struct task_struct *)fire->actor;
	struct task_group *group = BPF_CORE_READ(t, se.cfs_rq, tg);

	for (int i = 0; i < GROUP_LEVELS && group && !has_met_quota(group); i++)
		group = BPF_CORE_READ(group, parent);
	return cgroup_path(out, (__u64)BPF_CORE_READ(group, css.cgroup, kn));
}

DW_INLINE int became_runnable(struct task_struct *t)
{
	if (t->pid && !is_on_cpu(t))
		begin_wait(t, bpf_ktime_get_ns(), false);
	return 0;
}

DW_HOOK("tp_btf/sched_wakeup") int time_wakeup(__u64 *ctx)
{
	return became_runnable((struct task_struct *)ctx[0]);
}

DW_HOOK("tp_btf/sched_wakeup_new") int time_birth(__u64 *ctx)
{
	return became_runnable((struct task_struct *)ctx[0]);
}

DW_HOOK("tp_btf/sched_migrate_task") int time_move(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[0];
	struct thread_note *note = find_note(dw_address(t));

	if (note && note->absence == absence_of(t))
		end_leg(note, dw_address(t->se.cfs_rq->rq), bpf_ktime_get_ns());
	return 0;
}

DW_HOOK("tp_btf/sched_switch") int on_arrival(__u64 *ctx)
{
	struct task_struct *prev = (struct task_struct *)ctx[1],
			   *next = (struct task_struct *)ctx[2];
	__u64 now = settings.times_waits ? bpf_ktime_get_ns() : 0;

	if (settings.keeps_history)
		end_slice(now);
	if (settings.times_waits && prev->pid && stays_runnable(ctx))
		begin_wait(prev, now, true);
	if (!next->pid)
		return 0;

	struct thread_note *note = settings.times_waits ? find_note(dw_address(next)) : NULL;
	struct dw_fire fire = { .probe = SCHED_ON_CPU, .time = now };

	fire.actor = fire.subject = dw_address(next);
	fire.arg[QUEUE_ARG_NS] = -1;
	if (note && note->absence == absence_of(next)) {
		fire.arg[QUEUE_ARG_NS] = now > note->since ? now - note->since : 0;
		fire.arg[QUEUE_ARG_PREEMPTED] = note->preempted;
	}
	dw_fire(ctx, &fire, (struct task_struct *)next); /* for its stack */
	return 0;
}

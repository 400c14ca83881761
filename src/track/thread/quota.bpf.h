/* quota.bpf.h - how much of a wait for a CPU was due to a cgroup's quota, and to whose.
 *
 * A cgroup has a queue on each CPU, with a clock that runs while it is throttled, by its own quota
 * or by one above it. So under nested quotas the clocks of all the cgroups from the culprit inwards
 * advance together, and those further out do not. */
#pragma once

#include "hook/cgroup_path.bpf.h"
#include "track/thread/state.bpf.h"

#define GROUP_LEVELS 12
#define NO_QUOTA (~0ULL)

/* In about microseconds. Only differences are used, so it may wrap. */
#define QUOTA_TICKS(ns) ((__u32)((ns) >> 10))

/* The kernel adds to the clock only when the group is unthrottled. */
DW_INLINE __u64 throttled_before(struct cfs_rq *group, const bool direct)
{
	if (bpf_core_field_exists(group->throttled_clock_self_time))
		return DW_READ(direct, group, throttled_clock_self_time);
	if (bpf_core_field_exists(group->throttled_clock_pelt_time))
		return DW_READ(direct, group, throttled_clock_pelt_time);
	return 0;
}

DW_INLINE bool is_throttled(struct cfs_rq *group)
{
	return bpf_core_field_exists(group->throttle_count) && group->throttle_count;
}

/* For how long the group has been throttled now, or 0. */
DW_INLINE __u64 throttled_lately(struct cfs_rq *group)
{
	if (!is_throttled(group))
		return 0;
	if (bpf_core_field_exists(group->throttled_clock_self))
		return group->throttled_clock_self ? group->rq->clock - group->throttled_clock_self
						   : 0;
	return group->rq->clock_pelt - group->rq->lost_idle_time - group->throttled_clock_pelt;
}

DW_INLINE __u64 throttled_so_far(struct cfs_rq *group)
{
	return throttled_before(group, true) + throttled_lately(group);
}

/* Notes the clocks of the innermost cgroups that have a quota. */
DW_INLINE void note_quota_clocks(struct thread_state *state, struct task_struct *t)
{
	struct sched_entity *entity = &t->se;
	__u64 count = 0;

	state->group_entity = dw_address(entity->parent);
	for (__u64 i = 0; i < GROUP_LEVELS && entity && count < QUOTA_LEVELS; i++) {
		if (entity->cfs_rq->runtime_enabled)
			state->quota_clocks[count++] =
				QUOTA_TICKS(throttled_so_far(entity->cfs_rq));
		entity = entity->parent;
	}
}

/* At the start of a wait. The nested clocks are noted only if the cgroup has ever been throttled on
 * this CPU, since that takes a walk up the hierarchy. */
DW_INLINE void note_quotas(struct thread_state *state, struct task_struct *t, bool names_cgroup)
{
	struct cfs_rq *group = t->se.cfs_rq;

	state->group = dw_address(group);
	state->throttled = throttled_so_far(group);
	if (!names_cgroup || !bpf_core_field_exists(group->runtime_enabled))
		return;
	state->group_entity = 0;
	if (state->throttled || is_throttled(group))
		note_quota_clocks(state, t);
}

DW_ROUTINE long queue_throttled(struct dw_fire *fire)
{
	struct thread_state *state = fire ? find_state(fire->actor) : NULL;

	if (!state)
		return 0;

	struct cfs_rq *group = (struct cfs_rq *)state->group;
	struct task_struct *t = (struct task_struct *)fire->actor;
	long waited = queue_payload(fire)->ns;
	long ns = (long)(throttled_before(group, false) - state->throttled);

	/* If the thread has changed its group since, the old one may be gone. */
	if (waited < 0 || ns < 0 || BPF_CORE_READ(group, tg) != BPF_CORE_READ(t, se.cfs_rq, tg))
		return 0;
	return ns < waited ? ns : waited;
}

/* The nearest struct task_group, from this one outwards, that has ever used up a quota; or 0. */
DW_ROUTINE long ever_throttled_group(__u64 address)
{
	struct task_group *group = (struct task_group *)address;

	for (__u64 i = 0; i < DW_MAX_ANCESTORS && group; i++) {
		if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA &&
		    BPF_CORE_READ(group, cfs_bandwidth.nr_throttled))
			return (long)group;
		group = BPF_CORE_READ(group, parent);
	}
	return 0;
}

/* The outermost struct task_group whose quota accounts for nine tenths of the time throttled. It is
 * 0 if that may be one further out than those whose clocks were noted. */
DW_INLINE __u64 throttling_group(struct thread_state *state, __u64 throttled_ns)
{
	struct cfs_rq *group = (struct cfs_rq *)state->group;
	struct sched_entity *entity = (struct sched_entity *)state->group_entity;
	__u64 least = QUOTA_TICKS(throttled_ns / 10 * 9), culprit = 0, count = 0;

	for (__u64 i = 0; i < GROUP_LEVELS && group && count < QUOTA_LEVELS; i++) {
		if (BPF_CORE_READ(group, runtime_enabled)) {
			__u32 now = QUOTA_TICKS(throttled_before(group, false));

			if (now - state->quota_clocks[count++] < least)
				return culprit;
			culprit = (__u64)BPF_CORE_READ(group, tg);
		}
		group = BPF_CORE_READ(entity, cfs_rq);
		entity = BPF_CORE_READ(entity, parent);
	}
	return ever_throttled_group((__u64)BPF_CORE_READ(group, tg)) ? 0 : culprit;
}

/* Without clocks from the start of a throttled wait, a cgroup is named only if no other can have
 * caused it. */
DW_ROUTINE long blamed_group(struct dw_fire *fire)
{
	if (!fire)
		return 0;

	struct thread_state *state = find_state(fire->actor);
	struct task_struct *t = (struct task_struct *)fire->actor;
	struct task_group *nearest =
		(struct task_group *)ever_throttled_group((__u64)BPF_CORE_READ(t, se.cfs_rq, tg));
	long throttled_ns = queue_throttled(fire);

	if (!state || !throttled_ns)
		return (long)nearest;
	if (state->group_entity)
		return (long)throttling_group(state, throttled_ns);
	return ever_throttled_group((__u64)BPF_CORE_READ(nearest, parent)) ? 0 : (long)nearest;
}

DW_ROUTINE long queue_cgroup(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;
	if (!bpf_core_field_exists(struct cfs_bandwidth, quota))
		return dw_add(out, 0, "");

	struct task_group *group = (struct task_group *)blamed_group(fire);

	return cgroup_path(out, (__u64)BPF_CORE_READ(group, css.cgroup, kn));
}

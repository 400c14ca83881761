/* sched.h - run queues and CPU quotas. */
#pragma once

#include "kernel/types/cgroup.h"
#include "kernel/types/lock.h"

struct cfs_rq {
	struct rq *rq;
	void *tg;
	int runtime_enabled, throttle_count;
	__u64 throttled_clock_self, throttled_clock_self_time;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
} CORE;

struct rq {
	struct spinlock __lock;
	unsigned int nr_running;
	int cpu;
	struct cfs_rq cfs;
	struct task_struct *curr;
	__u64 clock, clock_task, clock_pelt;
	unsigned long lost_idle_time;
} CORE;

struct sched_entity {
	__u64 exec_start, sum_exec_runtime;
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
} CORE;

struct sched_rt_entity {
	unsigned long timeout;
} CORE;

struct sched_info {
	__u64 last_arrival;
	__u64 last_queued, run_delay;
} CORE;

struct cfs_bandwidth {
	__u64 quota;
	int nr_throttled;
	__u64 throttled_time;
} CORE;

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
} CORE;

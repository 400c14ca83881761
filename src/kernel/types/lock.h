/* lock.h - locks, and those who wait for them. */
#pragma once

#include "kernel/types/base.h"

#define PREEMPT_RT bpf_core_field_exists(struct mutex, rtmutex)

/* Only its place matters. What is in it depends on the kernel's configuration. */
struct spinlock {
	int unused;
};

struct rt_mutex_base {
	struct task_struct *owner;
} CORE;

struct rt_mutex_waiter {
	struct rt_mutex_base *lock;
} CORE;

struct rwbase_rt {
	atomic_t readers;
	struct rt_mutex_base rtmutex;
} CORE;

struct futex_pi_state {
	struct list_head list;
	struct rt_mutex_base pi_mutex;
	struct task_struct *owner;
} CORE;

/* Newer kernels point to the first waiter, and have no list head. Under PREEMPT_RT there is only
 * the rtmutex, and a rw_semaphore is a struct rwbase_rt. */
struct mutex {
	atomic_long_t owner;
	struct list_head wait_list;
	void *first_waiter;
	struct rt_mutex_base rtmutex;
} CORE;

struct rw_semaphore {
	atomic_long_t count, owner;
	struct list_head wait_list;
	void *first_waiter;
} CORE;

/* A rwsem's waiter starts in the same way. */
struct mutex_waiter {
	struct list_head list;
	struct task_struct *task;
} CORE;

struct percpu_rw_semaphore {
	void *read_count;
} CORE;

struct wait_queue_head {
	struct list_head head;
} CORE;

struct wait_queue_entry {
	void *private;
	struct list_head entry;
} CORE;

/* lock.h - locks, and those who wait for them. */
#pragma once

#include "kernel/types/base.h"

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

/* Since Linux 7.1 it points to its first waiter, and has no list head. */
struct mutex {
	atomic_long_t owner;
	struct list_head wait_list;
	void *first_waiter;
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

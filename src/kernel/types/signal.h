/* signal.h - signals, and what the threads of a process share. */
#pragma once

#include "kernel/types/lock.h"
#include "kernel/types/time.h"

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigaction {
	void *sa_handler;
	unsigned long sa_flags;
} CORE;

struct k_sigaction {
	struct sigaction sa;
} CORE;

struct sighand_struct {
	struct spinlock siglock;
	struct k_sigaction action[64];
} CORE;

struct sigpending {
	struct list_head list;
	sigset_t signal;
} CORE;

struct sigqueue {
	struct list_head list;
	struct opaque info;
} CORE;

/* A POSIX timer. */
struct k_itimer {
	struct opaque list;
	struct sigqueue sigq;
	union {
		struct {
			struct hrtimer timer;
		} real;
	} it;
} CORE;

/* Before Linux 6.13. */
struct k_itimer___pointing {
	struct sigqueue *sigq;
} CORE;

struct task_cputime_atomic {
	atomic64_t utime, stime;
} CORE;

struct thread_group_cputimer {
	struct task_cputime_atomic cputime_atomic;
} CORE;

struct rlimit {
	unsigned long rlim_cur, rlim_max;
} CORE;

struct signal_struct {
	atomic_t live;
	int nr_threads, group_exit_code;
	unsigned int flags;
	struct list_head thread_head;
	struct wait_queue_head wait_chldexit;
	struct sigpending shared_pending;
	struct thread_group_cputimer cputimer;
	struct hrtimer real_timer;
	struct opaque posix_timers;
	unsigned long long sum_sched_runtime; /* of the threads that have ended */
	struct rlimit rlim[16];
	struct pid *pids[4];
	int leader;
	void *tty;
	struct mm_struct *oom_mm;
} CORE;

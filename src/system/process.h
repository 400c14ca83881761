/* process.h - what /proc says of other processes. It never blocks for long. */
#pragma once

#include "base/buf.h"
#include "bpf/abi.h"

#include <limits.h>

/* False if the process is gone, has become another program, or does not answer. */
bool process_args(const struct dw_who *who, struct dw_args *out);

/* When it started, in clock ticks since boot; or UINT64_MAX. */
uint64_t process_start_ticks(int pid);

/* 0 if it is gone, or has no parent in our pid namespace. */
int process_parent(int pid);

struct process_entry {
	int pid, parent;
	unsigned depth; /* the number of its ancestors */
};

/* Every process, each after its parent. The caller frees the result. */
struct process_entry *process_list(size_t *count);

/* Adds its name as the kernel keeps it. False if it is gone. */
bool process_add_name(int pid, struct buf *out);

/* The kernel cuts a name to 15 bytes. If that has happened, this finds the whole one. */
bool process_uncut_name(int pid, char name[NAME_MAX + 1]);

/* Whether it has been sent this signal and has yet to take it. Safe in a signal handler. */
bool process_has_pending(int pid, int signal);

/* Whether a thread or child of our own has a CPU or waits for one. This cannot block. */
bool process_is_running(int tid);

/* The threads of the whole machine, seen from any pid namespace; 0 if unknown. */
uint32_t process_thread_count(void);

/* The pid of the process that a thread belongs to; 0 if it is gone. */
int process_of_thread(int tid);

/* One more than the highest pid that the kernel gives out. */
uint32_t process_pid_limit(void);

/* Whether the name of any process passes the test. */
bool process_any_named(bool (*test)(const void *context, const char *name), const void *context);

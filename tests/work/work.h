/* work.h - workloads: each causes an event, and tells the right answer. Run as: work NAME ARG... */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

struct workload {
	const char *name;
	void (*run)(char **args);
	struct workload *next;
};

void add_workload(struct workload *w);

/* WORKLOAD(miss) { ... } defines "work miss". `args` ends with NULL. */
#define WORKLOAD(name)                                                                             \
	static void work_##name(char **args);                                                      \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		static struct workload w = { #name, work_##name };                                 \
		add_workload(&w);                                                                  \
	}                                                                                          \
	static void work_##name(char **args)

/* Sets ${NAME} for the case's patterns and checks. ${WORK} is the workload's pid already. */
void tell(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Tells the number of the caller's namespace of a kind, as /proc/self/ns names it. */
void tell_namespace(const char *name, const char *kind);

void tell_inode(const char *name, int fd);

/* Writes to a file that exists, such as one in /proc. */
void write_text(const char *path, const char *text);

void become_nobody(void);

/* A copy of the bytes in a page that the process has never touched. */
void *untouched(const void *bytes, size_t size);

/* Returns the set for sigwaitinfo(). */
sigset_t block_signal(int number);

/* For a `before` step: the watch may start now. */
void say_ready(void);

/* Ends the workload with a message if the value is negative; else returns it. */
#define must(value) must_at((long)(value), #value, __FILE__, __LINE__)
long must_at(long value, const char *text, const char *file, int line);

long number_arg(const char *text);
long long clock_ns(void);
void sleep_ms(long ms);

/* Waits until a thread is in this state of /proc/TID/stat, such as 'S'. */
void await_state(pid_t tid, char state);

/* crash.h - the user-space part of proc:::coredump: the verdict, and whether it came true. */
#pragma once

#include "base/hash.h"
#include "load/provider.h"
#include "provider/proc/proc.h"

#define MAX_CRASHES 4096		 /* that have begun to dump and have not yet ended */
#define DUMP_AS_ROOT 2			 /* a value of `dumpable` */
#define CLOCK_DOUBT_NS (100 * NS_PER_MS) /* file times and %t come from a coarse clock */

/* A process that has taken a core signal. */
struct crash {
	struct proc_key process; /* without the signal */
	struct proc_crash info;
	struct dw_who_node senders[PROC_GENERATIONS];
	uint64_t wall_ns;     /* the time of its latest message */
	const char *verdict;  /* a literal, so that it means the same in a helper process */
	uint64_t size;	      /* of a core that was cut short */
	bool is_limit_passed; /* a helper is told of an RLIMIT_CORE that is too low for a core */
	char path[DW_STR_MAX];
	char other_path[DW_STR_MAX]; /* if the kernel's clock was in another second */
};

static inline const char *crash_exe(const struct proc_crash *f)
{
	return f->paths;
}

static inline const char *crash_root(const struct proc_crash *f)
{
	return strchr(crash_exe(f), '\0') + 1;
}

static inline const char *crash_cwd(const struct proc_crash *f)
{
	return strchr(crash_root(f), '\0') + 1;
}

/* The provider's state. */
struct crashes {
	struct hash open; /* those whose end has not been seen, oldest first, by `process` */
};

/* All that a verdict depends on, apart from the process. */
struct core_machine {
	const char *pattern; /* kernel.core_pattern, or NULL if it cannot be read */
	bool uses_pid, is_suid_dumpable;
	bool has_sockets, has_cpu_specifier; /* the kernel knows of "@" and of "%C" */
	uint64_t page_size;
	const char *(*check_directory)(struct crash *c);
	bool (*finds_receiver)(const struct crash *c, bool is_socket);
	bool (*systemd_stores_none)(void);
};

/* The provider's `message` and `release`. */
void crash_message(struct hooks *h, const void *data, size_t size);
void crash_release(struct hooks *h);

/* crash_verdict.c. Sets the verdict and the path, in the order of the kernel's own checks.
 * It asks the machine nothing but through `m`. */
void crash_judge(struct crash *c, const struct core_machine *m);

/* crash_files.c. These look at files as the process would, and never block for long. The first
 * returns a verdict; the second returns why the core is short, or NULL if it does not seem so. */
const char *crash_check_directory(struct crash *c);
const char *crash_check_length(struct crash *c);

/* False only if there is known to be no such program or socket in the machine's own root. */
bool crash_finds_receiver(const struct crash *c, bool is_socket);

/* True only if the machine's coredump.conf is known to say Storage=none. */
bool crash_systemd_stores_none(void);

/* coredump_conf.c. The same for the root that is the working directory. It can block. */
bool coredump_conf_stores_none(void);

/* proc_kernel.bpf.h - the signal numbers and small helpers that the parts of the proc provider
 * share. */
#pragma once

#include "hook/call.bpf.h"
#include "hook/group_exit.bpf.h"
#include "provider/proc/proc.h"
#include "hook/current.bpf.h"

#include <asm-generic/resource.h>

#define SIGNAL_UNKILLABLE 0x40
#define NO_LIMIT (~0ULL)

/* The kernel's own header for these defines a sigset_t that clashes with the one in kernel/types.
 */
enum {
	SIGHUP = 1,
	SIGINT,
	SIGQUIT,
	SIGILL,
	SIGTRAP,
	SIGABRT,
	SIGBUS,
	SIGFPE,
	SIGKILL,
	SIGSEGV = 11,
	SIGPIPE = 13,
	SIGALRM,
	SIGCHLD = 17,
	SIGCONT,
	SIGSTOP,
	SIGTSTP,
	SIGTTIN,
	SIGTTOU,
	SIGURG,
	SIGXCPU,
	SIGXFSZ,
	SIGVTALRM,
	SIGPROF,
	SIGWINCH,
	SIGSYS = 31,
	SIGRTMIN,
};

#define BIT_OF(signal) (1ULL << (((signal)-1) & 63))
#define FAULT_SIGNALS                                                                              \
	(BIT_OF(SIGILL) | BIT_OF(SIGTRAP) | BIT_OF(SIGBUS) | BIT_OF(SIGFPE) | BIT_OF(SIGSEGV))
#define CORE_SIGNALS                                                                               \
	(FAULT_SIGNALS | BIT_OF(SIGQUIT) | BIT_OF(SIGABRT) | BIT_OF(SIGXCPU) | BIT_OF(SIGXFSZ) |   \
	 BIT_OF(SIGSYS))
#define HARMLESS_SIGNALS                                                                           \
	(BIT_OF(SIGCHLD) | BIT_OF(SIGCONT) | BIT_OF(SIGSTOP) | BIT_OF(SIGTSTP) | BIT_OF(SIGTTIN) | \
	 BIT_OF(SIGTTOU) | BIT_OF(SIGURG) | BIT_OF(SIGWINCH))

DW_INLINE struct task_struct *task_at(__u64 party)
{
	return (struct task_struct *)party;
}

DW_INLINE bool follows_crashes(void)
{
	return dw_enabled(PROC_COREDUMP) || dw_enabled(PROC_COREDUMP_DIFFERS);
}

DW_INLINE struct proc_key key_of(__u64 party, __u32 signal)
{
	struct task_struct *leader = BPF_CORE_READ((struct task_struct *)party, group_leader);

	return (struct proc_key){ BPF_CORE_READ(leader, start_boottime),
				  BPF_CORE_READ(leader, tgid), signal };
}

/* The number that a struct pid has in its own namespace. */
DW_INLINE int innermost_number(struct pid *pid)
{
	struct upid *upid = dw_upid(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

/* Sets a word that D compares: a cause or an outcome. */
#define SET_WORD(to, literal) __builtin_memcpy(to, literal, sizeof(literal))

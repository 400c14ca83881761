/* proc.h - what the two halves of the proc provider agree on. */
#pragma once

#include "bpf/abi.h"

/* Each probe is a site of its own. */
enum proc_probe {
	PROC_CREATE,
	PROC_EXEC,
	PROC_EXEC_FAILURE,
	PROC_EXEC_SUCCESS,
	PROC_EXEC_RENAME,
	PROC_EXIT,
	PROC_SIGNAL_CLEAR,
	PROC_SIGNAL_DISCARD,
	PROC_SIGNAL_SEND,
	PROC_SIGNAL_OUTCOME,
	PROC_COREDUMP,
	PROC_COREDUMP_DIFFERS,
};

/* The words of struct dw_fire's `arg` at the signal and core probes. The first three are where
 * FreeBSD has them. */
enum {
	PROC_ARG_THREAD,
	PROC_ARG_TARGET,
	PROC_ARG_SIGNAL,
	PROC_ARG_ORIGIN,  /* the address of a struct proc_origin */
	PROC_ARG_OUTCOME, /* of a word: what became of the signal */
	PROC_ARG_STATUS,  /* as wait(2) has it, once the target has died */
	PROC_ARG_PATH,
	PROC_ARG_LIMIT,
	PROC_ARG_SIZE,
	PROC_ARG_LIMIT_PASSED,
};

/* What proc:::exit can say of the process. */
enum proc_exit_value {
	PROC_EXIT_AGE,
	PROC_EXIT_LEADS_SESSION,
	PROC_EXIT_IS_SHELL_JOB,
	PROC_EXIT_IN_BACKGROUND,
	PROC_EXIT_PARENT_IS_WATCHED,
};

#define PROC_SIGNAL_MASK 0x7f /* of a status */
#define PROC_DUMPED 0x80
#define PROC_WORD 16
#define PROC_GENERATIONS 32
#define PROC_ANCESTORS (PROC_GENERATIONS - 1)

/* Why a signal was sent. */
struct proc_origin {
	char cause[PROC_WORD];
	__s64 code;    /* si_code */
	__u64 call;    /* the id of the call that the sender was in, plus 1 */
	__u64 amount;  /* a fault's address, or the limit that was passed */
	__u64 cgroup;  /* the address of a struct kernfs_node */
	__s64 earlier; /* the pid whose signal the target caught before it raised this one */
	char earlier_name[DW_NAME_MAX];
	__u64 is_raised_again; /* the target caught this one, and then sent itself the same */
	__u64 is_from_tracer;
};

struct proc_key {
	__u64 start; /* of the target */
	__u32 tgid, signal;
};

/* The latest signal of one number to one process. */
struct proc_signal {
	__u32 number, state;
	struct proc_origin origin;
	struct dw_kin sender;
};

/* The ancestors of a sender, from its parent up. */
struct proc_ancestors {
	struct dw_kin kin[PROC_ANCESTORS];
};

#define CRASH_GROUPS 32
#define CRASH_AUXV 64
#define CRASH_PATH 1024

/* What the kernel will go by when it decides on a core, taken as the signal is delivered. */
struct proc_crash {
	struct dw_header header;
	struct proc_key key;
	struct proc_signal signal;
	struct dw_who target;
	__u64 core_limit, file_limit;
	__u64 capabilities, permitted; /* the first are the effective ones */
	__u64 root_inode;
	__u64 auxv[CRASH_AUXV];
	__u32 dumpable, cpu;
	__u32 is_past_unknown; /* nothing shows that its ids have stayed the same since the exec */
	__u32 kernel_has_sockets, kernel_has_cpu_specifier;
	__u32 mount_namespace, root_mount, in_user_namespace;
	__u32 own_pid, own_tid, global_tid;
	__u32 uid, gid, euid, egid, fsuid, fsgid;
	__u32 own_fsuid, own_fsgid, own_euid, own_egid; /* as its user namespace numbers them */
	__u32 exe_mode, exe_uid, exe_gid;
	__u32 cwd_is_removed, cwd_is_read_only;
	__u32 group_count, groups[CRASH_GROUPS];
	char thread_name[DW_NAME_MAX], host_name[72];
	/* Three strings, and the message ends where they do: the program, the root from the top of
	 * its mount namespace, and the working directory. */
	char paths[2 * CRASH_PATH + DW_STR_MAX];
};

/* A process that was announced in a struct proc_crash has ended. */
struct proc_crash_end {
	struct dw_header header;
	struct proc_key key;
	__u64 status;
};

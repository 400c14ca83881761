/* proc.h - what the two halves of the proc provider agree on. */
#pragma once

#include "hook/call_table.h"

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

/* The arguments of these payloads are where FreeBSD has them. */
struct create_payload {
	__u64 child, parent; /* parties */
};

struct exec_payload {
	union {
		const char *filename; /* once it has succeeded; until then the call has it */
		__s64 error;	      /* at exec-failure */
	};
};

struct exit_payload {
	__u64 code;   /* CLD_EXITED, CLD_KILLED or CLD_DUMPED */
	__u64 status; /* as wait(2) has it */
};

/* Of the signal and core probes. */
struct signal_payload {
	union {
		__u64 thread;  /* a party */
		__u64 cleared; /* at signal-clear, the signal's number */
	};
	__u64 target; /* a party */
	__u64 number;
	const struct proc_origin *origin;
	const char *outcome; /* a word for what became of the signal */
	__u64 status;	     /* as wait(2) has it, once the target has died */
	const char *core_path;
	__u64 core_limit, core_size, is_limit_passed;
};

DW_PAYLOAD(create);
DW_PAYLOAD_BESIDE_CALL(exec);
DW_PAYLOAD(exit);
DW_PAYLOAD(signal);

/* What proc:::exit can say of the process. */
enum proc_exit_value {
	PROC_EXIT_AGE,
	PROC_EXIT_LEADS_SESSION,
	PROC_EXIT_IS_SHELL_JOB,
	PROC_EXIT_IN_BACKGROUND,
	PROC_EXIT_HAS_EXECED,
	PROC_EXIT_PARENT_HAS_ENDED,
	PROC_EXIT_PARENT_IS_WATCHED,
};

/* lib/proc.d has the words for these two. */
enum proc_disposition {
	PROC_DEFAULT,
	PROC_BLOCKED,
	PROC_IGNORED,
	PROC_CAUGHT,
};

enum proc_inheritance {
	PROC_NOT_INHERITED,
	PROC_SINCE_EXEC,
	PROC_LIKE_PARENT,
};

#define PROC_SIGNAL_MASK 0x7f /* of a status */
#define PROC_DUMPED 0x80
#define PROC_WORD 16
#define PROC_FILE_CHARS 95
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

/* What the address of a process's latest fault was. */
struct proc_fault {
	char place[PROC_WORD], lack[PROC_WORD], file[PROC_FILE_CHARS + 1];
	__u64 file_offset, size; /* of the file, or the limit on the stack */
};

struct proc_key {
	__u64 start; /* of the target */
	__u32 tgid, signal;
};

/* The latest signal of one number to one process. */
struct proc_signal {
	__u32 number, state;
	struct proc_origin origin;
	struct dw_who_node sender;
};

/* The ancestors of a sender, from its parent up. */
struct proc_ancestors {
	struct dw_who_node chain[PROC_ANCESTORS];
};

#define CRASH_GROUPS 32
#define CRASH_AUXV 64
#define CRASH_PATH 1024

/* The state by which the kernel will decide on a core, taken as the signal is delivered. */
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
	__u32 may_have_changed_ids; /* nothing shows that its ids have stayed the same since the
				       exec */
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

/* priv.h - what the two halves of the priv provider agree on. */
#pragma once

#include "hook/call_table.h"

enum priv_probe {
	PRIV_ERR,
	PRIV_OK,
	PRIV_SECCOMP,
	PRIV_MODULE,
	PRIV_ATTRIBUTE,
	PRIV_FILE,
};

/* clang-format off */
/* The values of priv_by and priv_how. */
#define PRIV_WORDS(each) \
	each(NO_WORD, "") \
	each(BY_CAPABILITY, "capability") \
	each(BY_SECCOMP, "seccomp") \
	each(BY_LANDLOCK, "Landlock") \
	each(BY_SELINUX, "SELinux") \
	each(BY_APPARMOR, "AppArmor") \
	each(BY_LOCKDOWN, "lockdown") \
	each(BY_SOME_MODULE, "a security module") \
	each(BY_IMMUTABLE, "immutable") \
	each(BY_APPEND_ONLY, "append-only") \
	each(HOW_USERNS, "userns") \
	each(HOW_UNMAPPED, "unmapped") \
	each(HOW_VETOED, "vetoed") \
	each(HOW_NETLINK, "netlink") \
	each(HOW_IO_URING, "io_uring") \
	each(HOW_TRAP, "trap") \
	each(HOW_KILL, "kill") \
	each(HOW_FILE, "file") \
	each(HOW_DIRECTORY, "directory")

/* The tracepoints at which Landlock refuses, after "landlock_deny_". */
#define LANDLOCK_TRACEPOINTS(each) \
	each(access_fs) each(access_net) each(ptrace) each(scope_signal) \
	each(scope_abstract_unix_socket)

/* Where there are none: its functions, after "hook_". A kernel has only some. */
#define LANDLOCK_FUNCTIONS(each) \
	each(file_open) each(file_truncate) each(file_ioctl) each(path_link) each(path_mkdir) \
	each(path_mknod) each(path_rename) each(path_rmdir) each(path_symlink) each(path_truncate) \
	each(path_unlink) each(ptrace_access_check) each(sb_mount) each(sb_umount) \
	each(socket_bind) each(socket_connect) each(task_kill) each(unix_stream_connect)
/* clang-format on */

#define PRIV_WORD_NAME(name, text) name,
enum priv_word {
	PRIV_WORDS(PRIV_WORD_NAME) PRIV_WORD_COUNT
};

struct priv_payload {
	__s64 capability, alternative; /* -1 for none */
	__u64 is_harmless;
	enum priv_word by, how;
	__u64 own_ns, needed_ns; /* the numbers of user namespaces */
};

DW_PAYLOAD_BESIDE_CALL(priv);

#include "kernel/call_rows.h"

#include "base/util.h"

#include <strings.h>

#define STATS (CALL_LOOKS_UP | CALL_STATS)
#define CHECKS_ACCESS (CALL_LOOKS_UP | CALL_CHECKS_ACCESS)
#define CHANGES_OWNER (CALL_CHANGES_FILE | CALL_CHANGES_OWNER)
#define CHANGES_MODE (CALL_CHANGES_FILE | CALL_CHANGES_MODE)
#define MAKES_DIRECTORY (CALL_CHANGES_FILE | CALL_MAKES_DIRECTORY)
#define RECEIVES (CALL_READS | CALL_RECEIVES)
#define FORKS (CALL_FORKS | CALL_MAKES_NAMESPACE)

const struct call_row call_rows[] = {
	/* Data. */
	{ "read", "f", CALL_READS, DECODE_READ },
	{ "pread64 preadv preadv2 readv", "f", CALL_READS },
	{ "write", "fb", CALL_WRITES, DECODE_WRITE },
	{ "pwrite64", "fb", CALL_WRITES, DECODE_WRITE },
	{ "pwritev pwritev2 writev", "f", CALL_WRITES, DECODE_WRITEV },
	{ "copy_file_range splice", "f-o", CALL_COPIES },
	{ "tee", "fo", CALL_COPIES },
	{ "sendfile sendfile64", "of", CALL_COPIES },
	{ "arm_sync_file_range fdatasync fsync sync_file_range sync_file_range2 syncfs", "f",
	  CALL_SYNCS },
	{ "msync sync", "", CALL_SYNCS },
	{ "epoll_pwait epoll_pwait2 epoll_wait", "f", CALL_POLLS },
	{ "_newselect poll ppoll pselect6 select", "", CALL_POLLS },
	{ "ppoll_time64 pselect6_time64", "", CALL_POLLS | CALL_TIME64 },

	/* Descriptors. */
	{ "open", "p", CALL_OPENS, DECODE_OPEN },
	{ "openat", "dp", CALL_OPENS, DECODE_OPEN },
	{ "openat2", "dp", CALL_OPENS, DECODE_OPENAT2 },
	{ "creat", "p", CALL_OPENS, DECODE_CREAT },
	{ "open_by_handle_at", "f", CALL_OPENS },
	{ "close", "f", 0, DECODE_CLOSE },
	{ "ioctl", "f", CALL_OWN_ENOSPC, DECODE_IOCTL },
	{ "io_uring_enter", "f", 0, DECODE_IO_URING_ENTER },
	{ "inotify_add_watch", "fp", 0, DECODE_INOTIFY_ADD_WATCH },
	{ "inotify_init inotify_init1", "", 0, DECODE_INOTIFY_INIT },
	{ "fcntl fcntl64", "f", CALL_LOCKS, DECODE_FCNTL },
	{ "flock", "f", CALL_LOCKS, DECODE_FLOCK },
	{ "fanotify_mark", "f--dp" },
	{ "_llseek arm_fadvise64_64 cachestat dup dup2 dup3 epoll_ctl fadvise64 fadvise64_64 "
	  "fchdir finit_module lseek quotactl_fd readahead vmsplice",
	  "f" },

	/* Looking at files. */
	{ "lstat lstat64 oldlstat oldstat stat stat64 statfs statfs64", "p", STATS },
	{ "fstatat64 newfstatat statx", "dp", STATS },
	{ "fstat fstat64 fstatfs fstatfs64 oldfstat", "f", STATS },
	{ "access", "p", CHECKS_ACCESS },
	{ "faccessat faccessat2", "dp", CHECKS_ACCESS },
	{ "readlink", "pr", CALL_LOOKS_UP | CALL_READS_LINK },
	{ "readlinkat", "dpr", CALL_LOOKS_UP | CALL_READS_LINK },
	{ "getxattr lgetxattr", "p-r", CALL_LOOKS_UP },
	{ "listxattr llistxattr", "pr", CALL_LOOKS_UP },
	{ "listxattrat", "dp-r", CALL_LOOKS_UP },
	{ "file_getattr getxattrat name_to_handle_at", "dp", CALL_LOOKS_UP },
	{ "fgetxattr flistxattr", "f", CALL_LOOKS_UP },
	{ "getdents getdents64 readdir", "f", CALL_LISTS_DIRECTORY },
	{ "chdir", "p", 0, DECODE_CHDIR },

	/* Changing files. */
	{ "lremovexattr lsetxattr removexattr setxattr", "p", CALL_CHANGES_FILE },
	{ "truncate truncate64", "p", CALL_CHANGES_FILE, DECODE_TRUNCATE },
	{ "utime utimes", "p", CALL_CHANGES_FILE, DECODE_UTIMES },
	{ "futimesat utimensat", "dp", CALL_CHANGES_FILE, DECODE_UTIMES },
	{ "file_setattr removexattrat setxattrat", "dp", CALL_CHANGES_FILE },
	{ "utimensat_time64", "dp", CALL_CHANGES_FILE | CALL_TIME64, DECODE_UTIMES },
	{ "fallocate", "f", CALL_CHANGES_FILE, DECODE_FALLOCATE },
	{ "fremovexattr fsetxattr ftruncate ftruncate64", "f", CALL_CHANGES_FILE },
	{ "chmod", "p", CHANGES_MODE },
	{ "fchmodat fchmodat2", "dp", CHANGES_MODE },
	{ "fchmod", "f", CHANGES_MODE },
	{ "chown chown32 lchown lchown32", "p", CHANGES_OWNER },
	{ "fchownat", "dp", CHANGES_OWNER },
	{ "fchown fchown32", "f", CHANGES_OWNER },
	{ "mkdir", "p", MAKES_DIRECTORY },
	{ "mkdirat", "dp", MAKES_DIRECTORY },
	{ "mknod", "p", CALL_CHANGES_FILE, DECODE_MKNOD },
	{ "mknodat", "dp", CALL_CHANGES_FILE, DECODE_MKNOD },
	{ "link", "pp", CALL_CHANGES_FILE, DECODE_LINK },
	{ "linkat", "dpdp", CALL_CHANGES_FILE, DECODE_LINK },
	{ "symlink", "tp", CALL_CHANGES_FILE, DECODE_SYMLINK },
	{ "symlinkat", "tdp", CALL_CHANGES_FILE, DECODE_SYMLINK },
	{ "rename", "pp", CALL_RENAMES },
	{ "renameat renameat2", "dpdp", CALL_RENAMES },
	{ "unlink", "p", CALL_REMOVES },
	{ "unlinkat", "dp", CALL_REMOVES, DECODE_UNLINKAT },
	{ "rmdir", "p", CALL_REMOVES, DECODE_RMDIR },

	/* File systems. */
	{ "acct swapoff swapon uselib", "p" },
	{ "umount umount2", "p", 0, DECODE_UMOUNT },
	{ "fspick mount_setattr open_tree open_tree_attr", "dp" },
	{ "mount", "tp", 0, DECODE_MOUNT },
	{ "move_mount", "dpdp" },
	{ "quotactl", "-p" },

	/* Sockets. 32-bit Arm has send and recv as calls of their own. */
	{ "socket socketpair", "", CALL_MAKES_SOCKET },
	{ "bind", "fa", CALL_BINDS },
	{ "listen", "f", CALL_LISTENS },
	{ "accept accept4", "f", CALL_ACCEPTS },
	{ "connect", "fa", CALL_CONNECTS },
	{ "sendto", "f---a", CALL_SENDS, DECODE_SENDTO },
	{ "sendmsg", "fm", CALL_SENDS, DECODE_SENDMSG },
	{ "sendmmsg", "fm", CALL_SENDS },
	{ "send", "f", CALL_SENDS },
	{ "recvfrom", "f", RECEIVES, DECODE_RECVFROM },
	{ "recvmsg", "f", RECEIVES, DECODE_RECVMSG },
	{ "recv recvmmsg", "f", RECEIVES },
	{ "recvmmsg_time64", "f", RECEIVES | CALL_TIME64 },
	{ "setsockopt", "f", CALL_SETS_LIMIT },
	{ "getpeername getsockname getsockopt shutdown", "f" },

	/* Processes and their namespaces. */
	{ "fork vfork", "", FORKS, DECODE_FORK },
	{ "clone", "", FORKS, DECODE_CLONE },
	{ "clone3", "", FORKS, DECODE_CLONE3 },
	{ "execve", "p", CALL_EXECS },
	{ "execveat", "dp", CALL_EXECS },
	{ "unshare", "", CALL_MAKES_NAMESPACE, DECODE_UNSHARE },
	{ "setns", "f", CALL_MAKES_NAMESPACE, DECODE_SETNS },
	{ "pivot_root", "pp", CALL_MAKES_NAMESPACE, DECODE_PIVOT_ROOT },
	{ "chroot", "p", 0, DECODE_CHROOT },
	{ "setdomainname sethostname", "", 0, DECODE_SETHOSTNAME },
	{ "listns", "", 0, DECODE_LISTNS },
	{ "prlimit64 setrlimit", "", CALL_SETS_LIMIT },
	{ "kill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo tgkill tkill", "",
	  CALL_SIGNALS },
	{ "rt_sigtimedwait", "", 0, DECODE_SIGTIMEDWAIT },
	{ "rt_sigtimedwait_time64", "", CALL_TIME64, DECODE_SIGTIMEDWAIT },

	/* Scheduling and memory. */
	{ "wait4 waitid waitpid", "", CALL_REAPS },
	{ "nice", "", CALL_SETS_PRIORITY, DECODE_NICE },
	{ "setpriority", "", CALL_SETS_PRIORITY, DECODE_SETPRIORITY },
	{ "sched_setattr sched_setparam sched_setscheduler", "", CALL_SETS_PRIORITY },
	{ "sched_yield", "", 0, DECODE_SCHED_YIELD },
	{ "futex", "", 0, DECODE_FUTEX },
	{ "futex_time64", "", CALL_TIME64, DECODE_FUTEX },
	{ "futex_wait", "", 0, DECODE_FUTEX_WAIT },
	{ "nanosleep", "s" },
	{ "clock_nanosleep", "--s" },
	{ "clock_nanosleep_time64", "--s", CALL_TIME64 },
	{ "clock_adjtime64 clock_getres_time64 clock_gettime64 clock_settime64 "
	  "io_pgetevents_time64 mq_timedreceive_time64 mq_timedsend_time64 "
	  "sched_rr_get_interval_time64 semtimedop_time64 timer_gettime64 timer_settime64 "
	  "timerfd_gettime64 timerfd_settime64",
	  "", CALL_TIME64 },
	{ "brk shmat shmget", "", CALL_MAPS_MEMORY },
	{ "mmap mmap2", "", CALL_MAPS_MEMORY, DECODE_MMAP },
	{ "mprotect pkey_mprotect", "", CALL_MAPS_MEMORY, DECODE_MPROTECT },
	{ "mremap", "", CALL_MAPS_MEMORY, DECODE_MREMAP },
	{ "munmap", "", CALL_MAPS_MEMORY, DECODE_MUNMAP },
	{ "mlock mlock2", "", 0, DECODE_MLOCK },
	{ "mlockall", "", 0, DECODE_MLOCKALL },
	{ "perf_event_open pkey_alloc", "", CALL_OWN_ENOSPC },
};

const size_t call_row_count = ARRAY_SIZE(call_rows);

#define NAME_OF(name) "CALL_" #name,

static const char *const names[] = { CALL_CLASSES(NAME_OF) };

uint64_t call_class_find(const char *name)
{
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
		if (streq(names[bit], name))
			return 1ULL << bit;
	return 0;
}

static uint64_t class_of_word(const char *word, size_t length)
{
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		const char *name = names[bit] + strlen("CALL_");

		if (strlen(name) == length && strncasecmp(name, word, length) == 0)
			return 1ULL << bit;
	}
	return 0;
}

bool call_set_parse(const char *text, struct call_set *out)
{
	*out = (struct call_set){ 0 };
	while (*text) {
		size_t length = strcspn(text + 1, "+-");
		uint64_t class = class_of_word(text + 1, length);

		if (!class)
			return false;
		*(*text == '-' ? &out->none : &out->all) |= class;
		text += 1 + length;
	}
	return true;
}

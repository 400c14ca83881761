/* call_classes.h - what a system call does. Both C and BPF read this, and D has the same names. */
#pragma once

/* A call is in any number of classes. docs/calls.md describes them. */
/* clang-format off */
#define CALL_CLASSES(each) \
	each(READS) each(WRITES) each(RECEIVES) each(SENDS) each(COPIES) each(POLLS) each(SYNCS) \
	each(OPENS) each(LOOKS_UP) each(STATS) each(CHECKS_ACCESS) each(LISTS_DIRECTORY) \
	each(REMOVES) each(RENAMES) each(MAKES_DIRECTORY) each(CHANGES_FILE) each(CHANGES_OWNER) \
	each(MAKES_SOCKET) each(BINDS) each(LISTENS) each(ACCEPTS) each(CONNECTS) \
	each(FORKS) each(EXECS) each(MAKES_NAMESPACE) each(SIGNALS) each(SETS_LIMIT) \
	each(SETS_PRIORITY) each(MAPS_MEMORY) each(OWN_ENOSPC) each(TAKES_PATH) each(TAKES_FD) \
	each(TAKES_DIRECTORY) each(READS_LINK) each(CHANGES_MODE) each(TIME64) each(REAPS) \
	each(LOCKS)
/* clang-format on */

#define CALL_CLASS_BIT(name) CALL_BIT_##name,
#define CALL_CLASS_MASK(name) CALL_##name = 1ULL << CALL_BIT_##name,

enum {
	CALL_CLASSES(CALL_CLASS_BIT)
};

enum call_class {
	CALL_CLASSES(CALL_CLASS_MASK)
};

/* For code that interprets a call's arguments: calls with one decoder agree in the arguments that
 * such code reads. Each is named for the best known of its calls. */
enum call_decoder {
	DECODE_NONE,
	DECODE_CHDIR,
	DECODE_CHROOT,
	DECODE_CLONE,
	DECODE_CLONE3,
	DECODE_CLOSE,
	DECODE_CREAT,
	DECODE_FALLOCATE,
	DECODE_FCNTL,
	DECODE_FLOCK,
	DECODE_FORK,
	DECODE_FUTEX,
	DECODE_FUTEX_WAIT,
	DECODE_INOTIFY_ADD_WATCH,
	DECODE_INOTIFY_INIT,
	DECODE_IOCTL,
	DECODE_IO_URING_ENTER,
	DECODE_LINK,
	DECODE_LISTNS,
	DECODE_MKNOD, /* The mode follows the path. */
	DECODE_MLOCK,
	DECODE_MLOCKALL,
	DECODE_MMAP,
	DECODE_MOUNT,
	DECODE_MPROTECT,
	DECODE_MREMAP,
	DECODE_MUNMAP,
	DECODE_NICE,
	DECODE_OPEN, /* The flags follow the path. */
	DECODE_OPENAT2,
	DECODE_PIVOT_ROOT,
	DECODE_READ,
	DECODE_RECVFROM,
	DECODE_RECVMSG,
	DECODE_RMDIR,
	DECODE_SCHED_YIELD,
	DECODE_SENDMSG,
	DECODE_SENDTO,
	DECODE_SETHOSTNAME,
	DECODE_SETNS,
	DECODE_SETPRIORITY,
	DECODE_SIGTIMEDWAIT,
	DECODE_SYMLINK,
	DECODE_TRUNCATE,
	DECODE_UMOUNT,
	DECODE_UNLINKAT,
	DECODE_UNSHARE,
	DECODE_UTIMES,
	DECODE_WRITE,
	DECODE_WRITEV,
	DECODERS,
};

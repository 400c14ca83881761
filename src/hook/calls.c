#include "hook/calls.h"

#include <stdio.h>

#define FIRST_SHARED_NUMBER 424 /* from here on a number means the same in every ABI */

struct number {
	int abi;
	unsigned number;
	const char *name;
};

/* Made by tools/syscalls from the kernel's headers. */
static const struct number from_headers[] = {
#include "syscall_numbers.h"
};

/* Calls that those headers may be too old to have. An ABI of -1 is both. */
static const struct number newer[] = {
#ifdef __x86_64__
	{ 0, 335, "uretprobe" },	  { 0, 336, "uprobe" },
#endif
	{ -1, 451, "cachestat" },	  { -1, 452, "fchmodat2" },
	{ -1, 453, "map_shadow_stack" },  { -1, 454, "futex_wake" },
	{ -1, 455, "futex_wait" },	  { -1, 456, "futex_requeue" },
	{ -1, 457, "statmount" },	  { -1, 458, "listmount" },
	{ -1, 459, "lsm_get_self_attr" }, { -1, 460, "lsm_set_self_attr" },
	{ -1, 461, "lsm_list_modules" },  { -1, 462, "mseal" },
	{ -1, 463, "setxattrat" },	  { -1, 464, "getxattrat" },
	{ -1, 465, "listxattrat" },	  { -1, 466, "removexattrat" },
	{ -1, 467, "open_tree_attr" },	  { -1, 468, "file_getattr" },
	{ -1, 469, "file_setattr" },	  { -1, 470, "listns" },
	{ -1, 471, "rseq_slice_yield" },
};

/* A letter for each argument: p a path, t one that is only text, d the directory of the next path,
 * f a descriptor, o one that is copied to, a a socket address, m a struct msghdr, b a buffer to be
 * read, s a structure to be read. */
static const struct {
	const char *arguments, *calls;
} signatures[] = {
	{ "p",
	  "access acct chdir chmod chown chown32 chroot creat execve getxattr lchown lchown32 "
	  "lgetxattr listxattr llistxattr lremovexattr lsetxattr lstat lstat64 mkdir mknod "
	  "oldlstat oldstat open readlink removexattr rmdir setxattr stat stat64 statfs statfs64 "
	  "swapoff swapon truncate truncate64 umount umount2 unlink uselib utime utimes" },
	{ "dp",
	  "execveat faccessat faccessat2 fchmodat fchmodat2 fchownat file_getattr file_setattr "
	  "fspick fstatat64 futimesat getxattrat listxattrat mkdirat mknodat mount_setattr "
	  "name_to_handle_at newfstatat open_tree open_tree_attr openat openat2 readlinkat "
	  "removexattrat setxattrat statx unlinkat utimensat utimensat_time64" },
	{ "pp", "link pivot_root rename" },
	{ "dpdp", "linkat move_mount renameat renameat2" },
	{ "tp", "mount symlink" },
	{ "tdp", "symlinkat" },
	{ "fp", "inotify_add_watch" },
	{ "-p", "quotactl" },
	{ "f--dp", "fanotify_mark" },
	{ "fa", "bind connect" },
	{ "f---a", "sendto" },
	{ "fm", "sendmsg sendmmsg" },
	{ "f-o", "copy_file_range splice" },
	{ "fo", "tee" },
	{ "fb", "pwrite64 write" },
	{ "s", "nanosleep" },
	{ "--s", "clock_nanosleep clock_nanosleep_time64" },
	{ "f", "_llseek accept accept4 cachestat close dup dup2 dup3 epoll_ctl "
	       "epoll_pwait epoll_pwait2 epoll_wait fadvise64 fadvise64_64 fallocate fchdir fchmod "
	       "fchown fchown32 fcntl fcntl64 fdatasync fgetxattr finit_module flistxattr flock "
	       "fremovexattr fsetxattr fstat fstat64 fstatfs fstatfs64 fsync ftruncate ftruncate64 "
	       "getdents getdents64 getpeername getsockname getsockopt io_uring_enter ioctl listen "
	       "lseek pread64 preadv preadv2 pwritev pwritev2 read readahead readdir readv "
	       "recvfrom recvmmsg recvmmsg_time64 recvmsg sendfile sendfile64 setns setsockopt "
	       "shutdown sync_file_range syncfs vmsplice writev" },
};

static const struct {
	const char *name, *aliases;
} aliases[] = {
	{ "pread64", "pread" },
	{ "pwrite64", "pwrite" },
	{ "sendto", "send" },
	{ "recvfrom", "recv" },
	{ "getdents64", "getdirentries" },
	{ "newfstatat", "fstatat" },
	{ "fstatat64", "fstatat" },
	{ "stat64", "stat" },
	{ "lstat64", "lstat" },
	{ "fstat64", "fstat" },
	{ "statfs64", "statfs" },
	{ "fstatfs64", "fstatfs" },
	{ "truncate64", "truncate" },
	{ "ftruncate64", "ftruncate" },
	{ "fcntl64", "fcntl" },
	{ "sendfile64", "sendfile" },
	{ "_llseek", "lseek llseek" },
	{ "_newselect", "select" },
	{ "mmap2", "mmap" },
	{ "fadvise64", "fadvise posix_fadvise" },
	{ "prlimit64", "prlimit" },
	{ "pselect6", "pselect" },
	{ "umount2", "umount unmount" },
	{ "eventfd2", "eventfd" },
	{ "signalfd4", "signalfd" },
	{ "rt_sigaction", "sigaction" },
	{ "rt_sigprocmask", "sigprocmask" },
	{ "rt_sigsuspend", "sigsuspend" },
	{ "rt_sigtimedwait", "sigtimedwait" },
	{ "rt_sigqueueinfo", "sigqueue" },
	{ "wait4", "waitpid" },
	{ "chown32", "chown" },
	{ "fchown32", "fchown" },
	{ "lchown32", "lchown" },
	{ "clock_nanosleep_time64", "clock_nanosleep" },
	{ "futex_time64", "futex" },
};

/* The C library makes these by another call, whose arguments differ, so that is no alias. */
static const struct {
	const char *name, *instead;
} superseded[] = {
	{ "open", "openat" },	      { "stat", "newfstatat" }, { "lstat", "newfstatat" },
	{ "fstat", "newfstatat" },    { "fork", "clone" },	{ "nanosleep", "clock_nanosleep" },
	{ "select", "pselect6" },     { "pipe", "pipe2" },	{ "getdents", "getdents64" },
#ifdef __aarch64__ /* where only 32-bit programs have these */
	{ "access", "faccessat" },    { "chmod", "fchmodat" },	{ "chown", "fchownat" },
	{ "creat", "openat" },	      { "dup2", "dup3" },	{ "epoll_wait", "epoll_pwait" },
	{ "lchown", "fchownat" },     { "link", "linkat" },	{ "mkdir", "mkdirat" },
	{ "mknod", "mknodat" },	      { "pause", "ppoll" },	{ "poll", "ppoll" },
	{ "readlink", "readlinkat" }, { "rename", "renameat" }, { "rmdir", "unlinkat" },
	{ "symlink", "symlinkat" },   { "unlink", "unlinkat" }, { "utimes", "utimensat" },
	{ "vfork", "clone" },
#endif
};

/* By the first argument of socketcall(2). send and recv are sendto and recvfrom with zeroes. */
static const char *const socketcalls[DW_SOCKETCALLS] = {
	"socketcall",  "socket",     "bind",	"connect",  "listen",  "accept",   "getsockname",
	"getpeername", "socketpair", "sendto",	"recvfrom", "sendto",  "recvfrom", "shutdown",
	"setsockopt",  "getsockopt", "sendmsg", "recvmsg",  "accept4", "recvmmsg", "sendmmsg",
};

const struct probe_value call_values[] = {
	{ "callname", "string", FROM_ROUTINE, 0, "dw_call_name" },
	{ "callpath", "string", FROM_ROUTINE, 0, "dw_call_path" },
	{ "callpath2", "string", FROM_ROUTINE, 1, "dw_call_path" },
	{ "callhaspath", "int", FROM_ROUTINE, 0, "dw_call_has_path" },
	{ "callhaspath2", "int", FROM_ROUTINE, 1, "dw_call_has_path" },
	{ "callcompat", "int", FROM_ROUTINE, 0, "dw_call_is_compat" },
	{ "callarg0", "long", FROM_ROUTINE, 0, "dw_call_arg" },
	{ "callarg1", "long", FROM_ROUTINE, 1, "dw_call_arg" },
	{ "callarg2", "long", FROM_ROUTINE, 2, "dw_call_arg" },
	{ "callarg3", "long", FROM_ROUTINE, 3, "dw_call_arg" },
	{ "callarg4", "long", FROM_ROUTINE, 4, "dw_call_arg" },
	{ "callarg5", "long", FROM_ROUTINE, 5, "dw_call_arg" },
	{ 0 },
};

static int find(const struct dw_calls *t, const char *name)
{
	for (int id = 0; id < t->count; id++)
		if (t->call[id].name[0] == name[0] && streq(t->call[id].name, name))
			return id;
	return -1;
}

static uint16_t intern(struct dw_calls *t, const char *name)
{
	int id = find(t, name);

	if (id < 0 && t->count < DW_MAX_CALLS) {
		id = t->count++;
		snprintf(t->call[id].name, sizeof(t->call[id].name), "%s", name);
	}
	return id < 0 ? t->unknown : (uint16_t)id;
}

static void add_numbers(struct dw_calls *t, const struct number *n, size_t count)
{
	for (; count--; n++)
		for (int abi = 0; abi <= 1 && n->number < DW_CALL_NUMBERS; abi++)
			if (n->abi == abi || n->abi < 0)
				t->id[abi][n->number] = intern(t, n->name);
}

static void describe(struct dw_call *c, const char *arguments)
{
	static const char letters[] = "ptam";
	static const uint8_t flags[] = { 0, DW_CALL_TEXT, DW_CALL_SOCKADDR, DW_CALL_MSGHDR };
	unsigned paths = 0;

	for (uint8_t i = 1; *arguments && paths < ARRAY_SIZE(c->path); i++, arguments++) {
		const char *path = strchr(letters, *arguments);

		if (path) {
			c->path[paths++] = i;
			c->flags |= flags[path - letters];
		} else if (*arguments == 'd') {
			c->dirfd[paths] = i;
		} else if (*arguments == 'f') {
			c->fd = i;
		} else if (*arguments == 'o') {
			c->to_fd = i;
		} else if (*arguments != '-') {
			c->input = i;
			c->flags |= *arguments == 'b' ? DW_CALL_SIZED : 0;
		}
	}
}

static void add_signature(struct dw_calls *t, const char *arguments, const char *names)
{
	while (*names) {
		size_t length = strcspn(names, " ");
		char name[sizeof(t->call[0].name)];

		snprintf(name, sizeof(name), "%.*s", (int)length, names);
		names += length + (names[length] == ' ');

		int id = find(t, name);

		if (id >= 0)
			describe(&t->call[id], arguments);
	}
}

static const char *aliases_by_id[DW_MAX_CALLS];

static void build(struct dw_calls *t)
{
	t->unknown = intern(t, "unknown");
	add_numbers(t, from_headers, ARRAY_SIZE(from_headers));
	add_numbers(t, newer, ARRAY_SIZE(newer));
	for (unsigned number = FIRST_SHARED_NUMBER; number < DW_CALL_NUMBERS; number++) {
		char name[32];

		snprintf(name, sizeof(name), "syscall_%u", number);
		if (!t->id[0][number] && !t->id[1][number])
			add_numbers(t, &(struct number){ -1, number, name }, 1);
	}
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
		add_signature(t, signatures[i].arguments, signatures[i].calls);
	for (size_t i = 0; i < DW_SOCKETCALLS; i++)
		t->by_socketcall[i] = intern(t, socketcalls[i]);
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		int id = find(t, aliases[i].name);

		if (id >= 0)
			aliases_by_id[id] = aliases[i].aliases;
	}
	t->chdir = intern(t, "chdir");
	t->close = intern(t, "close");
	t->execve = intern(t, "execve");
	t->execveat = intern(t, "execveat");
	t->sigreturn = intern(t, "rt_sigreturn");
	t->socketcall = intern(t, "socketcall");
	t->call[t->execve].flags = t->call[t->execveat].flags = DW_CALL_EXEC;
}

const struct dw_calls *calls_table(void)
{
	static struct dw_calls table;

	if (!table.count)
		build(&table);
	return &table;
}

int calls_find(const char *name)
{
	return find(calls_table(), name);
}

const char *calls_aliases(unsigned id)
{
	return aliases_by_id[id];
}

const char *calls_made_instead(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(superseded); i++)
		if (streq(superseded[i].name, name))
			return superseded[i].instead;
	return NULL;
}

bool calls_is_unnamed(unsigned id)
{
	return id == calls_table()->unknown ||
	       starts_with(calls_table()->call[id].name, "syscall_");
}

void calls_configure(struct hooks *h, bool sees_exec_return)
{
	hooks_configure(h, "dw_calls", calls_table(), sizeof(struct dw_calls));
	if (sees_exec_return)
		hooks_use(h, "dw_on_exec_rename", 0);
}

#include "kernel/calls.h"

#include "base/util.h"
#include "kernel/call_rows.h"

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

static void describe(struct dw_call *c, const struct call_row *row)
{
	const char *arguments = row->arguments;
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
		} else if (*arguments == 'r') {
			c->output = i;
		} else if (*arguments != '-') {
			c->input = i;
			c->flags |= *arguments == 'b' ? DW_CALL_SIZED : 0;
		}
	}
	c->classes = row->classes | (paths ? CALL_TAKES_PATH : 0) | (c->fd ? CALL_TAKES_FD : 0) |
		     (c->dirfd[0] || c->dirfd[1] ? CALL_TAKES_DIRECTORY : 0);
	c->decoder = (uint8_t)row->decoder;
}

static void add_row(struct dw_calls *t, const struct call_row *row)
{
	for (const char *names = row->names; *names;) {
		size_t length = strcspn(names, " ");
		char name[sizeof(t->call[0].name)];

		snprintf(name, sizeof(name), "%.*s", (int)length, names);
		names += length + (names[length] == ' ');

		int id = find(t, name);

		if (id >= 0)
			describe(&t->call[id], row);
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
	for (size_t i = 0; i < DW_SOCKETCALLS; i++)
		t->by_socketcall[i] = intern(t, socketcalls[i]);
	for (size_t i = 0; i < call_row_count; i++)
		add_row(t, &call_rows[i]);
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		int id = find(t, aliases[i].name);

		if (id >= 0)
			aliases_by_id[id] = aliases[i].aliases;
	}
	t->execve = intern(t, "execve");
	t->execveat = intern(t, "execveat");
	t->sigreturn = intern(t, "rt_sigreturn");
	t->socketcall = intern(t, "socketcall");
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

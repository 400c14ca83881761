/* Looks at the place of a core as the crashed process would: from its root, as its user.
 *
 * Each check runs in a child process, which takes on that root and those ids and then ends. It
 * creates nothing. The process is usually gone by then, so its root is reached through any that
 * shares it.
 */
#include "provider/proc/crash.h"

#include "system/file.h"
#include "system/subprocess.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEARLY_FULL (64 << 10)
#define FILE_CAPABILITIES                                                                          \
	(CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_FOWNER))

static bool is_its_root(int fd, const struct proc_crash *f)
{
	struct statx s;

	return statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &s) == 0 &&
	       s.stx_mnt_id == f->root_mount && s.stx_ino == f->root_inode;
}

/* The crashed process's root, if the process in /proc/NAME has it or is above it; else -1. */
static int root_through(const char *name, const struct proc_crash *f)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	char path[NAME_MAX + 16];
	struct stat s;

	snprintf(path, sizeof(path), "/proc/%s/ns/mnt", name);
	if (stat(path, &s) < 0 || s.st_ino != f->mount_namespace)
		return -1;
	snprintf(path, sizeof(path), "/proc/%s/root", name);

	int root = open(path, O_PATH | O_CLOEXEC);

	if (root < 0 || is_its_root(root, f))
		return root;

	int below = (int)syscall(SYS_openat2, root, crash_root(f), &how, sizeof(how));

	close(root);
	if (below < 0 || is_its_root(below, f))
		return below;
	close(below);
	return -1;
}

/* The kernel starts a pipe's program, and dumps as root, in the root of the machine's first
 * process. */
static int machine_root(void)
{
	return kernel_pid_namespace() ? -1 : open("/proc/1/root", O_PATH | O_CLOEXEC);
}

static int find_root(const struct proc_crash *f)
{
	char pid[16];

	if (f->dumpable == DUMP_AS_ROOT)
		return machine_root();
	snprintf(pid, sizeof(pid), "%d", f->target.pid);

	int root = root_through("self", f);

	if (root < 0)
		root = root_through(pid, f);

	DIR *all = root < 0 ? opendir("/proc") : NULL;

	for (struct dirent *e; all && root < 0 && (e = readdir(all));)
		if (isdigit((unsigned char)e->d_name[0]))
			root = root_through(e->d_name, f);
	if (all)
		closedir(all);
	return root;
}

/* Takes over the descriptor. Where the root is ours already, this needs no privilege. */
static bool enter_root(int fd)
{
	CLEANUP(close_fd) int root = fd;
	struct statx ours, its;

	if (root < 0 || fchdir(root) < 0 ||
	    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) < 0 ||
	    statx(AT_FDCWD, ".", 0, STATX_INO | STATX_MNT_ID, &its) < 0)
		return false;
	return (ours.stx_mnt_id == its.stx_mnt_id && ours.stx_ino == its.stx_ino) ||
	       chroot(".") == 0;
}

static uid_t writer_of(const struct proc_crash *f)
{
	return f->dumpable == DUMP_AS_ROOT ? 0 : f->fsuid;
}

/* A refusal proves something only if the helper could take on all of the process's rights. */
static bool become(const struct proc_crash *f, bool *has_all_rights)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];
	uint32_t wanted = f->capabilities & FILE_CAPABILITIES;
	bool has_groups = syscall(SYS_setgroups, MIN(f->group_count, CRASH_GROUPS), f->groups) == 0;

	setfsgid(f->fsgid);
	setfsuid(writer_of(f));
	if ((uid_t)setfsuid(-1) != writer_of(f) || (gid_t)setfsgid(-1) != f->fsgid ||
	    syscall(SYS_capget, &header, sets) < 0)
		return false;
	/* In a user namespace, capabilities apply only to some files, so none is taken. */
	sets[0].effective = f->in_user_namespace ? 0 : wanted & sets[0].permitted;
	sets[1].effective = 0;
	*has_all_rights =
		has_groups && f->group_count <= CRASH_GROUPS && sets[0].effective == wanted;
	return syscall(SYS_capset, &header, sets) == 0;
}

static bool enter(const struct crash *c, bool *has_all_rights)
{
	return enter_root(find_root(&c->info)) &&
	       (c->path[0] == '/' || chdir(crash_cwd(&c->info)) == 0) &&
	       become(&c->info, has_all_rights);
}

static uint64_t changed_at(const struct stat *s)
{
	return (uint64_t)s->st_mtim.tv_sec * NS_PER_SEC + (uint64_t)s->st_mtim.tv_nsec;
}

/* The kernel removes an old core first, unless it dumps as root. What is there now may well be the
 * new one. */
static bool is_in_the_way(const struct crash *c, const char *directory)
{
	const struct proc_crash *f = &c->info;
	struct stat old, around;

	if (lstat(c->path, &old) < 0 || stat(directory, &around) < 0)
		return false;
	if (S_ISDIR(old.st_mode))
		return true;
	if (f->dumpable == DUMP_AS_ROOT)
		return changed_at(&old) + CLOCK_DOUBT_NS < c->wall_ns;
	return around.st_mode & S_ISVTX && old.st_uid != f->fsuid && around.st_uid != f->fsuid &&
	       !(f->capabilities & CAPABILITY(CAP_FOWNER));
}

static void look_at_directory(void *data)
{
	struct crash *c = data;
	char directory[DW_STR_MAX + 2];
	bool has_all_rights;
	struct statvfs mount;

	if (!enter(c, &has_all_rights))
		return;
	if (access(c->path, F_OK) < 0 && access(c->other_path, F_OK) == 0)
		memcpy(c->path, c->other_path, sizeof(c->path));

	const char *slash = strrchr(c->path, '/');

	snprintf(directory, sizeof(directory), "%.*s.", slash ? (int)(slash + 1 - c->path) : 0,
		 c->path);
	if (statvfs(directory, &mount) == 0 && mount.f_flag & ST_RDONLY)
		c->verdict = "read-only";
	else if (syscall(SYS_faccessat2, AT_FDCWD, directory, W_OK | X_OK, AT_EACCESS) == 0)
		c->verdict = is_in_the_way(c, directory) ? "in-the-way" : "file";
	else if (errno == ENOENT || errno == ENOTDIR)
		c->verdict = "no-directory";
	else if (errno == EPERM || (errno == EACCES && has_all_rights))
		c->verdict = "unwritable";
}

const char *crash_check_directory(struct crash *c)
{
	c->verdict = "unchecked";
	subprocess_run(look_at_directory, c, sizeof(*c));
	return c->verdict;
}

/* Where a core's last segment should end, by as much of its headers as was written. */
static uint64_t promised_length(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} head;
	union {
		Elf32_Phdr narrow;
		Elf64_Phdr wide;
	} last;

	if (pread(fd, &head, sizeof(head), 0) != sizeof(head))
		return sizeof(head);

	bool is_wide = head.wide.e_ident[EI_CLASS] == ELFCLASS64;
	uint64_t count = is_wide ? head.wide.e_phnum : head.narrow.e_phnum;
	uint64_t size = is_wide ? sizeof(last.wide) : sizeof(last.narrow);
	uint64_t end = (is_wide ? head.wide.e_phoff : head.narrow.e_phoff) + count * size;

	if (memcmp(head.wide.e_ident, ELFMAG, SELFMAG) != 0 || !count)
		return 0;
	if (pread(fd, &last, size, (off_t)(end - size)) != (ssize_t)size)
		return end;
	return is_wide ? last.wide.p_offset + last.wide.p_filesz
		       : (uint64_t)last.narrow.p_offset + last.narrow.p_filesz;
}

static void look_at_length(void *data)
{
	struct crash *c = data;
	bool has_all_rights;
	struct statvfs mount;
	struct stat s;

	if (!enter(c, &has_all_rights) || lstat(c->path, &s) < 0 || !S_ISREG(s.st_mode))
		return;

	CLEANUP(close_fd)
	int fd = open(c->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	uint64_t promised = fd < 0 ? 0 : promised_length(fd);

	/* A file that has changed since is the core of a later crash. */
	if (fd < 0 || fstat(fd, &s) < 0 || changed_at(&s) > c->wall_ns ||
	    (uint64_t)s.st_size >= promised)
		return;
	c->size = (uint64_t)s.st_size;
	if (c->size >= c->info.file_limit)
		c->verdict = "cut-file-limit";
	else if (fstatvfs(fd, &mount) == 0 && mount.f_blocks &&
		 mount.f_bavail * mount.f_frsize < NEARLY_FULL)
		c->verdict = "cut-full";
	else
		c->verdict = c->info.core_limit != UINT64_MAX ? "cut-limit" : "cut";
}

const char *crash_check_length(struct crash *c)
{
	c->verdict = NULL;
	subprocess_run(look_at_length, c, sizeof(*c));
	return c->verdict;
}

/* The program or socket that kernel.core_pattern hands cores to. */
struct receiver {
	char path[DW_STR_MAX];
	bool is_socket, is_missing;
};

static void look_at_receiver(void *data)
{
	struct receiver *r = data;
	struct stat s;

	if (!enter_root(machine_root()))
		return;
	if (stat(r->path, &s) < 0)
		r->is_missing = errno == ENOENT || errno == ENOTDIR;
	else if (r->is_socket)
		r->is_missing = !S_ISSOCK(s.st_mode);
	else
		r->is_missing = !S_ISREG(s.st_mode) || !(s.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

bool crash_finds_receiver(const struct crash *c, bool is_socket)
{
	struct receiver r = { .is_socket = is_socket };

	memcpy(r.path, c->path, sizeof(r.path));
	subprocess_run(look_at_receiver, &r, sizeof(r));
	return !r.is_missing;
}

static void look_at_storage(void *is_none)
{
	*(bool *)is_none = enter_root(machine_root()) && coredump_conf_stores_none();
}

bool crash_systemd_stores_none(void)
{
	bool is_none = false;

	subprocess_run(look_at_storage, &is_none, sizeof(is_none));
	return is_none;
}

#include "system/output_file.h"

#include "system/file.h"
#include "system/users.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define MAX_LINKS 16
#define PLANTED_FILE ENOTUNIQ /* an errno that no open() gives */

static int open_from(int start, const char *path, int flags, int links);

static bool is_strangers(const struct stat *st)
{
	return st->st_uid && st->st_uid != invoking_user();
}

/* In a directory such as /tmp, anyone can make a file ahead of us and read what we write to it. */
static bool is_planted(int directory, const struct stat *st)
{
	struct stat around;

	return (S_ISREG(st->st_mode) || S_ISFIFO(st->st_mode)) && is_strangers(st) &&
	       fstat(directory, &around) == 0 && around.st_mode & S_IWOTH;
}

/* The link is held open while it is judged and read, so it cannot be swapped in between. */
static int follow(int directory, const char *name, int link, int flags, int links)
{
	char target[PATH_MAX] = "";
	struct statfs fs;
	struct stat st;

	if (fstat(link, &st) < 0 || fstatfs(link, &fs) < 0 ||
	    readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return -1;
	if (is_strangers(&st) || links == MAX_LINKS) {
		errno = ELOOP;
		return -1;
	}
	if (fs.f_type == PROC_SUPER_MAGIC) /* /proc/self/fd/1 need not read as a path */
		return openat(directory, name, flags);
	return open_from(directory, target, flags, links + 1);
}

static void give_to_invoking_user(int fd)
{
	if (invoking_user() != geteuid() &&
	    fchownat(fd, "", invoking_user(), (gid_t)-1, AT_EMPTY_PATH) < 0)
		errno = 0; /* not every file system has owners */
}

static int open_step(int directory, const char *name, int flags, int links)
{
	CLEANUP(close_fd) int found = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st = { 0 };

	if (found >= 0 && flags & O_EXCL) {
		errno = EEXIST;
		return -1;
	}
	if (found >= 0 && fstat(found, &st) == 0 && S_ISLNK(st.st_mode))
		return follow(directory, name, found, flags, links);
	if (!(flags & O_PATH) && is_planted(directory, &st)) {
		errno = PLANTED_FILE;
		return -1;
	}
	if (found >= 0 || flags & O_PATH)
		return openat(directory, name, flags | O_NOFOLLOW);

	int fd = openat(directory, name, flags | O_CREAT | O_EXCL, 0600);

	if (fd >= 0)
		give_to_invoking_user(fd);
	return fd;
}

static int open_from(int start, const char *path, int flags, int links)
{
	int at = openat(start, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

	for (path += strspn(path, "/"); at >= 0 && (*path || !(flags & O_PATH));) {
		CLEANUP(close_fd) int directory = at;
		size_t length = strcspn(path, "/");
		char *name = strndupa(length ? path : ".", MAX(length, 1));

		if (!path[length])
			return open_step(directory, name, flags, links);
		at = open_step(directory, name, O_PATH | O_CLOEXEC, links);
		path += length + strspn(path + length, "/");
	}
	return at;
}

int output_file_open(int at, const char *path, int flags)
{
	errno = ENAMETOOLONG;
	return strlen(path) < PATH_MAX ? open_from(at, path, flags | O_WRONLY | O_CLOEXEC, 0) : -1;
}

int output_directory_open(int at, const char *path)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;

	errno = *path ? ENAMETOOLONG : ENOENT;
	if (!*path || strlen(path) >= PATH_MAX)
		return -1;

	char *head = strdupa(path), *tail = strdupa(path);
	const char *name = basename(tail);
	CLEANUP(close_fd) int parent = open_from(at, dirname(head), flags, 0);
	bool is_new = parent >= 0 && mkdirat(parent, name, 0700) == 0;

	if (parent < 0 || (!is_new && errno != EEXIST))
		return -1;

	int fd = is_new ? openat(parent, name, flags | O_NOFOLLOW)
			: open_step(parent, name, flags, 0);

	if (is_new && fd >= 0)
		give_to_invoking_user(fd);
	return fd;
}

int output_file_fail(struct diag *d, const char *option, const char *path, int error)
{
	if (error == ELOOP)
		return diag_fail(d,
				 "%s leads through a symbolic link of another user's; name the "
				 "file itself",
				 path);
	if (error == PLANTED_FILE)
		return diag_fail(d,
				 "%s is another user's file in a directory that all can write; "
				 "remove it, or choose another path for %s",
				 path, option);
	return diag_fail(d, "cannot write to %s: %s; choose another path for %s", path,
			 strerror(error), option);
}

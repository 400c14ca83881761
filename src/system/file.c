#include "system/file.h"

#include "system/users.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define CHUNK 16384

int file_read_fd(int fd, size_t most, struct buf *out)
{
	for (size_t total = 0; total <= most;) {
		ssize_t count = read(fd, buf_reserve(out, CHUNK), MIN(CHUNK - 1, most - total) + 1);

		if (count <= 0)
			return (int)count;
		out->length += (size_t)count;
		total += (size_t)count;
	}
	return 0;
}

int file_read(const char *path, size_t most, struct buf *out)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : file_read_fd(fd, most, out);
}

void close_fd(const int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	errno = error;
}

#define MAX_LINKS 16

static int open_from(int start, const char *path, int flags, int links);

/* The link is held open while it is judged and read, so it cannot be swapped in between. */
static int follow(int directory, const char *name, int link, int flags, int links)
{
	char target[PATH_MAX] = "";
	struct statfs fs;
	struct stat st;

	if (fstat(link, &st) < 0 || fstatfs(link, &fs) < 0 ||
	    readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return -1;
	if ((st.st_uid && st.st_uid != invoking_user()) || links == MAX_LINKS) {
		errno = ELOOP;
		return -1;
	}
	if (fs.f_type == PROC_SUPER_MAGIC) /* /proc/self/fd/1 need not read as a path */
		return openat(directory, name, flags);
	return open_from(directory, target, flags, links + 1);
}

static int open_step(int directory, const char *name, int flags, int links)
{
	CLEANUP(close_fd) int found = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (found >= 0 && fstat(found, &st) == 0 && S_ISLNK(st.st_mode))
		return follow(directory, name, found, flags, links);
	if (found >= 0 || flags & O_PATH)
		return openat(directory, name, flags | O_NOFOLLOW);

	int fd = openat(directory, name, flags | O_CREAT | O_EXCL, 0666);

	if (fd >= 0 && invoking_user() != geteuid() && fchown(fd, invoking_user(), (gid_t)-1) < 0)
		errno = 0; /* not every file system has owners */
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

int file_open_output(const char *path, int flags)
{
	errno = ENAMETOOLONG;
	return strlen(path) < PATH_MAX ? open_from(AT_FDCWD, path, flags | O_WRONLY | O_CLOEXEC, 0)
				       : -1;
}

static rlim_t first_limit;

void file_raise_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max &&
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) == 0)
		first_limit = files.rlim_cur;
}

unsigned long file_first_limit(void)
{
	return first_limit;
}

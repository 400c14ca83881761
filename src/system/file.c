#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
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

int file_find_inside(int root, const char *path)
{
	struct open_how how = { O_PATH, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int file_find_under(const char *root, const char *path)
{
	if (!*path)
		return open(root, O_PATH);

	CLEANUP(close_fd) int top = open(root, O_PATH);

	return file_find_inside(top, path);
}

int file_open_found(int place)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	return open(path, O_RDONLY | O_NONBLOCK);
}

void close_fd(const int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	errno = error;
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

#include "system/network/netns.h"

#include "system/file.h"
#include "system/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>

#define TIMEOUT_MS 1000

struct visit {
	void (*work)(void *data);
	uint32_t netns;
	int error;
	max_align_t data[];
};

static bool is_netns(int directory, const char *path, uint32_t netns)
{
	struct stat s;

	if (fstatat(directory, path, &s, AT_NO_AUTOMOUNT) < 0)
		return false;
	return s.st_ino == netns && S_ISREG(s.st_mode);
}

/* Opens FOLDER/NAME/SUFFIX for the first name that leads to the namespace, or returns -1. */
static int open_among(const char *folder, const char *suffix, uint32_t netns, int *error)
{
	DIR *d = opendir(folder);
	int fd = -1;

	for (struct dirent *e; d && fd < 0 && (e = readdir(d));) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s%s", e->d_name, suffix);
		errno = 0;
		if (is_netns(dirfd(d), path, netns))
			fd = openat(dirfd(d), path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (errno == EACCES || errno == EPERM)
			*error = errno;
	}
	if (d)
		closedir(d);
	return fd;
}

static int enter(uint32_t netns)
{
	int error = ENOENT;

	if (is_netns(AT_FDCWD, "/proc/thread-self/ns/net", netns))
		return 0;

	CLEANUP(close_fd) int fd = open_among("/run/netns", "", netns, &error);

	if (fd < 0)
		fd = open_among("/proc", "/ns/net", netns, &error);
	if (fd < 0)
		return error;
	if (setns(fd, CLONE_NEWNET) < 0)
		return errno;
	return is_netns(AT_FDCWD, "/proc/thread-self/ns/net", netns) ? 0 : ENOENT;
}

/* The thread ends after this, and so lets go of the namespace. */
static void visit(void *data)
{
	struct visit *v = data;

	v->error = enter(v->netns);
	if (!v->error)
		v->work(v->data);
}

int netns_run(uint32_t netns, void (*work)(void *data), void *data, size_t size)
{
	struct visit *v = xcalloc(1, sizeof(*v) + size);

	*v = (struct visit){ work, netns };
	memcpy(v->data, data, size);

	int error =
		thread_run_timed(visit, v, sizeof(*v) + size, TIMEOUT_MS) ? v->error : ETIMEDOUT;

	memcpy(data, v->data, size);
	free(v);
	return error;
}

long netns_setting(const char *path)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "/proc/sys/net/%s", path);
	return file_read(whole, 64, &text) < 0 ? -1 : strtol(buf_text(&text), NULL, 10);
}

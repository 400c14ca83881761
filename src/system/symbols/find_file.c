#include "system/symbols/find_file.h"

#include "system/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int file_find_under(const char *root, const char *path)
{
	if (!*path)
		return open(root, O_PATH);

	struct open_how how = { O_PATH, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	CLEANUP(close_fd) int top = open(root, O_PATH);

	return (int)syscall(SYS_openat2, top, path, &how, sizeof(how));
}

int file_open_found(int place)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	return open(path, O_RDONLY | O_NONBLOCK);
}

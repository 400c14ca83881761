#include "hook/iterator.h"

#include "system/file.h"

#include <bpf/bpf.h>
#include <errno.h>

int iterator_run(struct hooks *h, const char *program, struct buf *out)
{
	CLEANUP(close_fd)
	int link = bpf_link_create(hooks_program_fd(h, program), 0, BPF_TRACE_ITER, NULL);
	CLEANUP(close_fd) int fd = link < 0 ? -1 : bpf_iter_create(link);

	if (fd < 0)
		return -1;
	/* The kernel pauses after a million objects that wrote nothing. */
	while (file_read_fd(fd, SIZE_MAX - 1, out) < 0)
		if (errno != EAGAIN)
			return -1;
	return 0;
}

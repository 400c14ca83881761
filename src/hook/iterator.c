#include "hook/iterator.h"

#include "system/file.h"

#include <bpf/bpf.h>
#include <errno.h>

static int run(struct hooks *h, const char *program, const struct bpf_link_create_opts *opts,
	       struct buf *out)
{
	CLEANUP(close_fd)
	int link = bpf_link_create(hooks_program_fd(h, program), 0, BPF_TRACE_ITER, opts);
	CLEANUP(close_fd) int fd = link < 0 ? -1 : bpf_iter_create(link);

	if (fd < 0)
		return -1;
	/* The kernel pauses after a million objects that wrote nothing. */
	while (file_read_fd(fd, SIZE_MAX - 1, out) < 0)
		if (errno != EAGAIN)
			return -1;
	return 0;
}

int iterator_run(struct hooks *h, const char *program, struct buf *out)
{
	return run(h, program, NULL, out);
}

int iterator_run_on_map(struct hooks *h, const char *program, const char *map, struct buf *out)
{
	union bpf_iter_link_info info;

	memset(&info, 0, sizeof(info));
	info.map.map_fd = (uint32_t)hooks_map_fd(h, map);

	LIBBPF_OPTS(bpf_link_create_opts, opts, .iter_info = &info, .iter_info_len = sizeof(info));

	return run(h, program, &opts, out);
}

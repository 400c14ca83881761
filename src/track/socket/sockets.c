#include "track/socket/sockets.h"

#include "hook/interrupt.h"
#include "system/file.h"

#include <bpf/bpf.h>
#include <errno.h>

#define SPARE_OWNERS 16384
#define MOST_OWNERS 131072

const struct probe_value flow_values[] = {
	{ "laddr", "string", FROM_ROUTINE, FLOW_LOCAL, "flow_address" },
	{ "raddr", "string", FROM_ROUTINE, FLOW_REMOTE, "flow_address" },
	{ "lport", "int", FROM_ROUTINE, FLOW_LOCAL, "flow_number" },
	{ "rport", "int", FROM_ROUTINE, FLOW_REMOTE, "flow_number" },
	{ "ipversion", "int", FROM_ROUTINE, FLOW_VERSION, "flow_number" },
	{ "ipproto", "int", FROM_ROUTINE, FLOW_PROTOCOL, "flow_number" },
	{ "netns", "unsigned", FROM_ROUTINE, FLOW_NETNS, "flow_number" },
	{ 0 },
};

/* Only open files are counted for the whole machine; sockets are by network namespace. */
uint32_t sockets_room(struct hooks *h)
{
	CLEANUP(buf_free) struct buf counts = { 0 };
	unsigned long files = MOST_OWNERS;

	if (file_read("/proc/sys/fs/file-nr", 256, &counts) == 0)
		files = strtoul(buf_text(&counts), NULL, 10);
	return (uint32_t)MIN(SPARE_OWNERS + 2 * files, MOST_OWNERS) >> hooks_config(h)->thrift;
}

int sockets_choose(struct hooks *h, unsigned sites, uint32_t room, struct diag *d)
{
	hooks_size_map(h, "owners", room);
	hooks_use(h, "on_file", 0);
	hooks_use(h, "on_state", sites);
	return interrupt_configure(h, d);
}

int sockets_iterate(struct hooks *h, const char *program, struct buf *out)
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

int sockets_find_owners(struct hooks *h, struct diag *d)
{
	CLEANUP(buf_free) struct buf nothing = { 0 };

	if (sockets_iterate(h, "on_file", &nothing) < 0)
		return diag_unsupported(d,
					"the kernel will not list the open sockets: %s; see "
					"whether it is locked down",
					strerror(errno));
	return 0;
}

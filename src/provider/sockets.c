#include "provider/sockets.h"

#include "provider/interrupt.h"
#include "system/file.h"

#include <bpf/bpf.h>
#include <errno.h>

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

int sockets_choose(struct hooks *h, unsigned sites, struct diag *d)
{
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

/* port.bpf.h - lists the UDP sockets and the Unix listeners, which the tracker does not follow. */
#pragma once

#include "kernel/types/connect.h"
#include "track/socket/lineage.bpf.h"
#include "track/socket/port.h"

#define SUN_PATH 108

/* Copies what follows the family in a struct sockaddr_un of this size. */
DW_INLINE void unix_name_read(char name[UNIX_NAME], __u64 address, __u64 size, const bool is_user)
{
	size -= sizeof(short);
	dw_opaque(size);
	if (size > SUN_PATH)
		return;
	if (is_user)
		bpf_probe_read_user(name, size, (void *)(address + sizeof(short)));
	else
		bpf_probe_read_kernel(name, size, (void *)(address + sizeof(short)));
	if (size && !name[0])
		name[0] = '@';
}

DW_INLINE void unix_name_of(char name[UNIX_NAME], __u64 sock)
{
	if (!bpf_core_type_exists(struct unix_sock))
		return;

	__u64 address = (__u64)NET_READ(unix_sock, sock, addr);

	unix_name_read(name, address + bpf_core_field_offset(struct unix_address, name),
		       NET_READ(unix_address, address, len), false);
}

DW_ROUTINE long port_describe(struct port *p, __u64 sock, __u64 owner)
{
	if (!p)
		return 0;
	__builtin_memset(p, 0, sizeof(*p));
	flow_of(&p->flow, sock);
	dw_who(&p->owner, owner);
	p->flow.netns = NET_READ(sock_common, sock, skc_net.net, ns.inum);
	p->sock = sock;
	p->inode = sock_inode(sock);
	p->is_wanted = dw_party_is_wanted(owner);
	p->is_dual_stack = p->flow.version == 6 && !NET_READ_BITS(sock_common, sock, skc_ipv6only);
	if (p->flow.protocol == PROTOCOL_UDP) {
		p->limit = NET_READ(sock, sock, sk_rcvbuf);
		return 0;
	}
	p->limit = NET_READ(sock, sock, sk_max_ack_backlog);
	p->somaxconn = NET_READ(sock_common, sock, skc_net.net, core.sysctl_somaxconn);
	if (p->flow.version) {
		p->queued = NET_READ(sock, sock, sk_ack_backlog);
		p->drops = NET_READ(sock, sock, sk_drops.counter);
	} else if (bpf_core_type_exists(struct unix_sock)) {
		p->queued = NET_READ(sock, sock, sk_receive_queue.qlen);
		p->file = (__u64)NET_READ(unix_sock___bound, sock, path.dentry);
		unix_name_of(p->name, sock);
	}
	return 0;
}

DW_INLINE bool sock_is_port(__u64 sock)
{
	int family = NET_READ(sock_common, sock, skc_family);

	if (family == DW_AF_UNIX)
		return sock_state(sock) == STATE_LISTEN;
	return (family == DW_AF_INET || family == DW_AF_INET6) &&
	       sock_protocol(sock) == PROTOCOL_UDP && NET_READ(sock_common, sock, skc_num);
}

DW_HOOK("iter/task_file") int on_port(struct bpf_iter__task_file *ctx)
{
	__u64 sock = socket_of_file(dw_pointer(ctx->file));
	struct port *p = sock && sock_is_port(sock) ? (struct port *)dw_scratch() : NULL;

	if (!p)
		return 0;
	port_describe(p, sock, dw_address(ctx->task));
	bpf_seq_write(ctx->meta->seq, p, sizeof(*p));
	dw_release((struct dw_str *)p);
	return 0;
}

/* flow.bpf.h - reading a socket's addresses, and handing a flow's parts to the clauses. */
#pragma once

#include "bpf/provider.h"
#include "track/socket/flow.h"

#define PROTOCOL_TCP 6
#define PROTOCOL_UDP 17
#define PROTOCOL_UDPLITE 136
#define PROTOCOL_MPTCP 262

enum tcp_state {
	STATE_ESTABLISHED = 1,
	STATE_SYN_SENT,
	STATE_SYN_RECV,
	STATE_FIN_WAIT1,
	STATE_FIN_WAIT2,
	STATE_TIME_WAIT,
	STATE_CLOSE,
	STATE_CLOSE_WAIT,
	STATE_LAST_ACK,
	STATE_LISTEN,
	STATE_CLOSING,
	STATE_REQUEST,
};

/* A member of a kernel structure that lies at an address. The address is worked out first, as CO-RE
 * would take any member in that expression for one of the kernel's. */
#define NET_READ(type, address, ...)                                                               \
	({                                                                                         \
		const struct type *net_read_from = (void *)(address);                              \
		BPF_CORE_READ(net_read_from, __VA_ARGS__);                                         \
	})
#define NET_READ_BITS(type, address, member)                                                       \
	BPF_CORE_READ_BITFIELD_PROBED((struct type *)(address), member)

DW_INLINE __u32 sock_state(__u64 sock)
{
	return NET_READ(sock_common, sock, skc_state);
}

/* Requests and sockets in TIME_WAIT have only a struct sock_common. */
/* NULL before accept and after close, and for the kernel's own sockets. */
DW_INLINE struct file *sock_file(__u64 sock)
{
	return NET_READ(sock, sock, sk_socket, file);
}

DW_INLINE __u64 sock_inode(__u64 sock)
{
	struct file *file = sock_file(sock);

	return BPF_CORE_READ(file, f_inode, i_ino);
}

DW_INLINE bool state_is_full(__u32 state)
{
	return state != STATE_TIME_WAIT && state != STATE_REQUEST;
}

DW_INLINE __u32 sock_protocol(__u64 sock)
{
	return BPF_CORE_READ((struct sock *)sock, sk_protocol);
}

/* The socket behind a file, or 0. */
DW_INLINE __u64 socket_of_file(struct file *file)
{
	if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) != SOCKFS_MAGIC)
		return 0;
	return (__u64)NET_READ(socket, BPF_CORE_READ(file, private_data), sk);
}

/* The same for IPv4 and IPv6 alone. Multipath TCP works through its first subflow. */
DW_ROUTINE long file_sock(__u64 file)
{
	__u64 sock = socket_of_file((struct file *)file);
	int family = sock ? NET_READ(sock_common, sock, skc_family) : 0;

	if (family != DW_AF_INET && family != DW_AF_INET6)
		return 0;
	if (bpf_core_type_exists(struct mptcp_sock) && sock_protocol(sock) == PROTOCOL_MPTCP)
		return (long)NET_READ(mptcp_sock, sock, first);
	return (long)sock;
}

DW_INLINE bool is_mapped(const __u32 *address)
{
	return !address[0] && !address[1] && address[2] == bpf_htonl(0xffff);
}

DW_INLINE bool flow_is_wildcard(const struct flow *f)
{
	return !(f->local[0] | f->local[1] | f->local[2] | f->local[3]);
}

/* For a full socket or a request. The version is 0 if it is of another family. */
DW_ROUTINE long flow_of(struct flow *f, __u64 sock)
{
	struct sock_common *c = (struct sock_common *)sock;
	int family = BPF_CORE_READ(c, skc_family);

	if (!f)
		return 0;
	__builtin_memset(f, 0, sizeof(*f));
	if (family != DW_AF_INET && family != DW_AF_INET6)
		return 0;
	f->netns = NET_READ(sock_common, sock, skc_net.net, ns.inum);
	f->rport = bpf_ntohs(BPF_CORE_READ(c, skc_dport));
	if (state_is_full(sock_state(sock))) {
		/* Unlike skc_num, this outlasts the socket's hold on the port. */
		f->lport = bpf_ntohs(NET_READ(inet_sock, sock, inet_sport));
		f->protocol = sock_protocol(sock);
	} else {
		f->lport = BPF_CORE_READ(c, skc_num);
		f->protocol = PROTOCOL_TCP;
	}
	if (family == DW_AF_INET6 && bpf_core_field_exists(c->skc_v6_daddr)) {
		bpf_core_read(f->local, sizeof(f->local), &c->skc_v6_rcv_saddr);
		bpf_core_read(f->remote, sizeof(f->remote), &c->skc_v6_daddr);
		f->version = 6;
		if (!is_mapped(f->local) && !is_mapped(f->remote))
			return 0;
		__builtin_memset(f, 0, offsetof(struct flow, netns));
	}
	f->local[0] = BPF_CORE_READ(c, skc_rcv_saddr);
	f->remote[0] = BPF_CORE_READ(c, skc_daddr);
	f->version = 4;
	return 0;
}

DW_INLINE bool flow_part_is_local(struct dw_fire *fire, __u64 part)
{
	if (part == FLOW_SOURCE || part == FLOW_DESTINATION)
		return (part == FLOW_DESTINATION) == !!flow_payload(fire)->is_inbound;
	return part == FLOW_LOCAL;
}

DW_ROUTINE long flow_number(struct dw_fire *fire, __u64 part)
{
	struct flow f = {};

	if (!fire)
		return 0;
	bpf_probe_read_kernel(&f, sizeof(f), flow_payload(fire)->flow);
	switch (part) {
	case FLOW_VERSION:
		return f.version;
	case FLOW_PROTOCOL:
		return f.protocol;
	case FLOW_NETNS:
		return f.netns;
	default:
		return flow_part_is_local(fire, part) ? f.lport : f.rport;
	}
}

DW_ROUTINE long flow_address(struct dw_fire *fire, struct dw_str *out, __u64 part)
{
	if (!fire)
		return -1;

	const struct flow *f = flow_payload(fire)->flow;
	__u32 version = 0;

	bpf_probe_read_kernel(&version, sizeof(version), &f->version);
	if (!version)
		return dw_add(out, 0, "");
	return dw_inet_ntop(out, (__u64)(flow_part_is_local(fire, part) ? f->local : f->remote),
			    version == 6 ? DW_AF_INET6 : DW_AF_INET);
}

#define FLOW_ROUTINES                                                                              \
	DW_KEEP(flow_address)                                                                      \
	DW_KEEP(flow_number)

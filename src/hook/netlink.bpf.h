/* netlink.bpf.h - a send to netlink succeeds even if its request fails. The reply tells. */
#pragma once

#include "bpf/provider.h"

#define AF_NETLINK 16
#define NLMSG_ERROR 2

/* The errno in the reply that the kernel has just queued on a netlink socket; else 0. */
DW_ROUTINE long netlink_error(long fd)
{
	struct file *file = dw_own_file(fd);
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);
	struct {
		__u32 length;
		__u16 type, flags;
		__u32 sequence, port;
		int error;
	} reply = {};

	if (BPF_CORE_READ(sk, __sk_common.skc_family) != AF_NETLINK ||
	    BPF_CORE_READ(file, f_inode, i_sb, s_magic) != SOCKFS_MAGIC ||
	    !BPF_CORE_READ(sk, sk_receive_queue.qlen))
		return 0;
	bpf_probe_read_kernel(&reply, sizeof(reply),
			      BPF_CORE_READ(sk, sk_receive_queue.prev, data));
	return reply.type == NLMSG_ERROR ? -reply.error : 0;
}

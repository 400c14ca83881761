/* peer.bpf.h - the socket or pipe of a failed call, and who is at its other end. */
#pragma once

#include "hook/snapshot/parts.bpf.h"
#include "kernel/pid_tree.bpf.h"

#define KNOWN_PIPES 512
#define MOST_SCRIPT_LEVELS 8

/* A pipe keeps no record of its readers, so these are noted as they start. */
struct pipe_reader {
	__u64 inode;
	__s32 pid;
	char name[DW_NAME_MAX];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_PIPES);
	__type(key, __u32);
	__uint(value_size, sizeof(struct pipe_reader));
} pipe_readers SEC(".maps");

DW_INLINE struct pipe_reader *reader_slot(__u64 inode)
{
	__u32 slot = inode % KNOWN_PIPES;

	return bpf_map_lookup_elem(&pipe_readers, &slot);
}

/* The commands of a script inherit its input, but it is the script that closes that last. */
DW_HOOK("tp_btf/sched_process_exec") int dw_on_pipe_reader(__u64 *ctx)
{
	struct inode *input = BPF_CORE_READ(dw_own_file(0), f_inode);
	__u64 inode = BPF_CORE_READ(input, i_ino);
	struct pipe_reader *reader = reader_slot(inode);
	struct task_struct *task = failing_task();

	if (!reader || BPF_CORE_READ(input, i_sb, s_magic) != PIPEFS_MAGIC)
		return 0;
#pragma nounroll
	for (int i = 0; i < MOST_SCRIPT_LEVELS; i++) {
		struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);

		if (BPF_CORE_READ(dw_file_of(parent, 0), f_inode) != input)
			break;
		task = parent;
	}
	reader->inode = inode;
	reader->pid = (__s32)dw_pid_number((__u64)BPF_CORE_READ(task, thread_pid));
	BPF_CORE_READ_STR_INTO(&reader->name, task, comm);
	return 0;
}

DW_INLINE void add_pipe(struct dw_str *m, struct inode *inode)
{
	struct dw_pipe *pipe = NEW_PART(m, struct dw_pipe);
	__u64 number = BPF_CORE_READ(inode, i_ino);
	struct pipe_reader *reader = reader_slot(number);

	pipe->readers = BPF_CORE_READ(inode, i_pipe, readers);
	if (reader && reader->inode == number &&
	    BPF_CORE_READ(inode, i_sb, s_magic) == PIPEFS_MAGIC) {
		pipe->reader_pid = reader->pid;
		bpf_probe_read_kernel(pipe->reader_name, DW_NAME_MAX, reader->name);
	}
	ADD_PART(m, DW_PART_PIPE, pipe);
}

DW_INLINE void describe_unix_peer(struct dw_socket *s, struct sock *sk)
{
	struct sock *peer = BPF_CORE_READ((struct unix_sock *)sk, peer);
	struct pid *pid = BPF_CORE_READ(sk, sk_peer_pid);
	struct task_struct *task = (struct task_struct *)thread_of_pid((__u64)pid);

	s->peer_is_closed = peer && !BPF_CORE_READ(peer, sk_socket);
	s->peer_pid = pid ? (__s32)dw_pid_number((__u64)pid) : 0;
	if (task)
		BPF_CORE_READ_STR_INTO(&s->peer_name, task, comm);
}

DW_ROUTINE long describe_socket(struct dw_socket *s, __u64 address)
{
	struct sock *sk = (struct sock *)address;
	struct sock_common *common = (struct sock_common *)address;

	if (!s)
		return 0;
	s->family = BPF_CORE_READ(common, skc_family);
	s->type = BPF_CORE_READ(sk, sk_type);
	s->state = BPF_CORE_READ(common, skc_state);
	s->shutdown = BPF_CORE_READ(sk, sk_shutdown);
	s->port = BPF_CORE_READ(common, skc_num);
	s->peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
	/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): within libbpf's macro */
	s->reuses_address = BPF_CORE_READ_BITFIELD_PROBED(common, skc_reuse);
	s->is_only_ipv6 = BPF_CORE_READ_BITFIELD_PROBED(common, skc_ipv6only);
	/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */
	if (s->family == DW_AF_INET) {
		bpf_core_read(s->address, sizeof(__be32), &common->skc_rcv_saddr);
		bpf_core_read(s->peer_address, sizeof(__be32), &common->skc_daddr);
	} else if (s->family == DW_AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		BPF_CORE_READ_INTO(&s->address, common, skc_v6_rcv_saddr);
		BPF_CORE_READ_INTO(&s->peer_address, common, skc_v6_daddr);
	}
	return 0;
}

DW_ROUTINE long add_peer(struct dw_str *m, __u64 address)
{
	if (!m)
		return 0;

	struct file *file = (struct file *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u32 type = BPF_CORE_READ(inode, i_mode) & TYPE_MASK;

	if (type == TYPE_FIFO)
		add_pipe(m, inode);
	if (type != TYPE_SOCKET)
		return 0;

	struct dw_socket *s = NEW_PART(m, struct dw_socket);
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);

	describe_socket(s, (__u64)sk);
	if (s->family == DW_AF_UNIX)
		describe_unix_peer(s, sk);
	return ADD_PART(m, DW_PART_SOCKET, s);
}

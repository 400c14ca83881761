/* owner.bpf.h - which process owns a socket.
 *
 * The kernel does not record that, and most of what happens to a socket happens in an interrupt.
 * So the owner is noted where it shows itself: at connect, listen and close, and in a walk over all
 * descriptors. A new connection belongs to the listener's owner until another is known. */
#pragma once

#include "bpf/interrupt.h"
#include "bpf/registers.h"
#include "track/socket/flow.bpf.h"

#define NO_FD (-1)

enum owner_flag {
	OWNER_CLOSED = 1,  /* it has closed the socket or shut it down, so there will be no other */
	OWNER_NEWBORN = 2, /* the connection had no addresses yet when it began */
	OWNER_SHARED = 4,  /* other processes have sockets on the same port */
};

struct owner {
	struct dw_who who; /* all zero for nobody */
	__u64 task, sock, inode;
	__u64 ticket; /* for the provider's own use */
	__s32 fd;
	__u32 flags;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct owner));
} owners SEC(".maps");

/* The provider defines these: one for just before a socket's note is replaced, and one for after.
 * `before` may be NULL. */
static __always_inline void owner_changes(struct owner *now, struct owner *before);
static __always_inline void owner_changed(__u64 sock);

DW_INLINE struct owner *owner_of(__u64 sock)
{
	return bpf_map_lookup_elem(&owners, &sock);
}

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

/* The IPv4 or IPv6 socket behind a file, or 0. Multipath TCP works through its first subflow. */
DW_ROUTINE long file_sock(__u64 address)
{
	struct file *file = (struct file *)address;

	if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) != SOCKFS_MAGIC)
		return 0;

	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);
	int family = BPF_CORE_READ(sk, __sk_common.skc_family);

	if (family != DW_AF_INET && family != DW_AF_INET6)
		return 0;
	if (bpf_core_type_exists(struct mptcp_sock) && sock_protocol((__u64)sk) == PROTOCOL_MPTCP)
		return (long)NET_READ(mptcp_sock, sk, first);
	return (long)sk;
}

/* Whether the noted socket is still open: its address may be another's by now. */
DW_INLINE bool owner_sock_is_open(const struct owner *o)
{
	return o->inode && sock_inode(o->sock) == o->inode;
}

DW_INLINE bool owner_is_alive(const struct owner *o)
{
	struct task_struct *task = (struct task_struct *)o->task;

	return task && BPF_CORE_READ(task, files) &&
	       (__u32)BPF_CORE_READ(task, tgid) == o->who.image.tgid &&
	       BPF_CORE_READ(task, group_leader, start_boottime) == o->who.image.start;
}

/* Whether the owner still has the socket under the noted descriptor. */
DW_ROUTINE long owner_holds(struct owner *o)
{
	return o && owner_sock_is_open(o) && owner_is_alive(o) &&
	       dw_file_of((struct task_struct *)o->task, o->fd) == sock_file(o->sock);
}

/* The owner as a party: the task itself while it lives, so that its ancestors can be found. */
DW_ROUTINE long owner_party(struct owner *o)
{
	if (!o || !o->task || o->flags & OWNER_SHARED)
		return 0;

	struct task_struct *task = (struct task_struct *)o->task;
	__u32 execs = BPF_CORE_READ(task, group_leader, self_exec_id);

	if (execs == o->who.image.execs ? owner_is_alive(o) : owner_holds(o))
		return (long)o->task;
	return (long)dw_saved(&o->who);
}

/* A note in scratch space, for owner_store() to give back; or NULL. */
DW_INLINE struct owner *owner_new(__u64 sock, long fd, __u64 flags)
{
	struct owner *o = (struct owner *)dw_scratch();

	if (o)
		*o = (struct owner){ .sock = sock, .fd = fd, .flags = flags };
	return o;
}

DW_INLINE void owner_store(struct owner *o)
{
	__u64 sock = o->sock;

	owner_changes(o, owner_of(sock));
	if (bpf_map_update_elem(&owners, &sock, o, BPF_ANY))
		dw_skipped();
	dw_release((struct dw_str *)o);
	owner_changed(sock);
}

/* `holder` is a task, or 0 for nobody. */
DW_ROUTINE long owner_note(__u64 sock, __u64 holder, long fd, __u64 flags)
{
	struct task_struct *task = (struct task_struct *)holder;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct owner *o = owner_new(sock, fd, flags);

	if (!o)
		return 0;
	o->inode = sock_inode(sock);
	/* The main thread is likely to live longest. */
	o->task =
		BPF_CORE_READ(leader, files) == BPF_CORE_READ(task, files) ? (__u64)leader : holder;
	dw_who(&o->who, o->task);
	owner_store(o);
	return 0;
}

/* The descriptor, if the running task is in a system call on this socket; else NO_FD. */
DW_ROUTINE long own_fd(__u64 sock)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int fd = (int)dw_register_arg(dw_address((void *)bpf_task_pt_regs(task)), 0,
				      dw_is_compat(task));
	struct file *file = dw_own_file(fd);

	return file && file == sock_file(sock) ? fd : NO_FD;
}

/* The running task, unless it is only interrupted or a kernel thread. */
DW_INLINE __u64 running_process(void)
{
	return bpf_get_current_task_btf()->flags & PF_KTHREAD ? 0 : dw_actor();
}

/* A new connection is still a copy of its listener, so its empty lists point into that. This finds
 * the right one among several on one port, too. */
DW_ROUTINE long owner_inherit(__u64 sock)
{
	__u64 offset = bpf_core_field_offset(struct tcp_sock, tsorted_sent_queue);
	__u64 listener = dw_read64(sock + offset) - offset;
	struct owner *parent = sock_state(listener) == STATE_LISTEN ? owner_of(listener) : NULL;
	struct owner *o = owner_new(sock, NO_FD, OWNER_NEWBORN);

	if (!o)
		return 0;
	if (parent && listener != sock) {
		o->who = parent->who;
		o->task = parent->task;
	}
	owner_store(o);
	return 0;
}

/* For the provider's "on_state" to call, for each change of a TCP socket. */
DW_ROUTINE long owner_follow(__u64 sock, __u64 from, __u64 to)
{
	if (from == STATE_LISTEN && to == STATE_SYN_RECV)
		return owner_inherit(sock);

	bool begins = to == STATE_SYN_SENT || to == STATE_LISTEN;

	if (!begins && to != STATE_FIN_WAIT1 && to != STATE_LAST_ACK)
		return 0;

	__u64 task = sock_file(sock) ? running_process() : 0;

	if (begins)
		return owner_note(sock, task, own_fd(sock), to == STATE_LISTEN ? 0 : OWNER_NEWBORN);
	return task ? owner_note(sock, task, NO_FD, OWNER_CLOSED) : 0;
}

/* For the provider's "on_file" to call. Returns the socket, or 0. Of several holders the first is
 * taken. Once the watch is live, only sockets that have been noted are looked at. */
DW_INLINE __u64 owner_visit(struct bpf_iter__task_file *ctx)
{
	__u64 task = dw_address(ctx->task), sock = file_sock(dw_address(ctx->file));
	__u32 fd = ctx->fd;

	if (!sock ||
	    BPF_CORE_READ((struct task_struct *)task, tgid) == bpf_get_current_task_btf()->tgid)
		return 0;

	struct owner *o = owner_of(sock);

	if (o ? !owner_holds(o) : !dw_state.live)
		owner_note(sock, task, fd, 0);
	return sock;
}

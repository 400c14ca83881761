/* The socket tracker's hooks: they note a socket's owner wherever that shows itself. */
#include "hook/call.bpf.h"
#include "track/socket/owner.bpf.h"

/* A new connection gets its listener's owner. It is still a byte copy of the listener, so its empty
 * list heads point into that. This finds the right listener among several on one port, too. */
DW_INLINE void inherit(__u64 sock)
{
	__u64 offset = bpf_core_field_offset(struct tcp_sock, tsorted_sent_queue);
	__u64 listener = dw_read64(sock + offset) - offset;
	bool is_found = listener != sock && sock_state(listener) == STATE_LISTEN;
	__u64 party = is_found ? owner_of(listener) : DW_PARTY_UNKNOWN;
	const struct owner *parent = is_found ? owner_entry(listener) : NULL;
	struct owner *o = owner_new(sock, OWNER_NEW | OWNER_INHERITED);

	if (!o)
		return;
	if (parent) {
		o->task = parent->task;
		o->who = parent->who;
	}
	if (party == DW_PARTY_UNKNOWN) {
		o->flags |= OWNER_STALE;
	} else if (dw_task_of(party) && (party != o->task || !owner_is_same_image(o))) {
		o->task = party;
		dw_who(&o->who, party);
	}
	owner_commit(o);
}

DW_HOOK("tp_btf/inet_sock_set_state") int on_state(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]);
	__u32 from = ctx[1], to = ctx[2];

	if (from == to || ((struct sock *)ctx[0])->sk_protocol != PROTOCOL_TCP)
		return 0;
	if (from == STATE_LISTEN && to == STATE_SYN_RECV) {
		inherit(sock);
		return 0;
	}
	if (socket_settings.indexes && (from == STATE_SYN_SENT || from == STATE_SYN_RECV))
		index_add_sock(sock);

	bool begins = to == STATE_SYN_SENT || to == STATE_LISTEN;

	if (!begins && to != STATE_FIN_WAIT1 && to != STATE_LAST_ACK && to != STATE_CLOSE)
		return 0;

	struct file *file = sock_file(sock);
	__u64 task = file && (to != STATE_CLOSE || file_is_dead(file)) ? running_process() : 0;

	if (begins)
		owner_set(sock, task, own_fd(sock), to == STATE_LISTEN ? 0 : OWNER_NEW);
	else if (task)
		owner_set(sock, task, NO_FD, OWNER_CLOSED);
	return 0;
}

/* A connection's last packets come after its socket has gone, and so may a search. */
DW_HOOK("tp_btf/tcp_destroy_sock") int on_destroy(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]);
	struct owner *o = owner_entry(sock);

	if (!o)
		return 0;
	/* A connection that is over changes no state when its owner closes it. */
	if (o->flags & OWNER_STALE && o->inode && running_process()) {
		owner_set(sock, dw_current(), NO_FD, OWNER_CLOSED);
		if (!(o = owner_entry(sock)))
			return 0;
	}
	if (o->flags & OWNER_QUERIED || (o->flags & OWNER_INDEXED && o->flow.rport))
		bpf_map_update_elem(&socket_recent, &o->flow, o, BPF_ANY);
	index_remove_sock(o);
	bpf_map_delete_elem(&socket_owners, &sock);
	return 0;
}

DW_HOOK("tp_btf/sys_exit") int on_call(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs));
	int fd = (int)ctx[1];

	if (dw_call_in(call, CALL_BINDS | CALL_CONNECTS | CALL_LISTENS)) {
		struct dw_fire fire = {};

		dw_call_entered(&fire, task, regs, call);
		fd = (int)dw_call_arg(&fire, 0);
	} else if (!dw_call_in(call, CALL_MAKES_SOCKET | CALL_ACCEPTS)) {
		return 0;
	}

	__u64 sock = file_sock((__u64)dw_own_file(fd));

	/* on_state() sees a TCP socket connect, but sees it listen before its port is settled. */
	if (sock && (dw_call_in(call, CALL_ACCEPTS | CALL_LISTENS) || !sock_is_tcp(sock)))
		owner_set(sock, dw_current(), fd, 0);
	return 0;
}

/* The search. Of several holders, the first is taken. */
DW_HOOK("iter/task_file") int on_file(struct bpf_iter__task_file *ctx)
{
	__u64 task = dw_address(ctx->task), sock = file_sock(dw_address(ctx->file));
	__u32 fd = ctx->fd;

	if (!sock || (!socket_settings.indexes && !sock_is_tcp(sock)) ||
	    BPF_CORE_READ((struct task_struct *)task, tgid) == bpf_get_current_task_btf()->tgid)
		return 0;

	struct owner *o = owner_entry(sock);

	if (!o || o->flags & OWNER_STALE || !owner_sock_is_open(o) ||
	    !owner_holds(o, sock_file(sock)))
		owner_set(sock, task, fd, 0);
	return 0;
}

DW_CALLBACK long sweep_step(void *map, const __u64 *sock, struct owner *o, void *nothing)
{
	if (!(o->flags & OWNER_TCP) && !owner_sock_is_open(o)) {
		index_remove_sock(o);
		bpf_map_delete_elem(map, sock);
	}
	return 0;
}

/* No tracepoint tells of the end of a socket other than TCP's. */
DW_HOOK("user") int on_sweep(void *ctx)
{
	bpf_for_each_map_elem(&socket_owners, sweep_step, NULL, 0);
	return 0;
}

DW_PROVIDER();

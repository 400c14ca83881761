/* table.bpf.h - the socket tracker's tables, and how an entry gets into them.
 *
 * Entries are allocated as they are needed and go with their sockets. None is ever evicted.
 *
 * A routine that uses its argument as a map's key or value is static, since Linux 6.1 does not
 * allow that of a global one. */
#pragma once

#include "track/socket/flow.bpf.h"
#include "track/socket/owner.h"

#define TYPE_STREAM 1

/* The flags that describe the socket, and so outlast a change of owner. */
#define OWNER_OF_SOCKET (OWNER_TCP | OWNER_NEW | OWNER_INDEXED | OWNER_DUAL_STACK | OWNER_QUERIED)

DW_SETTINGS(struct socket_settings, socket_settings);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct owner));
} socket_owners SEC(".maps");

struct index_entry {
	__u64 sock;
	__u32 is_group;	 /* other sockets have had the same port, so the entry outlives this one */
	__u32 is_shared; /* some are other processes', and there is no telling who gets a packet */
};

/* A received packet has no socket yet, so this finds it. One that takes any peer has no peer in its
 * key. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct flow));
	__uint(value_size, sizeof(struct index_entry));
} socket_index SEC(".maps");

/* Connections that have no socket: those in their handshake, and those that have just ended. An
 * eviction here only makes an owner unknown. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct flow));
	__uint(value_size, sizeof(struct owner));
} socket_recent SEC(".maps");

volatile struct {
	__u32 has_overflowed; /* so a socket may exist that has no entry */
	__u32 unswept;
} socket_state SEC(".data.sockets");

DW_INLINE struct owner *owner_entry(__u64 sock)
{
	return bpf_map_lookup_elem(&socket_owners, &sock);
}

/* A raw socket can have TCP as its protocol too. */
DW_INLINE bool sock_is_tcp(__u64 sock)
{
	return sock_protocol(sock) == PROTOCOL_TCP && NET_READ(sock, sock, sk_type) == TYPE_STREAM;
}

/* Whether the entry's socket is still open. Its address may be another's by now. */
DW_INLINE bool owner_sock_is_open(const struct owner *o)
{
	return o->inode && sock_inode(o->sock) == o->inode;
}

DW_INLINE void table_overflowed(void)
{
	socket_state.has_overflowed = true;
	dw_lose(DW_LOSS_ENTRY);
}

DW_ROUTINE long request_job(__u64 job)
{
	struct socket_message m = {
		{ bpf_ktime_get_ns(), sizeof(m), DW_MESSAGE, socket_settings.tracker }, job
	};

	dw_state.reader_asleep = 1;
	if (dw_output(&dw_ring, &m, sizeof(m)))
		dw_lose(DW_LOSS_MESSAGE);
	return 0;
}

DW_INLINE bool sock_may_share_port(__u64 sock)
{
	return NET_READ_BITS(sock_common, sock, skc_reuseport) ||
	       NET_READ(sock_common, sock, skc_bound_dev_if) ||
	       (sock_protocol(sock) != PROTOCOL_TCP && NET_READ_BITS(sock_common, sock, skc_reuse));
}

DW_STATIC_ROUTINE long index_add_key(struct flow *f, struct owner *o)
{
	struct index_entry entry = { o->sock };

	/* Of two that bind one port at the same moment, only one can find it free. */
	if (!f->rport && !(int)bpf_map_update_elem(&socket_index, f, &entry, BPF_NOEXIST))
		return 0;

	struct index_entry *old = f->rport ? NULL : bpf_map_lookup_elem(&socket_index, f);

	if (old && sock_may_share_port(o->sock)) {
		struct owner *other = old->sock == o->sock ? NULL : owner_entry(old->sock);

		entry.is_group = old->is_group;
		entry.is_shared = old->is_shared;
		if (other && owner_sock_is_open(other)) {
			entry.is_group = true;
			entry.is_shared |= other->who.image.tgid != o->who.image.tgid;
		}
	}
	if ((int)bpf_map_update_elem(&socket_index, f, &entry, BPF_ANY))
		table_overflowed();
	return 0;
}

DW_INLINE void index_remove_key(const struct flow *f, __u64 sock)
{
	struct index_entry *entry = bpf_map_lookup_elem(&socket_index, f);

	if (entry && entry->sock == sock && !entry->is_group)
		bpf_map_delete_elem(&socket_index, f);
}

DW_STATIC_ROUTINE long index_remove_sock(struct owner *o)
{
	if (!socket_settings.indexes || !(o->flags & OWNER_INDEXED))
		return 0;
	index_remove_key(&o->flow, o->sock);
	if (o->flags & OWNER_DUAL_STACK) {
		o->flow.version = 4;
		index_remove_key(&o->flow, o->sock);
	}
	o->flags &= ~(OWNER_INDEXED | OWNER_DUAL_STACK);
	return 0;
}

DW_INLINE bool flows_differ(const struct flow *a, const struct flow *b)
{
	__u64 difference = 0;

#pragma unroll
	for (__u32 i = 0; i < sizeof(*a) / sizeof(__u64); i++)
		difference |= ((const __u64 *)a)[i] ^ ((const __u64 *)b)[i];
	return difference;
}

/* Lets packets find the socket by the addresses that it has now, if it has any yet. */
DW_ROUTINE long index_add_sock(__u64 sock)
{
	struct owner *o = socket_settings.indexes ? owner_entry(sock) : NULL;
	struct flow f = {};

	if (!o)
		return 0;
	flow_of(&f, sock);
	if (!f.lport || (o->flags & OWNER_INDEXED && !flows_differ(&f, &o->flow)) ||
	    (f.protocol == PROTOCOL_TCP && !f.rport && sock_state(sock) != STATE_LISTEN))
		return 0;
	index_remove_sock(o);
	o->flow = f;
	o->flags |= OWNER_INDEXED;
	index_add_key(&f, o);
	if (f.version == 6 && flow_is_wildcard(&f) &&
	    !NET_READ_BITS(sock_common, sock, skc_ipv6only)) {
		o->flags |= OWNER_DUAL_STACK;
		f.version = 4;
		index_add_key(&f, o);
	}
	return 0;
}

/* Only TCP's entries go when their sockets do. Any other may be that of an earlier socket. */
DW_INLINE bool owner_matches(const struct owner *o, __u64 inode, bool is_tcp)
{
	if (inode && o->inode)
		return inode == o->inode;
	return is_tcp && o->flags & OWNER_TCP;
}

/* Gives a new entry what the old one knew of the socket itself. */
DW_INLINE void owner_carry_over(struct owner *o, const struct owner *old)
{
	o->flow = old->flow;
	o->inode = o->inode ? o->inode : old->inode;
	o->segments_before = old->segments_before;
	o->retrans_before = old->retrans_before;
	o->dsacks_before = old->dsacks_before;
	o->flags |= old->flags & OWNER_OF_SOCKET;
}

/* An entry replaces the old one as a whole, so that no reader sees half of each name. */
DW_STATIC_ROUTINE long owner_store(struct owner *o)
{
	struct owner *old = owner_entry(o->sock);

	if (old && !(o->flags & OWNER_NEW) && owner_matches(old, o->inode, o->flags & OWNER_TCP)) {
		owner_carry_over(o, old);
	} else if (o->flags & OWNER_TCP) {
		if (!(o->flags & OWNER_NEW))
			o->segments_before = NET_READ(tcp_sock, o->sock, data_segs_out);
		o->retrans_before = NET_READ(tcp_sock, o->sock, total_retrans);
		o->dsacks_before = NET_READ(tcp_sock, o->sock, dsack_dups);
	}
	if (old && !(o->flags & OWNER_INDEXED))
		index_remove_sock(old);
	if (!old && !(o->flags & OWNER_TCP) &&
	    !((__sync_fetch_and_add(&socket_state.unswept, 1) + 1) % socket_settings.sweep_after))
		request_job(SOCKET_SWEEP);
	if ((int)bpf_map_update_elem(&socket_owners, &o->sock, o, BPF_ANY))
		table_overflowed();
	return 0;
}

/* An entry for nobody, in scratch space; or NULL. Give it to owner_commit(). */
DW_INLINE struct owner *owner_new(__u64 sock, __u32 flags)
{
	struct owner *o = (struct owner *)dw_scratch();

	if (!o)
		return NULL;
	__builtin_memset(o, 0, sizeof(*o));
	o->sock = sock;
	o->fd = NO_FD;
	o->flags = flags | (sock_is_tcp(sock) ? OWNER_TCP : 0);
	return o;
}

DW_INLINE void owner_commit(struct owner *o)
{
	owner_store(o);
	dw_release((struct dw_str *)o);
}

/* A process's main thread is likely to live longest, so it stands for those that share its files.
 */
DW_INLINE __u64 main_thread(struct task_struct *task, const bool direct)
{
	struct task_struct *leader = DW_READ(direct, task, group_leader);
	__u64 files = dw_address(DW_READ(direct, task, files));

	return dw_address(dw_address(DW_READ(direct, leader, files)) == files ? leader : task);
}

/* Whether the entry has this socket and the running process already, so that it can be changed in
 * place. */
DW_INLINE bool owner_is_current(const struct owner *o, __u64 task, __u64 inode)
{
	if (o->task != task || o->who.image.tgid != bpf_get_current_pid_tgid() >> 32)
		return false;
	return o->inode ? inode == o->inode : o->flags & OWNER_INHERITED && sock_is_tcp(o->sock);
}

/* Makes a task the socket's owner, or nobody if it is 0. */
DW_ROUTINE long owner_set(__u64 sock, __u64 holder, long fd, __u64 flags)
{
	bool is_running = holder == dw_current();
	__u64 task = is_running ? main_thread(bpf_get_current_task_btf(), true)
				: main_thread((struct task_struct *)holder, false);
	__u64 inode = sock_inode(sock);
	struct owner *o = is_running && !(flags & OWNER_NEW) ? owner_entry(sock) : NULL;

	if (o && owner_is_current(o, task, inode)) {
		dw_who(&o->who, task);
		o->fd = fd;
		o->inode = inode;
		o->stale_since = 0;
		o->flags = flags | (o->flags & OWNER_OF_SOCKET);
	} else if ((o = owner_new(sock, flags))) {
		dw_who(&o->who, task);
		o->fd = fd;
		o->inode = inode;
		o->task = task;
		owner_commit(o);
	}
	if (!(flags & (OWNER_NEW | OWNER_CLOSED)))
		index_add_sock(sock);
	return 0;
}

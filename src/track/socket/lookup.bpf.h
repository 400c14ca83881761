/* lookup.bpf.h - from a packet to its socket's owner. It needs SOCKET_PACKETS. */
#pragma once

#include "track/socket/nat.bpf.h"
#include "track/socket/owner.bpf.h"

/* For a packet on its way out. A process that sends on a socket is its owner from then on. */
DW_ROUTINE long owner_of_sender(struct dw_fire *fire, __u64 sock)
{
	if (!fire || !sock || !state_is_full(sock_state(sock)))
		return 0;

	struct owner *o = owner_entry(sock);

	if (o && o->who.image.tgid == bpf_get_current_pid_tgid() >> 32 &&
	    (o->flags & OWNER_TCP || owner_sock_is_open(o)) && owner_holds(o, sock_file(sock))) {
		/* A datagram socket that was never bound has only now been given its port. */
		if (!(o->flags & (OWNER_TCP | OWNER_INDEXED)))
			index_add_sock(sock);
		fire->actor = o->task;
		return 0;
	}

	long fd = own_fd(sock);

	if (fd == NO_FD || !running_process())
		return owner_describe(fire, sock);
	owner_set(sock, dw_current(), fd, 0);
	fire->actor = dw_current();
	return 0;
}

/* The socket that the index has under this key; DW_PARTY_UNKNOWN if there are several; or 0. */
DW_STATIC_ROUTINE long index_find(const struct flow *f)
{
	struct index_entry *entry = bpf_map_lookup_elem(&socket_index, f);

	if (!entry)
		return 0;
	if (f->protocol == PROTOCOL_TCP && f->rport)
		return (long)entry->sock;
	if (entry->is_shared)
		return DW_PARTY_UNKNOWN;

	struct owner *o = owner_entry(entry->sock);

	if (o && owner_sock_is_open(o))
		return (long)entry->sock;
	return entry->is_group ? DW_PARTY_UNKNOWN : 0;
}

/* The same for a socket that takes any peer: at this address, or else at all of them. */
DW_ROUTINE long index_find_port(const struct flow *connection)
{
	if (!connection)
		return 0;

	struct flow f = *connection;

	__builtin_memset(f.remote, 0, sizeof(f.remote));
	f.rport = 0;

	long sock = index_find(&f);

	__builtin_memset(f.local, 0, sizeof(f.local));
	return sock ? sock : index_find(&f);
}

/* A socket that takes any address does not get the packets that are only passing through. */
DW_INLINE bool may_pass_through(const struct flow *f, __u64 sock, __u64 skb)
{
	__u64 device = (__u64)NET_READ(sk_buff, skb, dev);
	const struct owner *o = device_forwards(device, f->version) ? owner_entry(sock) : NULL;

	return o && flow_is_wildcard(&o->flow) && !device_has_address(device, f);
}

/* Sets the parties of a packet that has no socket. `opens` is for the packets with which TCP asks a
 * listener for a connection, and with which that answers. Only those are the listener's: any other
 * belongs to a connection, whose owner may be anyone. A port says nothing either if NAT may change
 * it. */
DW_STATIC_ROUTINE long owner_of_flow(struct dw_fire *fire, const struct flow *f, __u64 opens,
				     __u64 skb, __u64 is_inbound)
{
	bool is_tcp = f->protocol == PROTOCOL_TCP;
	__u64 sock = index_find(f);

	if (sock && opens && sock_state(sock) == STATE_CLOSE) {
		bpf_map_delete_elem(&socket_index, f);
		sock = 0;
	}
	if (sock > DW_PARTY_UNKNOWN)
		return owner_describe(fire, sock);

	struct owner *o = is_tcp ? bpf_map_lookup_elem(&socket_recent, f) : NULL;

	if (o && !opens) {
		/* After an overflow, a newer connection may lack its entry. */
		bool is_doubtful = o->flags & OWNER_STALE || socket_state.has_overflowed;

		fire->actor = is_doubtful ? DW_PARTY_UNKNOWN : (__u64)owner_party(o);
		fire->subject = is_doubtful ? owner_party(o) : 0;
		/* A listener's entry serves only up to the last packet of the handshake. */
		if (!o->flow.rport)
			o->flags |= OWNER_STALE;
		return 0;
	}
	if (o)
		bpf_map_delete_elem(&socket_recent, f);
	sock = index_find_port(f);

	bool is_translated = packet_may_be_translated(skb, f->version, is_inbound);

	if (sock <= DW_PARTY_UNKNOWN) {
		fire->actor =
			sock || socket_state.has_overflowed || is_translated ? DW_PARTY_UNKNOWN : 0;
		return 0;
	}
	owner_describe(fire, sock);

	bool is_sure = (opens || !(is_tcp || socket_state.has_overflowed)) && !is_translated &&
		       !(is_inbound && may_pass_through(f, sock, skb));

	if (is_sure && opens && (o = owner_entry(sock))) {
		bpf_map_update_elem(&socket_recent, f, o, BPF_ANY);
	} else if (!is_sure && fire->actor != DW_PARTY_UNKNOWN) {
		fire->subject = fire->actor;
		fire->actor = DW_PARTY_UNKNOWN;
	}
	return 0;
}

/* connects.bpf.h - connections that fail to come about, and the next that succeeds. */
#pragma once

#include "hook/call.bpf.h"
#include "provider/net/drops.bpf.h"

#define LEAST_WAIT (200 * MILLISECOND) /* a client that gives up sooner has changed its mind */
#define DNS_PORT 53
#define SOCKADDR_IN6 24

NET_TABLE(diallers, LRU_HASH, 1, sizeof(struct dialler_key), struct dial_history);

/* Where connections have failed: by that place, and by the process, the port and the IP version.
 * The second is for a client that goes on to the other version. */
NET_TABLE(failed_places, LRU_HASH, 1, sizeof(__u64), struct flow);

__u32 has_inet_failed; /* until then, a success costs nothing */

DW_INLINE __u64 hash_attempt(__u32 tgid, __u32 port, bool is_ipv6)
{
	return dw_mix(tgid, port << 1 | is_ipv6);
}

DW_ROUTINE long send_failure(struct sighting *s)
{
	if (!s)
		return 0;
	if (settings.sees_recoveries && !s->is_send) {
		__u64 key = hash_destination(s);
		struct flow f = s->flow;

		bpf_map_update_elem(&failed_places, &key, &f, BPF_ANY);
		key = hash_attempt(s->owner.node[0].who.image.tgid, f.rport, f.version == 6);
		bpf_map_update_elem(&failed_places, &key, &f, BPF_ANY);
		has_inet_failed = true;
	}
	return sighting_send_or_count(s);
}

DW_ROUTINE long send_recovery(struct sighting *s, __u64 key, __u64 owner)
{
	struct flow *failed = bpf_map_lookup_elem(&failed_places, &key);

	if (!s || !failed || !sighting_set_owner(s, owner))
		return 0;
	s->flow = *failed;
	bpf_map_delete_elem(&failed_places, &key);
	return sighting_send_or_count(s);
}

/* A socket in TIME_WAIT has no owner, so those who use ports up are counted as they connect. */
DW_ROUTINE long count_dialler(__u64 destination, const struct dw_who *who)
{
	struct dialler_key key = { destination };

	if (!who)
		return 0;
	__builtin_memcpy(key.name, who->name, sizeof(key.name));

	struct dial_history *d = bpf_map_lookup_elem(&diallers, &key);
	__u64 period = bpf_ktime_get_ns() / DIAL_PERIOD;
	__u64 at = dw_at_most(period % DIAL_PERIODS, DIAL_PERIODS - 1);

	if (!d) {
		dw_insert(&diallers, &key, &(struct dial_history){ *who });
		d = bpf_map_lookup_elem(&diallers, &key);
	}
	if (!d)
		return 0;
	d->has_namesakes |= d->last.image.tgid != who->image.tgid;
	d->last = *who;
	d->recent[at].count = d->recent[at].period == period ? d->recent[at].count + 1 : 1;
	d->recent[at].period = period;
	return 0;
}

/* A new namespace may have an old one's inode, but has none of its ports in use. */
DW_INLINE __u64 dialled_place(__u64 destination, __u64 sock)
{
	return dw_mix(destination, NET_READ(sock_common, sock, skc_net.net, net_cookie));
}

DW_ROUTINE long note_connected(__u64 sock)
{
	const struct owner *o = owner_entry(sock);
	struct sighting *s = o ? sighting_new(SEEN_CONNECTED, sock) : NULL;

	if (!s)
		return 0;

	__u64 destination = hash_destination(s);
	__u64 attempt = hash_attempt(o->who.image.tgid, s->flow.rport, s->flow.version != 6);

	count_dialler(dialled_place(destination, sock), &o->who);
	if (has_inet_failed) {
		send_recovery(s, destination, owner_of(sock));
		send_recovery(s, attempt, owner_of(sock));
	}
	sighting_free(s);
	return 0;
}

DW_ROUTINE long describe_range(struct sighting *s)
{
	if (!s)
		return 0;

	__u32 range = local_port_range(s->sock);

	s->kind = SEEN_NO_PORT;
	s->range.destination = dialled_place(hash_destination(s), s->sock);
	s->range.lowest = (__u16)range;
	s->range.highest = range >> 16;
	s->range.time_waits = NET_READ(sock_common, s->sock, skc_net.net,
				       ipv4.tcp_death_row.tw_refcount.refs.counter) -
			      1;
	return 0;
}

/* A connection ends in its handshake, or with an error that is no reset. */
DW_ROUTINE long note_given_up(__u64 sock, __u64 state)
{
	struct sighting *s = sighting_new(SEEN_GIVEN_UP, sock);

	if (!s)
		return 0;

	bool is_wanted = sighting_set_owner(s, owner_of(sock));

	if (!s->flow.lport) {
		describe_range(s);
		s->error = EADDRNOTAVAIL;
	} else if (is_wanted) {
		s->error = NET_READ(sock, sock, sk_err);
		connection_describe(s, state);
		drop_recall(s);
		is_wanted = s->error || (s->tcp.in_flight && s->tcp.silent_for >= LEAST_WAIT);
	}
	if (is_wanted)
		send_failure(s);
	sighting_free(s);
	return 0;
}

DW_INLINE void set_destination(struct sighting *s, const __u32 *address, __u32 version, __u16 port)
{
	if (version != s->flow.version)
		__builtin_memset(s->flow.local, 0, sizeof(s->flow.local));
	s->flow.version = version;
	s->flow.rport = port;
	__builtin_memcpy(s->flow.remote, address, sizeof(s->flow.remote));
}

/* Replaces the remote end by the struct sockaddr at this address of the process. */
DW_ROUTINE long read_destination(struct sighting *s, __u64 address, __u64 size)
{
	struct {
		__u16 family;
		__be16 port;
		__u32 four, six[4];
	} to = {};

	if (!s || !address)
		return 0;
	bpf_probe_read_user(&to, offsetof(typeof(to), six), (void *)address);
	if (to.family == DW_AF_UNIX) {
		unix_name_read(s->name, address, (__u32)size, true);
		return 0;
	}
	if (to.family == DW_AF_INET6)
		bpf_probe_read_user(&to, SOCKADDR_IN6, (void *)address);
	else if (to.family != DW_AF_INET)
		return 0;

	__u32 version = to.family == DW_AF_INET || is_mapped(to.six) ? 4 : 6;

	if (version == 4) {
		to.six[0] = to.family == DW_AF_INET ? to.four : to.six[3];
		to.six[2] = to.six[3] = 0;
	}
	set_destination(s, to.six, version, bpf_ntohs(to.port));
	return 0;
}

DW_INLINE void read_message_destination(struct sighting *s, struct dw_fire *fire)
{
	__u64 header[2] = {}; /* the start of a struct msghdr */

	bpf_probe_read_user(header, sizeof(header), (void *)dw_call_arg(fire, 1));
	if (call_payload(fire)->call & DW_CALL_COMPAT)
		read_destination(s, (__u32)header[0], header[0] >> 32);
	else
		read_destination(s, header[0], header[1]);
}

/* Fills in the socket and the destination of the running task's call, and returns that call. */
DW_ROUTINE long describe_call(struct sighting *s)
{
	struct dw_fire fire = {};
	bool is_in_call = running_process() && dw_call_in_progress(&fire);
	__u64 call = call_payload(&fire)->call;

	if (!s || !is_in_call || !dw_call_in(call, CALL_CONNECTS | CALL_SENDS | CALL_WRITES))
		return dw_calls.unknown;
	s->sock = socket_of_file(dw_own_file((int)dw_call_arg(&fire, 0)));
	s->is_send = !dw_call_in(call, CALL_CONNECTS);
	flow_of(&s->flow, s->sock);
	s->flow.netns = NET_READ(sock_common, s->sock, skc_net.net, ns.inum);
	if (!s->is_send)
		read_destination(s, dw_call_arg(&fire, 1), dw_call_arg(&fire, 2));
	else if (dw_call_decoder(call) == DECODE_SENDTO)
		read_destination(s, dw_call_arg(&fire, 4), dw_call_arg(&fire, 5));
	else if (dw_call_in(call, CALL_SENDS))
		read_message_destination(s, &fire);
	return (long)call;
}

/* The C library connects datagram sockets only to see which addresses it can reach. */
DW_INLINE bool is_news(const struct sighting *s)
{
	if (s->flow.protocol == PROTOCOL_UDP)
		return s->is_send || (s->flow.rport == DNS_PORT && s->flow.version == 4);
	return !s->is_send && sock_state(s->sock) == STATE_CLOSE;
}

/* The running task's call is about to fail, if it is for this port; a tunnel's packet has another.
 * With a port of 0, it is the socket's own packet that has been dropped. Returns the socket. */
DW_ROUTINE long note_call(__u64 error, __u64 port)
{
	struct sighting *s = sighting_new(SEEN_CALL_FAILED, 0);

	if (!s)
		return 0;
	describe_call(s);
	s->error = (int)error;

	__u64 sock = s->sock;

	if (s->flow.rport && (!port || s->flow.rport == port) && is_news(s) &&
	    sighting_set_owner(s, dw_current())) {
		if (!port)
			drop_recall_one(s, sock);
		if (port || s->drop.time)
			send_failure(s);
	}
	sighting_free(s);
	return (long)sock;
}

/* A distant host's refusal of a datagram comes in an interrupt, so the C half finds the owner. */
DW_HOOK("tp_btf/inet_sk_error_report") int on_error(__u64 *ctx)
{
	struct sock *sk = (struct sock *)ctx[0];
	__u64 sock = dw_address(sk);
	struct sighting *s = sk->sk_err == ECONNREFUSED && sk->sk_protocol == PROTOCOL_UDP &&
					     sk->__sk_common.skc_dport
				     ? sighting_new(SEEN_CALL_FAILED, sock)
				     : NULL;

	if (!s)
		return 0;
	s->error = ECONNREFUSED;
	s->is_send = true;
	s->is_unknown = own_fd(sock) == NO_FD;
	if (s->is_unknown || sighting_set_owner(s, dw_current()))
		sighting_send_or_count(s);
	sighting_free(s);
	return 0;
}

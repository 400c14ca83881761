/* sighting.bpf.h - filling in a sighting, and sending it. */
#pragma once

#include "provider/net/sighting.h"
#include "track/socket/drop.bpf.h"
#include "track/socket/owner.bpf.h"
#include "track/socket/port.bpf.h"

#define SECOND 1000000000ULL
#define MILLISECOND 1000000ULL
#define BURST 100 /* events of one kind a second, for one process and destination */
#define IFF_UP 1
#define LINK_STATE_NOCARRIER 4
#define SOCK_DONE (1 << 1)
#define NAGLE_OFF 1
#define NAGLE_CORK 2

#define NET_TABLE(name, kind, entries, key_bytes, value_type)                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, entries);                                                      \
		__uint(key_size, key_bytes);                                                       \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps")

DW_SETTINGS(struct net_settings, settings);

/* The C half sizes the LRU tables by the number of CPUs. */
NET_TABLE(bursts, LRU_HASH, 1, sizeof(__u64), struct burst);

/* Tells apart the places that can be connected to: an address and a port, or a Unix socket. */
DW_ROUTINE long hash_destination(const struct sighting *s)
{
	if (!s)
		return 0;

	const __u64 *address = (const __u64 *)s->flow.remote;
	__u64 hash = dw_mix(dw_mix(s->flow.netns, s->flow.rport), address[0]);

	hash = dw_mix(hash, address[1]);
	for (__u32 i = 0; !s->flow.version && i < UNIX_NAME / sizeof(__u64); i++)
		hash = dw_mix(hash, ((const __u64 *)s->name)[i]);
	return (long)hash;
}

DW_ROUTINE long sighting_clear(struct sighting *s)
{
	/* A read that fails fills its buffer with zeroes. */
	return s ? bpf_probe_read_kernel(s, SHORT_SIGHTING, NULL) : 0;
}

/* In scratch space, or NULL. Give it to sighting_free(). */
DW_INLINE struct sighting *sighting_new(enum sighting_kind kind, __u64 sock)
{
	struct sighting *s = (struct sighting *)dw_scratch();

	if (!s)
		return NULL;
	sighting_clear(s);
	s->kind = kind;
	s->sock = sock;
	if (sock)
		flow_of(&s->flow, sock);
	return s;
}

DW_INLINE void sighting_free(struct sighting *s)
{
	dw_release((struct dw_str *)s);
}

/* Returns whether the process passes the filters. */
DW_ROUTINE long sighting_set_owner(struct sighting *s, __u64 party)
{
	if (!s)
		return false;
	s->is_unknown = party == DW_PARTY_UNKNOWN;
	if (s->is_unknown) {
		owner_query_begin(&s->query, s->sock, &s->flow);
		party = owner_party(owner_entry(s->sock));
	}
	lineage_save(&s->owner, party);
	return dw_party_is_wanted(party);
}

/* Counts one event of a burst, and returns whether it is to be sent. */
DW_ROUTINE long burst_admits(struct sighting *s, __u64 key, __u64 most)
{
	__u64 now = bpf_ktime_get_ns();
	struct burst *b = bpf_map_lookup_elem(&bursts, &key);

	if (!b) {
		dw_insert(&bursts, &key, &(struct burst){});
		b = bpf_map_lookup_elem(&bursts, &key);
	}
	if (!s || !b)
		return true;
	if (b->second != now / SECOND) {
		b->second = now / SECOND;
		b->sent = 0;
	}
	if (b->sent >= most) {
		b->last_time = now;
		__sync_fetch_and_add(&b->skipped, 1);
		return false;
	}
	s->skipped = b->skipped;
	if (__sync_fetch_and_add(&b->sent, 1) + 1 >= most)
		s->burst = key;
	return true;
}

DW_ROUTINE long sighting_send(struct sighting *s)
{
	if (s)
		dw_post(s, sizeof(*s));
	return 0;
}

/* Sends it, unless it is one of a flood. A server's clients differ in their ports. */
DW_ROUTINE long sighting_send_or_count(struct sighting *s)
{
	if (!s)
		return 0;

	bool is_reset = s->kind == SEEN_RESET_RECEIVED || s->kind == SEEN_RESET_SENT;
	__u64 key = is_reset && !s->tcp.has_ephemeral_port ? s->flow.lport : hash_destination(s);

	key = dw_mix(key, is_reset ? s->ending.kind : s->drop.reason);
	key = dw_mix(key, (__u64)s->owner.node[0].who.image.tgid << 32 | s->kind << 16 | s->error);
	return burst_admits(s, key, BURST) ? sighting_send(s) : 0;
}

DW_ROUTINE long link_describe(struct link *l, __u64 device)
{
	if (!l || !device)
		return 0;

	__u32 flags = NET_READ(net_device, device, flags);

	device_name(l->name, device);
	l->index = NET_READ(net_device, device, ifindex);
	l->netns_cookie = NET_READ(net_device, device, nd_net.net, net_cookie);
	l->carrier_losses = NET_READ(net_device, device, carrier_down_count.counter);
	l->is_up = flags & IFF_UP;
	l->is_loopback = !!(flags & IFF_LOOPBACK);
	l->has_carrier = !(NET_READ(net_device, device, state) & LINK_STATE_NOCARRIER);
	return 0;
}

/* The namespace's range of local ports, with the lowest in the low half. */
DW_ROUTINE long local_port_range(__u64 sock)
{
	__u64 ports = (__u64)NET_READ(sock_common, sock, skc_net.net) +
		      bpf_core_field_offset(struct net, ipv4.ip_local_ports);

	if (bpf_core_field_exists(struct local_ports___pair, range[1]))
		return NET_READ(local_ports___pair, ports, range[0]) |
		       (__u32)NET_READ(local_ports___pair, ports, range[1]) << 16;
	return NET_READ(local_ports, ports, range);
}

/* TCP's own clocks are CLOCK_MONOTONIC, in various units. */
DW_INLINE __u64 silence_of(__u64 sock, const struct connection *c, __u64 now)
{
	__u32 first_syn = NET_READ(tcp_sock, sock, retrans_stamp);
	__u64 progress = NET_READ(tcp_sock, sock, delivered_mstamp) * 1000;

	if (c->state == STATE_SYN_SENT)
		return first_syn ? ((__u32)(now / MILLISECOND) - first_syn) * MILLISECOND : 0;
	return c->in_flight && progress && progress < now ? now - progress : 0;
}

/* The peer's FIN has a sequence number too, and sets SOCK_DONE. */
DW_ROUTINE long unread_bytes(__u64 sock)
{
	__u32 unread = NET_READ(tcp_sock, sock, rcv_nxt) - NET_READ(tcp_sock, sock, copied_seq);

	return unread - (unread && NET_READ(sock_common, sock, skc_flags) & SOCK_DONE);
}

DW_ROUTINE long connection_describe(struct sighting *s, __u64 state)
{
	if (!s)
		return 0;

	struct connection *c = &s->tcp;
	__u64 sock = s->sock, now = bpf_ktime_get_ns();
	__u64 sent_at = NET_READ(tcp_sock, sock, tcp_wstamp_ns);
	__u32 next = NET_READ(tcp_sock, sock, snd_nxt), range = local_port_range(sock);

	c->state = state;
	c->first_unacknowledged = NET_READ(tcp_sock, sock, snd_una);
	c->in_flight = next - c->first_unacknowledged;
	c->unsent = NET_READ(tcp_sock, sock, write_seq) - next;
	c->unread = unread_bytes(sock);
	c->segments =
		NET_READ(tcp_sock, sock, data_segs_out) - NET_READ(tcp_sock, sock, total_retrans);
	c->window = NET_READ(tcp_sock, sock, snd_wnd);
	c->mss = NET_READ(tcp_sock, sock, mss_cache);
	c->acknowledged = NET_READ(tcp_sock, sock, bytes_acked);
	c->silent_for = silence_of(sock, c, now);
	c->sent_ago = now > sent_at ? now - sent_at : 0;
	c->rtt = (NET_READ(tcp_sock, sock, srtt_us) >> 3) * 1000ULL;
	c->least_rtt = NET_READ(tcp_sock, sock, rtt_min.s[0].v) * 1000ULL;
	c->timeouts = NET_READ(inet_connection_sock, sock, icsk_retransmits) |
		      NET_READ(inet_connection_sock, sock, icsk_backoff);
	c->probes = NET_READ(inet_connection_sock, sock, icsk_probes_out);
	c->uses_nagle = !(NET_READ_BITS(tcp_sock, sock, nonagle) & (NAGLE_OFF | NAGLE_CORK));
	c->has_sacks = !!NET_READ(tcp_sock, sock, sacked_out);
	c->is_held =
		(c->in_flight || c->unsent) && NET_READ(sock, sock, sk_wmem_alloc.refs.counter) > 1;
	c->has_received = !!NET_READ(tcp_sock, sock, bytes_received);
	c->awaits_reply = NET_READ(tcp_sock, sock, data_segs_out) &&
			  (!c->has_received ||
			   (__s32)(NET_READ(tcp_sock, sock, lsndtime) -
				   NET_READ(inet_connection_sock, sock, icsk_ack.lrcvtime)) > 0);
	c->has_ephemeral_port = s->flow.lport >= (__u16)range && s->flow.lport <= range >> 16;
	return link_describe(&s->link, (__u64)NET_READ(sock, sock, sk_dst_cache, dev));
}

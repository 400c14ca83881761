/* drops.bpf.h - keeps the latest drops, for the connections that turn out to miss those packets.
 *
 * A packet is tied to its connection by its sequence numbers, which stay the same through NAT and
 * from one namespace to the next. A datagram is tied to the socket that sends it. The table never
 * grows, so that a flood costs no memory. */
#pragma once

#include "provider/net/sighting.bpf.h"

#define DROP_SLOTS 1024
#define NEEDED_FOR (2 * SECOND)

struct drop_slot {
	__u64 needed_until;
	__u64 is_pinned; /* a connection in trouble keeps others out until then */
	__u64 contested; /* when a number that could be here last lost its place */
	__u64 number;
	struct drop drop;
};

NET_TABLE(drops, ARRAY, DROP_SLOTS, sizeof(__u32), struct drop_slot);

/* The numbers of the two directions must not meet, nor those of sockets. */
#define BY_SEQ(seq) ((__u64)(__u32)(seq))
#define BY_ACK(ack) (1ULL << 32 | (__u32)(ack))

DW_INLINE struct drop_slot *drop_slot(__u32 index)
{
	index %= DROP_SLOTS;
	return bpf_map_lookup_elem(&drops, &index);
}

/* A number has two slots to choose from. Returns the index of the one that has it, or else of the
 * one that is needed for the shorter time. */
DW_ROUTINE long choose_slot(__u64 number)
{
	__u64 hash = dw_mix(0, number);
	struct drop_slot *one = drop_slot(hash), *other = drop_slot(hash >> 32);

	if (!one || !other || one->number == number)
		return (__u32)hash;
	return other->number == number || other->needed_until < one->needed_until ? hash >> 32
										  : (__u32)hash;
}

/* Says in both of a number's slots that a drop of it may be missing. */
DW_ROUTINE long note_miss(__u64 number, __u64 now)
{
	__u64 hash = dw_mix(0, number);
	struct drop_slot *one = drop_slot(hash), *other = drop_slot(hash >> 32);

	if (one && other)
		one->contested = other->contested = now;
	return 0;
}

/* Returns false if a connection in trouble needs the slot for another number. */
DW_INLINE bool take_slot(struct drop_slot *slot, __u64 number, __u64 now)
{
	if (slot->number == number)
		return true;

	bool is_refused = slot->is_pinned && slot->needed_until > now;

	if (slot->needed_until > now)
		note_miss(is_refused ? number : slot->number, now);
	if (is_refused)
		return false;
	slot->drop.time = 0;
	slot->is_pinned = false;
	slot->number = number;
	return true;
}

DW_ROUTINE long drop_keep(__u64 number, const struct packet *p, __u64 skb, __u64 reason)
{
	struct drop_slot *slot = drop_slot(choose_slot(number));
	__u64 now = bpf_ktime_get_ns();

	if (!slot || !take_slot(slot, number, now) ||
	    (slot->drop.time && drop_class(reason) == DROP_IS_UNSPECIFIED &&
	     drop_class(slot->drop.reason) != DROP_IS_UNSPECIFIED))
		return 0;
	slot->needed_until = now + NEEDED_FOR;
	return drop_describe(&slot->drop, p, skb, reason);
}

DW_ROUTINE long drop_recall_one(struct sighting *s, __u64 number)
{
	struct drop_slot *slot = drop_slot(choose_slot(number));
	__u64 now = bpf_ktime_get_ns();

	if (!s || !slot)
		return 0;
	if (s->kind == SEEN_WAITING && take_slot(slot, number, now)) {
		slot->is_pinned = true;
		slot->needed_until = now + NEEDED_FOR;
	}
	if (slot->number == number && slot->drop.time > s->drop.time)
		bpf_probe_read_kernel(&s->drop, sizeof(s->drop), &slot->drop);
	if (slot->contested > s->may_miss_drop)
		s->may_miss_drop = slot->contested;
	return 0;
}

/* A resend starts at the first byte that is unacknowledged, and a keepalive just before it. The
 * answer to the last resend acknowledges all that is in flight. */
DW_ROUTINE long drop_recall(struct sighting *s)
{
	if (!s)
		return 0;

	__u32 first = s->tcp.first_unacknowledged;
	bool is_idle = !s->tcp.in_flight && !s->tcp.unsent;

	drop_recall_one(s, BY_SEQ(first - is_idle));
	return drop_recall_one(s, BY_ACK(first + s->tcp.in_flight));
}

/* Sends the first in each second, so that the C half finds the socket and asks for the count. */
DW_ROUTINE long count_lost_datagram(const struct packet *p, __u64 receiver)
{
	struct sighting *s = p ? sighting_new(SEEN_BUFFER_FULL, 0) : NULL;

	if (!s)
		return 0;
	s->sock = receiver;
	s->flow = p->flow;
	s->flow.lport = s->flow.rport;
	if (receiver)
		s->flow.netns = NET_READ(sock_common, receiver, skc_net.net, ns.inum);
	__builtin_memcpy(s->flow.local, p->flow.remote, sizeof(s->flow.local));
	/* The next socket may well have this one's address, but not its inode. */
	if (burst_admits(s, dw_mix(dw_mix(hash_destination(s), receiver), sock_inode(receiver)), 1))
		sighting_send(s);
	sighting_free(s);
	return 0;
}

/* Returns true for a datagram that has not left its sender. */
DW_ROUTINE long note_drop(__u64 skb, __u64 reason, __u64 receiver)
{
	struct packet p;

	if (!drop_read_headers(&p, skb))
		return 0;
	if (p.flow.protocol == PROTOCOL_TCP) {
		if (p.flags & TCP_RST)
			return 0;
		drop_keep(BY_SEQ(p.seq), &p, skb, reason);
		if (p.flags & TCP_ACK)
			drop_keep(BY_ACK(p.ack), &p, skb, reason);
		return false;
	}
	if (drop_class(reason) == DROP_FILLS_BUFFER)
		return count_lost_datagram(&p, receiver);

	__u64 sender = NET_READ(sk_buff, skb, skb_iif) ? 0 : (__u64)NET_READ(sk_buff, skb, sk);

	if (sender)
		drop_keep(sender, &p, skb, reason);
	return !!sender;
}

/* The kernel drops such a packet only after three seconds, and many a client gives up before. */
DW_HOOK("tp_btf/neigh_event_send_done") int on_neighbour(__u64 *ctx)
{
	__u64 skb = neighbour_newest_packet((struct neighbour *)ctx[0]);

	if (skb)
		note_drop(skb, DROP_HELD_FOR_NEIGHBOUR, 0);
	return 0;
}

/* ip, tcp, udp and udplite: packets as they pass a network device, and TCP's changes of state. */
#include "provider/inet/inet.h"
#include "track/socket/packet.bpf.h"
#include "track/socket/lookup.bpf.h"

#include <asm/errno.h>

#define IFF_BRIDGE_PORT (1 << 9)
#define LONGEST_RESET 256 /* with the headers of its link */

/* The packet that this CPU queued last, as each of these hooks saw it. */
enum {
	BY_SEND,
	BY_REFUSAL,
	QUEUE_HOOKS
};

struct queued {
	__u64 skb, device, sum;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, QUEUE_HOOKS);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct queued));
} last_queued SEC(".maps");

/* Whether it is a SYN on its way to a listener, or the listener's answer. */
DW_INLINE bool opens_connection(const struct packet *p)
{
	return (p->flags & (TCP_SYN | TCP_ACK)) == (p->is_inbound ? TCP_SYN : TCP_SYN | TCP_ACK);
}

DW_INLINE void fire_as(void *ctx, struct dw_fire *fire, __u32 probe)
{
	fire->probe = probe;
	dw_fire(ctx, fire, NULL);
}

DW_INLINE void describe_packet(struct dw_fire *fire, struct packet *p, struct sk_buff *skb)
{
	flow_payload(fire)->flow = dw_pointer(&p->flow);
	flow_payload(fire)->is_inbound = p->is_inbound;
	inet_payload(fire)->device = (const char *)(dw_address(skb->dev) +
						    bpf_core_field_offset(struct net_device, name));
	inet_payload(fire)->ip_length = p->ip_length;
	inet_payload(fire)->tcp_flags = p->flags;
	inet_payload(fire)->seq = p->seq;
	inet_payload(fire)->ack = p->ack;
}

/* Whether a bridge, a bond or a VLAN has only passed the last packet on to the device below. */
DW_ROUTINE long is_repeat(struct packet *p, __u64 skb, __u64 device, __u32 hook)
{
	struct queued *last = bpf_map_lookup_elem(&last_queued, &hook);

	if (!p || !last)
		return 0;

	__u64 sum = p->at + p->seq + p->ack + p->ip_length;

#pragma unroll
	for (__u32 i = 0; i < sizeof(p->flow) / sizeof(__u64); i++)
		sum = sum * 31 + ((__u64 *)&p->flow)[i];

	bool repeats = last->skb == skb && last->sum == sum && last->device != device;

	*last = (struct queued){ skb, repeats ? last->device : device, sum };
	return repeats;
}

DW_INLINE __u32 transport_probe(struct packet *p)
{
	return p->flow.protocol == PROTOCOL_TCP	  ? INET_TCP_SEND
	       : p->flow.protocol == PROTOCOL_UDP ? INET_UDP_SEND
						  : INET_UDPLITE_SEND;
}

/* A packet's description is in scratch space, which leaves the stack to the clauses. */
DW_INLINE struct packet *packet_new(bool is_inbound)
{
	struct packet *p = (struct packet *)dw_scratch();

	if (p)
		*p = (struct packet){ .is_inbound = is_inbound };
	return p;
}

DW_INLINE void fire_packet(void *ctx, struct sk_buff *skb, struct packet *p, const bool is_inbound)
{
	bool is_forwarded = !is_inbound && skb->skb_iif;
	struct dw_fire fire = {};

	if (!is_inbound && is_repeat(p, dw_address(skb), dw_address(skb->dev), BY_SEND))
		return;
	/* The sender is noted even if no send probe is enabled, as it will own the reply. */
	if (!is_inbound && !is_forwarded)
		owner_of_sender(&fire, dw_address(skb->sk));

	__u32 transport = transport_probe(p) + is_inbound;
	bool wants_transport = p->has_ports && !is_forwarded && dw_enabled(transport);

	if (!wants_transport && !dw_enabled(INET_IP_SEND + is_inbound))
		return;
	if (is_inbound && p->is_fragment)
		fire.actor = DW_PARTY_UNKNOWN; /* only the first fragment has the ports */
	else if (!fire.actor && !is_forwarded && p->has_ports)
		owner_of_flow(&fire, &p->flow, opens_connection(p), dw_address(skb), is_inbound);
	describe_packet(&fire, p, skb);
	flow_payload(&fire)->amount = p->ip_length;
	fire_as(ctx, &fire, INET_IP_SEND + is_inbound);
	flow_payload(&fire)->amount = p->length;
	if (wants_transport)
		fire_as(ctx, &fire, transport);
}

/* What a bridge's port carries for this host also passes the bridge itself. */
DW_INLINE int on_packet(void *ctx, struct sk_buff *skb, const bool is_inbound)
{
	__u64 device = dw_address(skb->dev);

	if (NET_READ_BITS(net_device, device, priv_flags) & IFF_BRIDGE_PORT)
		return 0;

	struct packet *p = packet_new(is_inbound);

	if (!p)
		return 0;
	if (packet_read(p, skb))
		fire_packet(ctx, skb, p, is_inbound);
	dw_release((struct dw_str *)p);
	return 0;
}

DW_HOOK("tp_btf/net_dev_queue") int on_send(__u64 *ctx)
{
	return on_packet(ctx, (void *)ctx[0], false);
}

DW_HOOK("tp_btf/netif_receive_skb") int on_receive(__u64 *ctx)
{
	return on_packet(ctx, (void *)ctx[0], true);
}

/* The owner of the other end, if that is in this network namespace too. */
DW_ROUTINE long party_of_peer(struct packet *p)
{
	if (!p)
		return 0;

	struct flow f = p->flow;

	__builtin_memcpy(f.local, p->flow.remote, sizeof(f.local));
	__builtin_memcpy(f.remote, p->flow.local, sizeof(f.remote));
	f.lport = p->flow.rport;
	f.rport = p->flow.lport;

	__u64 sock = index_find(&f);

	return sock > DW_PARTY_UNKNOWN ? owner_of(sock) : 0;
}

/* Only the reset that answers a SYN has an ACK and the sequence number 0. It has no socket. */
DW_HOOK("tp_btf/net_dev_queue") int on_refusal(__u64 *ctx)
{
	struct sk_buff *skb = (void *)ctx[0];
	struct packet *p = skb->len > LONGEST_RESET || skb->skb_iif ? NULL : packet_new(false);

	if (!p)
		return 0;
	if (packet_read(p, skb) && p->flags == (TCP_RST | TCP_ACK) && !p->seq &&
	    !is_repeat(p, dw_address(skb), dw_address(skb->dev), BY_REFUSAL)) {
		struct dw_fire fire = { .subject = party_of_peer(p) };

		describe_packet(&fire, p, skb);
		flow_payload(&fire)->is_inbound = true;
		flow_payload(&fire)->state = inet_payload(&fire)->from_state = STATE_CLOSE;
		fire_as(ctx, &fire, INET_ACCEPT_REFUSED);
	}
	dw_release((struct dw_str *)p);
	return 0;
}

DW_INLINE void describe_sock(struct dw_fire *fire, struct flow *f, __u64 sock)
{
	flow_of(f, sock);
	owner_describe(fire, sock);
	flow_payload(fire)->flow = dw_pointer(f);
}

DW_ROUTINE long claim_new_connection(__u64 sock)
{
	struct owner *o = owner_entry(sock);

	if (!o || !(o->flags & OWNER_NEW))
		return 0;
	o->flags &= ~OWNER_NEW;
	index_add_sock(sock);
	return 1;
}

/* A connection's first change of state comes before it has its ports. So that change is reported
 * later, with its first packet or its next change of state. */
DW_INLINE void fire_first_change(void *ctx, struct dw_fire *fire, struct flow *f, __u64 sock,
				 __u32 state)
{
	if ((state != STATE_SYN_SENT && state != STATE_SYN_RECV) || !claim_new_connection(sock))
		return;
	if (!dw_enabled(INET_STATE_CHANGE) &&
	    (state != STATE_SYN_SENT || !dw_enabled(INET_CONNECT_REQUEST)))
		return;
	describe_sock(fire, f, sock);
	flow_payload(fire)->state = state;
	inet_payload(fire)->from_state = state == STATE_SYN_SENT ? STATE_CLOSE : STATE_LISTEN;
	fire_as(ctx, fire, INET_STATE_CHANGE);
	if (state == STATE_SYN_SENT && f->lport)
		fire_as(ctx, fire, INET_CONNECT_REQUEST);
}

DW_INLINE int on_syn_sent(void *ctx, struct sock_common *sk)
{
	if (!sk || sk->skc_state != STATE_SYN_SENT)
		return 0;

	struct dw_fire fire = {};
	struct flow f = {};

	fire_first_change(ctx, &fire, &f, dw_address(sk), STATE_SYN_SENT);
	return 0;
}

DW_HOOK("tp_btf/net_dev_queue") int on_syn(__u64 *ctx)
{
	return on_syn_sent(ctx, ((struct sk_buff *)ctx[0])->sk);
}

/* For a first SYN that never reached a device. */
DW_HOOK("tp_btf/tcp_retransmit_skb") int on_retransmit(__u64 *ctx)
{
	return on_syn_sent(ctx, (void *)ctx[0]);
}

/* The probe for the end of a handshake, or INET_STATE_CHANGE for any other change. */
DW_ROUTINE long handshake_outcome(__u64 sock, __u64 from, __u64 to)
{
	if (from == STATE_SYN_RECV && to == STATE_ESTABLISHED)
		return INET_ACCEPT_ESTABLISHED;
	if (from != STATE_SYN_SENT)
		return INET_STATE_CHANGE;
	if (to == STATE_ESTABLISHED)
		return INET_CONNECT_ESTABLISHED;
	return NET_READ(sock, sock, sk_err) == ECONNREFUSED ? INET_CONNECT_REFUSED
							    : INET_STATE_CHANGE;
}

DW_HOOK("tp_btf/inet_sock_set_state") int on_state(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]);
	__u32 from = ctx[1], to = ctx[2];
	struct dw_fire fire = {};
	struct flow f = {};

	if (from == to || ((struct sock *)ctx[0])->sk_protocol != PROTOCOL_TCP)
		return 0;
	fire_first_change(ctx, &fire, &f, sock, from);
	if (to == STATE_SYN_SENT || (from == STATE_LISTEN && to == STATE_SYN_RECV))
		return 0;

	__u32 outcome = handshake_outcome(sock, from, to);
	bool fires_outcome = outcome != INET_STATE_CHANGE && dw_enabled(outcome);

	/* Asking for the owner may start a search, so that is done only for a probe that fires. */
	if (!fires_outcome && !dw_enabled(INET_STATE_CHANGE))
		return 0;
	describe_sock(&fire, &f, sock);
	flow_payload(&fire)->state = to;
	inet_payload(&fire)->from_state = from;
	fire_as(ctx, &fire, INET_STATE_CHANGE);
	flow_payload(&fire)->is_inbound = true;
	if (fires_outcome)
		fire_as(ctx, &fire, outcome);
	return 0;
}

DW_PROVIDER(FLOW_ROUTINES);

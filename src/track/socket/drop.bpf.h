/* drop.bpf.h - describes a packet that is being dropped. The C half calls drops_configure(). */
#pragma once

#include "track/socket/device.bpf.h"
#include "track/socket/drop.h"
#include "track/socket/nat.bpf.h"
#include "track/socket/packet.bpf.h"

#define DST_NOREF 1ULL
#define MOST_HEADERS 512
#define NUD_INCOMPLETE 1

DW_SETTINGS(struct drop_settings, drop_settings);

DW_INLINE enum drop_class drop_class(__u64 reason)
{
	dw_opaque(reason);
	return reason < DROP_REASONS ? drop_settings.class_of[reason] : DROP_HARMS;
}

DW_INLINE __u64 skb_network_header(__u64 skb)
{
	return (__u64)NET_READ(sk_buff, skb, head) + NET_READ(sk_buff, skb, network_header);
}

DW_INLINE __u64 skb_route_device(__u64 skb)
{
	return (__u64)NET_READ(dst_entry, NET_READ(sk_buff, skb, _skb_refdst) & ~DST_NOREF, dev);
}

DW_INLINE __u32 device_netns(__u64 device)
{
	return NET_READ(net_device, device, nd_net.net, ns.inum);
}

DW_INLINE void device_name(char name[DEVICE_NAME], __u64 device)
{
	bpf_probe_read_kernel(name, DEVICE_NAME,
			      (void *)(device + bpf_core_field_offset(struct net_device, name)));
}

/* Reads the headers of a packet at any layer, with its source as the local end. Returns 0 unless
 * it has ports. A packet that is made here has no `protocol` until it has passed the firewall. */
DW_ROUTINE long drop_read_headers(struct packet *p, __u64 skb)
{
	if (!p)
		return 0;

	__u64 header = skb_network_header(skb), device = (__u64)NET_READ(sk_buff, skb, dev);
	__u32 type = bpf_ntohs(NET_READ(sk_buff, skb, protocol));
	__u64 sock = (__u64)NET_READ(sk_buff, skb, sk);

	if (!type && sock && NET_READ(sock_common, sock, skc_family) == DW_AF_INET)
		type = ETHER_IPV4;
	else if (!type && sock && NET_READ(sock_common, sock, skc_family) == DW_AF_INET6)
		type = (__u8)dw_read64(header) >> 4 == 4 ? ETHER_IPV4 : ETHER_IPV6;
	*p = (struct packet){ .at = header, .readable = MOST_HEADERS, .left = MOST_HEADERS };
	if (!packet_read_headers(p, type) || !p->has_ports)
		return 0;
	p->flow.netns = device_netns(device ? device : skb_route_device(skb));
	return 1;
}

DW_INLINE enum packet_stage drop_stage(__u32 iif, __u64 route)
{
	if (!iif)
		return PACKET_SENT;
	if (!route)
		return PACKET_ARRIVED;
	return NET_READ(net_device, route, flags) & IFF_LOOPBACK ? PACKET_FOR_HOST
								 : PACKET_FORWARDED;
}

/* `p` is from drop_read_headers(). */
DW_ROUTINE long drop_describe(struct drop *d, const struct packet *p, __u64 skb, __u64 reason)
{
	if (!d || !p)
		return 0;

	struct packet_copy *c = &d->packet;
	__u64 header = skb_network_header(skb), route = skb_route_device(skb);
	__u64 device = (__u64)NET_READ(sk_buff, skb, dev), entry = skb_conntrack(skb);

	d->time = bpf_ktime_get_ns();
	d->flow = p->flow;
	d->reason = reason;
	d->seq = p->seq;
	d->ack = p->ack;
	d->tcp_flags = p->flags;
	bpf_probe_read_kernel(c->headers, sizeof(c->headers), (void *)header);
	device_name(c->device, device);
	device_name(c->route, route);
	c->netns = p->flow.netns;
	c->length = (__u64)NET_READ(sk_buff, skb, data) + NET_READ(sk_buff, skb, len) - header;
	c->iif = NET_READ(sk_buff, skb, skb_iif);
	c->oif = NET_READ(net_device, route, ifindex);
	c->mark = NET_READ(sk_buff, skb, mark);
	c->is_tracked = !!entry;
	c->conntrack_status = entry ? NET_READ(nf_conn, entry, status) : 0;
	c->conntrack_info = bpf_core_field_exists(struct sk_buff, _nfct)
				    ? NET_READ(sk_buff, skb, _nfct) & CONNTRACK_INFO
				    : 0;
	c->version = p->flow.version;
	c->protocol = p->flow.protocol;
	c->transport = p->transport - header;
	c->stage = drop_stage(c->iif, route);
	c->is_on_its_way = route && device == route;
	return 0;
}

/* For a hook on neigh_event_send_done: the packet that has just been put aside, or 0. */
DW_INLINE __u64 neighbour_newest_packet(struct neighbour *n)
{
	return n->nud_state == NUD_INCOMPLETE && n->arp_queue.qlen ? dw_address(n->arp_queue.prev)
								   : 0;
}

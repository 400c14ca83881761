/* packet.bpf.h - the IP, TCP and UDP headers of a packet at a network device. */
#pragma once

#include "track/socket/flow.bpf.h"

#define ETHER_IPV4 0x0800
#define ETHER_VLAN 0x8100
#define ETHER_IPV6 0x86dd
#define VLAN_HEADER 4
#define IPV4_HEADER 20
#define IPV6_HEADER 40
#define UDP_HEADER 8
#define TCP_HEADER 20
#define IPV6_HOP_BY_HOP 0
#define IPV6_ROUTING 43
#define IPV6_FRAGMENT 44
#define IPV6_DESTINATION 60
#define MAX_EXTENSIONS 6

#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10

struct packet {
	struct flow flow;
	__u64 at;	  /* the next header to read */
	__u64 transport;  /* where the ports are */
	__u32 readable;	  /* how much lies there in one piece */
	__u32 left;	  /* of the packet, from there */
	__u32 ip_length;  /* the payload */
	__u32 length;	  /* TCP's payload, or UDP's own length field */
	__u32 seq, ack;	  /* TCP's */
	__u8 flags;	  /* TCP's */
	bool is_inbound;  /* set by the caller */
	bool is_fragment; /* but not the first, so it has no ports */
	bool has_ports;
};

DW_INLINE bool packet_peek(struct packet *p, void *to, __u32 size)
{
	if (size > p->left)
		return false;
	if (size <= p->readable)
		return !bpf_probe_read_kernel(to, size, (void *)p->at);
	dw_skipped();
	return false;
}

DW_INLINE void packet_advance(struct packet *p, __u32 size)
{
	p->at += size;
	p->readable -= size < p->readable ? size : p->readable;
	p->left -= size < p->left ? size : p->left;
}

DW_ROUTINE long packet_read_ipv4(struct packet *p)
{
	__u32 h[IPV4_HEADER / 4];

	if (!p || !packet_peek(p, h, sizeof(h)) || bpf_ntohl(h[0]) >> 28 != 4)
		return 0;

	__u32 total = bpf_ntohl(h[0]) & 0xffff;

	p->flow.version = 4;
	p->flow.protocol = bpf_ntohl(h[2]) >> 16 & 0xff;
	p->flow.local[0] = p->is_inbound ? h[4] : h[3];
	p->flow.remote[0] = p->is_inbound ? h[3] : h[4];
	p->is_fragment = bpf_ntohl(h[1]) & 0x1fff;
	/* A frame may be padded. A merged packet that is too long for the field has 0 there. */
	if (total)
		p->left = total;
	packet_advance(p, (bpf_ntohl(h[0]) >> 24 & 0xf) * 4);
	p->ip_length = p->left;
	return 1;
}

/* Steps over one extension header; returns 0 if none is next. */
DW_ROUTINE long packet_skip_extension(struct packet *p)
{
	__u8 h[4];

	if (!p || p->is_fragment)
		return 0;

	__u32 kind = p->flow.protocol;

	if ((kind != IPV6_HOP_BY_HOP && kind != IPV6_ROUTING && kind != IPV6_FRAGMENT &&
	     kind != IPV6_DESTINATION) ||
	    !packet_peek(p, h, sizeof(h)))
		return 0;
	p->flow.protocol = h[0];
	p->is_fragment = kind == IPV6_FRAGMENT && (h[2] || h[3] & 0xf8);
	packet_advance(p, kind == IPV6_FRAGMENT ? 8 : (h[1] + 1) * 8);
	return 1;
}

DW_ROUTINE long packet_read_ipv6(struct packet *p)
{
	__u32 h[2];

	if (!p || p->left < IPV6_HEADER || !packet_peek(p, h, sizeof(h)) ||
	    bpf_ntohl(h[0]) >> 28 != 6)
		return 0;

	__u64 source = p->at + sizeof(h), destination = source + sizeof(p->flow.local);

	bpf_probe_read_kernel(p->flow.local, 16, (void *)(p->is_inbound ? destination : source));
	bpf_probe_read_kernel(p->flow.remote, 16, (void *)(p->is_inbound ? source : destination));
	p->flow.version = 6;
	p->flow.protocol = bpf_ntohl(h[1]) >> 8 & 0xff;
	packet_advance(p, IPV6_HEADER);
	if (bpf_ntohl(h[1]) >> 16)
		p->left = bpf_ntohl(h[1]) >> 16;
	p->ip_length = p->left;
	for (int i = 0; i < MAX_EXTENSIONS && packet_skip_extension(p); i++)
		continue;
	return 1;
}

DW_ROUTINE long packet_read_ports(struct packet *p)
{
	__u32 h[TCP_HEADER / 4] = {};

	if (!p || p->is_fragment)
		return 0;
	p->transport = p->at;
	if (p->flow.protocol == PROTOCOL_TCP && packet_peek(p, h, TCP_HEADER)) {
		packet_advance(p, (bpf_ntohl(h[3]) >> 28) * 4);
		p->length = p->left;
		p->seq = bpf_ntohl(h[1]);
		p->ack = bpf_ntohl(h[2]);
		p->flags = bpf_ntohl(h[3]) >> 16;
	} else if ((p->flow.protocol == PROTOCOL_UDP || p->flow.protocol == PROTOCOL_UDPLITE) &&
		   packet_peek(p, h, UDP_HEADER)) {
		p->length = bpf_ntohl(h[1]) >> 16;
	} else {
		return 0;
	}

	__u16 source = bpf_ntohl(h[0]) >> 16, destination = bpf_ntohl(h[0]);

	p->flow.lport = p->is_inbound ? destination : source;
	p->flow.rport = p->is_inbound ? source : destination;
	p->has_ports = true;
	return 1;
}

DW_ROUTINE long packet_read_headers(struct packet *p, __u64 type)
{
	__be16 tag[VLAN_HEADER / 2];

	if (p && type == ETHER_VLAN && p->is_inbound && packet_peek(p, tag, sizeof(tag))) {
		type = bpf_ntohs(tag[1]);
		packet_advance(p, sizeof(tag));
	}
	if (type == ETHER_IPV4 ? !packet_read_ipv4(p) : type != ETHER_IPV6 || !packet_read_ipv6(p))
		return 0;
	packet_read_ports(p);
	return 1;
}

/* Returns false for what is not IP. On the way in, the link's header has been taken off. */
DW_INLINE bool packet_read(struct packet *p, struct sk_buff *skb)
{
	p->at = dw_address(skb->data);
	p->left = skb->len;
	p->readable = skb->len - skb->data_len;
	if (!p->is_inbound)
		packet_advance(p, dw_address(skb->head) + skb->network_header - p->at);
	p->flow.netns = skb->dev->nd_net.net->ns.inum;
	return packet_read_headers(p, bpf_ntohs(skb->protocol));
}

/* packet.h - a packet as the kernel had it when it dropped it. BPF code fills this in. */
#pragma once

#include <linux/types.h>

#define DEVICE_NAME 16
#define PACKET_HEADERS 96

/* How far it had come. */
enum packet_stage {
	PACKET_SENT,	  /* by a socket of this namespace */
	PACKET_ARRIVED,	  /* and has no route yet */
	PACKET_FOR_HOST,  /* has a route to this namespace itself */
	PACKET_FORWARDED, /* has a route to another host */
};

struct packet_copy {
	__u8 headers[PACKET_HEADERS];		      /* from that of IP */
	char device[DEVICE_NAME], route[DEVICE_NAME]; /* where it is, and where its route leads */
	__u32 netns;
	__u32 length;		/* from the IP header */
	__u32 iif, oif;		/* 0 for none */
	__u32 mark;		/* for routing and the firewall */
	__u32 conntrack_status; /* the kernel's IPS_ bits */
	__u8 conntrack_info;	/* an enum ip_conntrack_info */
	__u8 is_tracked;	/* it has an entry in the conntrack table */
	__u8 version, protocol; /* of IP, and of the transport */
	__u8 transport, stage;	/* the offset of the transport's header, and an enum packet_stage */
	__u8 is_on_its_way, pad; /* it has been handed to the device of its route */
};

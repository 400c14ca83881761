/* flow.h - the two ends of a connection or a packet, as the network providers pass them on. */
#pragma once

#include "bpf/abi.h"

/* Seen from this host. An IPv4 address is the first word, also that of a dual-stack socket. */
struct flow {
	__u32 local[4], remote[4];
	__u32 netns; /* inode number */
	__u16 lport, rport;
	__u32 version, protocol;
} __attribute__((aligned(8)));

/* The start of the payload of each network provider. */
struct flow_payload {
	__u64 amount; /* D's arg0: an increment, or a length */
	const struct flow *flow;
	__u64 is_inbound;
	__u64 state; /* TCP's */
};

DW_PAYLOAD(flow);

/* The first four are for addresses and for ports. */
enum flow_part {
	FLOW_LOCAL,
	FLOW_REMOTE,
	FLOW_SOURCE,
	FLOW_DESTINATION,
	FLOW_VERSION,
	FLOW_PROTOCOL,
	FLOW_NETNS,
};

/* inet.h - what the two halves of the ip, tcp, udp and udplite providers share. */
#pragma once

#include "track/socket/flow.h"

/* Each protocol's receive follows its send. */
enum inet_probe {
	INET_IP_SEND,
	INET_IP_RECEIVE,
	INET_TCP_SEND,
	INET_TCP_RECEIVE,
	INET_UDP_SEND,
	INET_UDP_RECEIVE,
	INET_UDPLITE_SEND,
	INET_UDPLITE_RECEIVE,
	INET_ACCEPT_ESTABLISHED,
	INET_ACCEPT_REFUSED,
	INET_CONNECT_ESTABLISHED,
	INET_CONNECT_REFUSED,
	INET_CONNECT_REQUEST,
	INET_STATE_CHANGE,
};

struct inet_payload {
	struct flow_payload common;
	__u64 from_state;
	const char *device; /* its name */
	__u64 ip_length;
	__u64 tcp_flags, seq, ack;
};

DW_PAYLOAD(inet);

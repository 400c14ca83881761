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

enum inet_arg {
	INET_ARG_FROM_STATE = FLOW_ARG_OWN,
	INET_ARG_DEVICE, /* the address of its name */
	INET_ARG_IP_LENGTH,
	INET_ARG_TCP_FLAGS,
	INET_ARG_SEQ,
	INET_ARG_ACK,
};

/* net.h - the net provider's probes, and the limits that both of its halves apply. */
#pragma once

#include "track/socket/flow.h"

/* A round trip has grown if it takes so many nanoseconds, and so many times its least. */
#define LEAST_GROWN_RTT 100000000ULL
#define RTT_GROWTH 4

enum net_probe {
	NET_REFUSED,
	NET_NO_ANSWER,
	NET_FAILED,
	NET_QUEUE_FULL,
	NET_NO_PORT,
	NET_RESET,
	NET_STALLED,
	NET_LINK_DOWN,
	NET_UDP_LOST,
	NET_ONGOING,
	NET_RECOVERED,
	NET_SOCKET_PROBES, /* add this for the probe of the same name in the module `call` */
};

/* lib/net.d has the same numbers. */
enum net_flag {
	NET_HAS_FAILED = 1,    /* the connection or the call is over */
	NET_IS_CLIENT = 2,     /* the actor has opened the connection */
	NET_WAS_WAITING = 4,   /* for a reply, when the connection ended */
	NET_PEER_CAUSES = 8,   /* the subject is to blame */
	NET_ACTOR_CAUSES = 16, /* the actor is */
	NET_IS_LOCAL = 32,     /* the cause is on this machine */
	NET_HAS_PEER = 64,     /* the subject is the process at the other end, or nearest to it */
	NET_IS_DATAGRAM = 128,
	NET_IS_OPENING = 256, /* it waits in its handshake */
};

/* It starts as a struct flow_payload does. */
struct net_payload {
	__u64 count;
	const struct flow *flow;
	__u64 ns, flags;
	const char *kind, *cause, *reason;
	const char *local, *remote, *service;
};

DW_PAYLOAD(net);

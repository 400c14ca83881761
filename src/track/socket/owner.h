/* owner.h - what the socket tracker keeps, for its two halves and for those of its users. */
#pragma once

#include "track/socket/flow.h"

#define NO_FD (-1)

enum owner_flag {
	OWNER_TCP = 1,
	OWNER_INHERITED = 2, /* it owns the listener, and no accept has been seen */
	OWNER_CLOSED = 4,    /* it has closed the socket or shut it down */
	OWNER_STALE = 8,     /* it no longer holds the socket, so a search has been asked for */
	OWNER_NEW = 16,	     /* the connection began without addresses, and has not been reported */
	OWNER_INDEXED = 32,  /* `flow` is in the index */
	OWNER_DUAL_STACK = 64, /* and so is its IPv4 twin */
	OWNER_QUERIED = 128,   /* an event waits for the result of the search */
};

/* One socket's entry. */
struct owner {
	struct dw_who who; /* all zero for nobody */
	struct flow flow;
	__u64 task, sock, inode;
	__u64 stale_since; /* when `who` was last found not to hold the socket */
	/* TCP's counts when the socket was first seen. */
	__u32 segments_before, retrans_before, dsacks_before;
	__s32 fd;
	__u32 flags;
};

/* Names a socket whose owner is being looked for, also after the socket has gone. */
struct owner_query {
	struct flow flow;
	__u64 sock, inode;
	__u64 asked_at; /* 0 if there is nothing to wait for */
};

struct socket_settings {
	__u32 tracker; /* its number, for messages */
	__u32 indexes, sees_calls;
	__u32 sweep_after; /* a sweep is due after this many new sockets that are not TCP's */
};

enum socket_job {
	SOCKET_SEARCH,
	SOCKET_SWEEP,
};

/* From any hook to the tracker's C half. */
struct socket_message {
	struct dw_header header;
	__u64 job;
};

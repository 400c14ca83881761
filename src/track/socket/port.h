/* port.h - a socket that waits for whoever comes. Both halves of a provider read this. */
#pragma once

#include "track/socket/flow.h"

#define UNIX_NAME 112

struct port {
	struct flow flow; /* of a Unix socket, only the namespace */
	struct dw_who owner;
	__u64 sock, inode;
	__u64 file; /* the dentry of a Unix socket that has a path */
	__u32 is_dual_stack;
	__u32 limit;	      /* a listener's backlog, or the bytes of a datagram socket's buffer */
	__u32 queued;	      /* connections that wait to be accepted */
	__u32 somaxconn;      /* of its namespace */
	__u32 drops;	      /* since a TCP listener was made */
	__u32 is_wanted;      /* its owner passes the filters */
	char name[UNIX_NAME]; /* of a Unix socket; an abstract one starts with @ */
};

/* sighting.h - what the BPF half of the net provider tells the C half, which judges it. */
#pragma once

#include "track/socket/drop.h"
#include "track/socket/lineage.h"
#include "track/socket/owner.h"
#include "track/socket/port.h"

#define ERROR_OF_A_RULE (-1) /* a routing rule has failed the call, and that decides the errno */

enum sighting_kind {
	/* A scan finds these. */
	SEEN_LISTENER,
	SEEN_WAITING, /* a connection that cannot get its data through at once */
	SEEN_SOUGHT,  /* one with the ports that are in the map `sought` */

	SEEN_GIVEN_UP, /* a connection ends in its handshake, or at a timeout */
	SEEN_NO_PORT,
	SEEN_RESET_RECEIVED,
	SEEN_RESET_SENT,
	SEEN_CALL_FAILED,
	SEEN_CONNECTED, /* to a place to which a connection has failed before */
	SEEN_BUFFER_FULL,
	SEEN_LINK_DOWN,
	SEEN_LINK_HUNG,
};

struct link {
	char name[DEVICE_NAME];
	__u32 index; /* 0 if the device is not known */
	__u32 carrier_losses;
	__u32 netns_cookie; /* which is never used again, unlike the namespace's inode */
	__u8 is_up, has_carrier, is_loopback, pad;
};

/* The state of a TCP connection. Sizes are in bytes, and times in nanoseconds. */
struct connection {
	__u64 silent_for; /* since the peer last acknowledged something; 0 if that is not known */
	__u64 sent_ago, rtt, least_rtt;
	__u64 acknowledged; /* in all */
	__u32 first_unacknowledged, in_flight, unsent, unread, window, mss;
	__u8 state, timeouts, probes;
	__u8 uses_nagle, has_sacks, has_received;
	__u8 is_held;	   /* a packet has yet to leave the queues of this host */
	__u8 awaits_reply; /* it has sent data since it last received some */
	__u8 has_ephemeral_port;
	__u32 segments; /* of data that it has sent, without resends */
};

enum ending_kind {
	ENDING_UNKNOWN,
	ENDING_CLOSED, /* in good order */
	ENDING_ABORTED,
	ENDING_DESTROYED, /* by another process, as with "ss -K" */
	ENDING_UNREAD,
	ENDING_UNACCEPTED,
	ENDING_LATE_DATA,
	ENDING_TIMEOUT,
	ENDING_NO_MEMORY,
	ENDING_BAD_PACKET,
};

/* How a socket on this machine has ended its connection. */
struct ending {
	struct dw_who owner;
	__u32 number; /* the sequence number that its peer expects next, which NAT leaves alone */
	__u16 lport, rport;
	__u32 kind, unread;	  /* the latter may be data that came after the close */
	__u32 is_exiting, status; /* as wait(2) gives it */
};

/* Events that repeat share one of these. */
struct burst {
	__u64 second, last_time;
	__u64 sent;    /* in that second */
	__u64 skipped; /* ever */
};

struct sighting {
	struct dw_header header;
	__u32 kind;
	__s32 error; /* of a call, it is 0 if unknown, and can be ERROR_OF_A_RULE */
	__u64 sock;
	struct flow flow;
	struct connection tcp;
	__u32 is_unknown; /* then `owner` is the last process that was known to have the socket */
	__u32 is_send;	  /* the call that failed was no connect */
	struct owner_query query;
	struct link link;

	/* Set if more of its kind in this second will only be counted, in the map `bursts`. */
	__u64 burst, skipped;

	struct drop drop;    /* the last of this connection's packets that was dropped here */
	__u64 may_miss_drop; /* the time at which another connection's took its place */
	union {
		struct port port;
		struct ending ending;
		struct {
			char name[UNIX_NAME];
			__u64 file;	     /* the dentry to which that leads, or 0 */
			__u32 may_be_denied; /* by the file's mode */
		};
		struct {
			__u64 destination; /* as in struct dialler_key */
			__u32 lowest, highest, time_waits;
		} range;
	};
	struct lineage owner;
};

/* A listener and a sought connection need no more than this. */
#define SHORT_SIGHTING (__builtin_offsetof(struct sighting, owner) + sizeof(struct dw_who_node))

/* Who has connected to one address and port, by name, as there may be a process for each time. */
struct dialler_key {
	__u64 destination;
	char name[DW_NAME_MAX];
};

#define MOST_DIALLERS 1024

struct dialler {
	struct dw_who last;
	__u64 count, has_namesakes;
};

/* A closed connection keeps its port for 60 s, which so many periods always cover. */
#define DIAL_PERIOD 12000000000ULL
#define DIAL_PERIODS 6

/* A value of the map `diallers`. Its counts are by the number of the period. */
struct dial_history {
	struct dw_who last;
	__u64 has_namesakes;
	struct {
		__u32 period, count;
	} recent[DIAL_PERIODS];
};

/* A key of the map `sought`. A local port of 0 stands for any. */
#define SOUGHT_KEY(lport, rport) ((__u32)(lport) << 16 | (rport))

#define MOST_HOMES 8

/* What the C half asks of "on_task" and "on_address". */
struct net_query {
	struct flow flow; /* a local address, or only a namespace */
	__u32 tgid;
	__u32 home_count, homes[MOST_HOMES]; /* the answer: the namespaces that have the address */
};

struct thread_row {
	struct dw_who who;
	__u32 state;
	__s32 call; /* its id in the table of calls, or -1 */
};

struct net_settings {
	__u32 reset_has_reason, reset_for_memory; /* the latter is an enum sk_rst_reason */
	__u32 sees_calls, sees_recoveries;
	__u32 connect_consumes; /* the packet of a Unix socket that fails; else it drops it */
};

/* mib.h - what the two halves of the mib provider share. */
#pragma once

#include "track/socket/owner.h"

enum mib_probe {
	MIB_RETRANSMITTED,
	MIB_SPURIOUS,
	MIB_TIMEOUT,
	MIB_DROPPED,
	MIB_FIRST_SAMPLED,
};

struct mib_payload {
	struct flow_payload common;
	__u64 kind; /* an enum resend_kind */
	__s64 rtt;  /* in nanoseconds, or -1 */
	__u64 is_sampled;
	__u64 segments;
};

DW_PAYLOAD(mib);

/* resend_string in lib/net.d has their words. */
enum resend_kind {
	RESEND_NONE,
	RESEND_SYN,
	RESEND_SYN_ACK,
	RESEND_FAST,
	RESEND_LOSS_PROBE,
	RESEND_TIMEOUT,
	RESEND_PATH_MTU,
	RESEND_NOT_SENT,
	RESEND_KEEPALIVE,
	RESEND_ZERO_WINDOW,
};

struct mib_settings {
	__u32 retransmit_has_error; /* the tracepoint also fires for a retransmit that failed */
};

struct mib_event {
	struct flow flow;
	__u32 count, rtt_us;
	__u32 segments; /* of data, sent since the last retransmit */
	__u8 probe, state, kind, error;
};

/* An event for the C half to fire. A header alone says that there are sockets to poll. */
struct mib_message {
	struct dw_header header;
	struct mib_event event;
	struct dw_who owner;
	__u64 is_unknown; /* then `owner` is the last process that was known to have the socket */
	struct owner_query query;
};

/* A task that passes the filters, and its network namespace. */
struct netns_member {
	__u32 netns;
	__s32 tid;
	__u32 is_new; /* the namespace is younger than the watch, and this is its first mention */
};

/* Sets all but the parties and the flow. */
static inline void mib_describe(struct dw_fire *fire, const struct mib_event *e)
{
	fire->probe = e->probe;
	fire->error = e->error;
	flow_payload(fire)->amount = e->count;
	flow_payload(fire)->state = e->state;
	mib_payload(fire)->segments = e->segments;
	mib_payload(fire)->kind = e->kind;
	mib_payload(fire)->rtt = e->rtt_us ? e->rtt_us * 1000LL : -1;
}

/* mib:tcp:count: retransmits and timeouts, from hooks that a healthy stream never reaches. */
#include "provider/mib/mib.h"
#include "provider/mib/snmp.bpf.h"
#include "track/socket/owner.bpf.h"

#include <asm/errno.h>

#define CA_RECOVERY 3
#define CA_LOSS 4
#define MAX_RETRANSMITTING 65536
#define MAX_POLLED 4096		  /* a poll steps through as many buckets, however few are in use */
#define POLLED_FOR 10000000000ULL /* after a retransmit, in nanoseconds */

DW_SETTINGS(struct mib_settings, settings);

/* How much of a socket's own counts has been reported. Only a socket that has retransmitted has
 * one. */
struct reported {
	__u64 retrans, spurious;
	__u32 segments;
	__u32 for_path_mtu; /* why it is in TCP_CA_Loss, if not for a timeout */
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_RETRANSMITTING);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct reported));
} retrans_counts SEC(".maps");

/* The sockets that have retransmitted lately, and until when they are polled. One that finds no
 * room is looked at with its next event, and at the end. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_POLLED);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} polled SEC(".maps");

/* For each peer that has been resent to: the segments of connections that have ended since. So a
 * resend is set against the short connections that went well, too. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_POLLED);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} traffic SEC(".maps");

__u32 has_resent;
__u32 is_polling; /* the C half knows that there is something to poll */

/* Leaves the event to the C half, which can wait for a search for the owner. */
DW_ROUTINE long post(__u64 sock, struct mib_event *e)
{
	if (!e || !dw_enabled(e->probe))
		return 0;

	__u64 owner = owner_of(sock);
	struct mib_message *m = (struct mib_message *)dw_scratch();

	if (!m)
		return 0;
	m->event = *e;
	m->query.asked_at = 0;
	m->is_unknown = owner == DW_PARTY_UNKNOWN;
	if (m->is_unknown) {
		owner_query_begin(&m->query, sock, &e->flow);
		owner = owner_party(owner_entry(sock));
	}
	dw_who(&m->owner, owner);
	dw_post(m, sizeof(*m));
	dw_release((struct dw_str *)m);
	return 0;
}

DW_INLINE void report(void *ctx, __u64 sock, struct mib_event *e, __u32 probe)
{
	struct dw_fire fire = {};

	if (!dw_enabled(probe))
		return;
	e->probe = probe;
	fire.actor = owner_of(sock);
	if (fire.actor == DW_PARTY_UNKNOWN) {
		post(sock, e);
		return;
	}
	mib_describe(&fire, e);
	fire.probe = probe;
	flow_payload(&fire)->flow = dw_pointer(&e->flow);
	dw_fire(ctx, &fire, NULL);
}

DW_ROUTINE long describe(struct mib_event *e, __u64 sock)
{
	if (!e)
		return 0;
	flow_of(&e->flow, sock);
	e->count = 1;
	e->state = sock_state(sock);
	e->rtt_us = NET_READ(tcp_sock, sock, srtt_us) >> 3;
	return 0;
}

DW_INLINE void keep_polled(__u64 sock)
{
	union {
		__u64 until;
		struct dw_header wakeup;
	} u = { bpf_ktime_get_ns() + POLLED_FOR }; /* the stack is short */

	if (!dw_enabled(MIB_SPURIOUS))
		return;
	bpf_map_update_elem(&polled, &sock, &u.until, BPF_ANY);
	if (!is_polling && !__sync_lock_test_and_set(&is_polling, true))
		dw_post(&u.wakeup, sizeof(u.wakeup));
}

/* Starts the socket's entry with these counts, which will not be reported. */
DW_ROUTINE long start_counting(__u64 sock, __u64 retrans, __u64 spurious)
{
	const struct owner *o = owner_entry(sock);
	struct reported t = { retrans, spurious,
			      o ? o->segments_before : NET_READ(tcp_sock, sock, data_segs_out) };
	int error = dw_insert(&retrans_counts, &sock, &t);

	if (error && error != -EEXIST)
		dw_lose(DW_LOSS_ENTRY);
	return 0;
}

/* Returns how far a counter has grown since it was last reported. If the poll and a hook look at
 * once, only one of them gets the increase. */
DW_INLINE __u32 claim_increase(__u64 *reported, __u32 now)
{
	__u64 before = *reported;

	if ((__s32)(now - before) <= 0 ||
	    __sync_val_compare_and_swap(reported, before, now) != before)
		return 0;
	return now - before;
}

/* Reports what the socket's counters show and no tracepoint has: retransmits that the peer calls
 * spurious with a DSACK, and those that failed inside this host. The caller is about to report up
 * to `fresh` retransmits itself, and is given how many of those are new. */
DW_ROUTINE long report_missed(__u64 sock, __u64 fresh)
{
	__u32 retrans = NET_READ(tcp_sock, sock, total_retrans);
	struct mib_event e = {};

	if (!retrans)
		return 0;

	struct reported *t = bpf_map_lookup_elem(&retrans_counts, &sock);

	if (!t) {
		/* Retransmits from before the socket was first seen are older than the watch. */
		const struct owner *o = owner_entry(sock);

		if (o && o->retrans_before <= retrans)
			start_counting(sock, o->retrans_before, o->dsacks_before);
		else
			start_counting(sock, retrans > fresh ? retrans - fresh : 0,
				       NET_READ(tcp_sock, sock, dsack_dups));
		t = bpf_map_lookup_elem(&retrans_counts, &sock);
	}
	if (!t)
		return 0;

	__u32 spurious = NET_READ(tcp_sock, sock, dsack_dups);

	spurious = spurious <= retrans ? claim_increase(&t->spurious, spurious) : 0;
	retrans = claim_increase(&t->retrans, retrans);
	if (retrans)
		keep_polled(sock);
	if (spurious || retrans > fresh)
		describe(&e, sock);
	if (spurious) {
		e.probe = MIB_SPURIOUS;
		e.count = spurious;
		post(sock, &e);
	}
	if (retrans <= fresh)
		return retrans;
	e.probe = MIB_RETRANSMITTED;
	e.count = retrans - fresh;
	/* If the tracepoint fires for failures too, the hook was skipped, so the kind is unknown.
	 */
	e.kind = settings.retransmit_has_error ? 0 : RESEND_NOT_SENT;
	post(sock, &e);
	return (long)fresh;
}

DW_INLINE __u32 kind_in_handshake(__u32 state)
{
	return state == STATE_SYN_SENT ? RESEND_SYN : state == STATE_SYN_RECV ? RESEND_SYN_ACK : 0;
}

DW_ROUTINE long kind_of_retransmit(__u64 sock)
{
	__u32 congestion = NET_READ_BITS(inet_connection_sock, sock, icsk_ca_state);
	__u32 kind = kind_in_handshake(sock_state(sock));
	struct reported *t = bpf_map_lookup_elem(&retrans_counts, &sock);

	if (kind)
		return kind;
	if (congestion == CA_LOSS)
		return t && t->for_path_mtu ? RESEND_PATH_MTU : RESEND_TIMEOUT;
	return congestion == CA_RECOVERY ? RESEND_FAST : RESEND_LOSS_PROBE;
}

DW_INLINE __u64 peer_key(const struct flow *f)
{
	return dw_mix(dw_mix(f->netns, ((const __u64 *)f->remote)[0]),
		      ((const __u64 *)f->remote)[1]);
}

/* Returns how many segments of data the socket has sent since the last call, and those that have
 * ended meanwhile with the same peer. */
DW_ROUTINE long claim_segments(__u64 sock, __u64 peer)
{
	struct reported *t = bpf_map_lookup_elem(&retrans_counts, &sock);
	__u64 *others = bpf_map_lookup_elem(&traffic, &peer);

	has_resent = true;
	if (!others)
		dw_insert(&traffic, &peer, &(__u64){ 0 });
	if (!t)
		return 0;

	__u32 before = t->segments;

	t->segments = NET_READ(tcp_sock, sock, data_segs_out);
	return t->segments - before + (others ? __sync_lock_test_and_set(others, 0) : 0);
}

DW_ROUTINE long leave_segments(__u64 sock)
{
	const struct reported *t = bpf_map_lookup_elem(&retrans_counts, &sock);
	const struct owner *o = owner_entry(sock);
	struct flow f = {};

	flow_of(&f, sock);

	__u64 peer = peer_key(&f), *sum = bpf_map_lookup_elem(&traffic, &peer);

	if (sum && o)
		__sync_fetch_and_add(sum, NET_READ(tcp_sock, sock, data_segs_out) -
						  (t ? t->segments : o->segments_before));
	return 0;
}

DW_HOOK("tp_btf/tcp_retransmit_skb") int on_retransmit(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]);
	__u64 cb = dw_address((void *)ctx[1]) + bpf_core_field_offset(struct sk_buff, cb);
	__u32 count = report_missed(sock, NET_READ(tcp_skb_cb, cb, tcp_gso_segs));
	struct mib_event e = {};

	if (!count)
		return 0;
	describe(&e, sock);
	e.count = count;
	e.segments = claim_segments(sock, peer_key(&e.flow));
	e.kind = kind_of_retransmit(sock);
	if (settings.retransmit_has_error && (int)ctx[2]) {
		e.kind = RESEND_NOT_SENT;
		e.error = (int)ctx[2] < 0 ? -(int)ctx[2] : ENOBUFS;
	}
	report(ctx, sock, &e, MIB_RETRANSMITTED);
	return 0;
}

/* The kernel clears icsk_pending just before it runs the timer's handler. */
DW_INLINE bool timer_is_running(__u64 sock)
{
	return !NET_READ(inet_connection_sock, sock, icsk_pending);
}

/* This also fires for the answer to a repeated SYN, which is no timeout. The socket is the
 * listener, but with TCP Fast Open it is the new connection. */
DW_HOOK("tp_btf/tcp_retransmit_synack") int on_synack(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]), request = dw_address((void *)ctx[1]);
	struct mib_event e = { .count = 1, .state = STATE_SYN_RECV, .kind = RESEND_SYN_ACK };
	bool timed_out = !NET_READ(request_sock, request, rsk_timer.entry.pprev);

	if (sock_state(sock) != STATE_LISTEN) {
		timed_out = timer_is_running(sock);
		report_missed(sock, 1);
	}
	flow_of(&e.flow, request);
	if (timed_out)
		report(ctx, sock, &e, MIB_TIMEOUT);
	report(ctx, sock, &e, MIB_RETRANSMITTED);
	return 0;
}

/* The kernel does not count a timeout while the peer has merely closed its window. */
DW_INLINE bool window_is_zero(__u64 sock, __u32 state)
{
	return !NET_READ(tcp_sock, sock, snd_wnd) && sock_file(sock) && !kind_in_handshake(state);
}

DW_ROUTINE long note_cause_of_loss(__u64 sock, __u64 for_path_mtu)
{
	if (for_path_mtu && !NET_READ(tcp_sock, sock, total_retrans))
		start_counting(sock, 0, 0);

	struct reported *t = bpf_map_lookup_elem(&retrans_counts, &sock);

	if (t)
		t->for_path_mtu = for_path_mtu;
	return 0;
}

DW_HOOK("tp_btf/tcp_cong_state_set") int on_congestion(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]);
	struct mib_event e = {};
	__u32 state = sock_state(sock);

	/* A new connection starts with the count of its SYN-ACKs, which have been reported. So has
	 * all of a closed one's. */
	if (state != STATE_SYN_RECV && state != STATE_CLOSE)
		report_missed(sock, 0);
	if ((__u8)ctx[1] != CA_LOSS)
		return 0;
	note_cause_of_loss(sock, !timer_is_running(sock));
	describe(&e, sock);
	e.kind = kind_in_handshake(e.state);
	if (timer_is_running(sock) && !window_is_zero(sock, e.state) &&
	    !NET_READ(tcp_sock, sock, fastopen_rsk))
		report(ctx, sock, &e, MIB_TIMEOUT);
	return 0;
}

/* What the kernel was waiting for when it gave up. Plain data has no kind. */
DW_INLINE __u32 kind_of_drop(__u64 sock, __u32 state)
{
	__u32 sent = NET_READ(tcp_sock, sock, snd_nxt);

	if (NET_READ(tcp_sock, sock, snd_una) != sent)
		return window_is_zero(sock, state) ? RESEND_ZERO_WINDOW : kind_in_handshake(state);
	return NET_READ(tcp_sock, sock, write_seq) == sent ? RESEND_KEEPALIVE : RESEND_ZERO_WINDOW;
}

/* A timer that gives up leaves ETIMEDOUT, or else the last error that ICMP reported. */
DW_ROUTINE long describe_drop(struct mib_event *e, __u64 sock, __u64 state)
{
	int error = NET_READ(sock, sock, sk_err), soft = NET_READ(sock, sock, sk_err_soft);

	if (!e || error != (soft ? soft : ETIMEDOUT) || !timer_is_running(sock))
		return 0;
	describe(e, sock);
	e->state = state;
	e->kind = kind_of_drop(sock, state);
	return error;
}

DW_INLINE void forget(__u64 sock)
{
	/* Most sockets have no entry, and a look-up takes no lock. */
	if (bpf_map_lookup_elem(&retrans_counts, &sock) &&
	    !bpf_map_delete_elem(&retrans_counts, &sock))
		bpf_map_delete_elem(&polled, &sock);
}

DW_HOOK("tp_btf/inet_sock_set_state") int on_state(__u64 *ctx)
{
	__u64 sock = dw_address((void *)ctx[0]);
	__u32 from = ctx[1], to = ctx[2];
	struct mib_event e = {};

	if (from == to || ((struct sock *)ctx[0])->sk_protocol != PROTOCOL_TCP)
		return 0;
	if (from == STATE_CLOSE || from == STATE_LISTEN)
		forget(sock);
	else if (from != STATE_SYN_RECV)
		report_missed(sock, 0);
	else if (NET_READ(tcp_sock, sock, total_retrans)) /* SYN-ACKs, already reported */
		start_counting(sock, NET_READ(tcp_sock, sock, total_retrans), 0);

	if (to != STATE_CLOSE)
		return 0;
	if (has_resent)
		leave_segments(sock);
	forget(sock);

	long error = describe_drop(&e, sock, from);

	if (!error)
		return 0;
	if (e.kind != RESEND_KEEPALIVE && e.kind != RESEND_ZERO_WINDOW)
		report(ctx, sock, &e, MIB_TIMEOUT);
	e.error = error;
	report(ctx, sock, &e, MIB_DROPPED);
	return 0;
}

/* Polls only for DSACKs. The count of retransmits may include one whose hook has yet to run. */
DW_ROUTINE long poll_socket(__u64 sock)
{
	struct reported *t = bpf_map_lookup_elem(&retrans_counts, &sock);
	__u32 spurious = NET_READ(tcp_sock, sock, dsack_dups);
	struct mib_event e = { .probe = MIB_SPURIOUS };

	/* The socket may have gone unseen, if its last hook was nested. */
	if (!t || sock_protocol(sock) != PROTOCOL_TCP ||
	    spurious > NET_READ(tcp_sock, sock, total_retrans))
		return 0;
	spurious = claim_increase(&t->spurious, spurious);
	if (!spurious)
		return 0;
	describe(&e, sock);
	e.count = spurious;
	return post(sock, &e);
}

DW_CALLBACK long poll_step(void *map, __u64 *sock, const __u64 *until, const __u64 *now)
{
	poll_socket(*sock);
	if (*until < *now)
		bpf_map_delete_elem(map, sock);
	return 0;
}

DW_CALLBACK long last_poll_step(void *map, const __u64 *sock, struct reported *t, void *nothing)
{
	poll_socket(*sock);
	return 0;
}

/* Its argument is true at the end of the watch. Returns whether another poll is worth while. */
DW_HOOK("user") int on_poll(__u64 *ctx)
{
	__u64 now = bpf_ktime_get_ns();

	if (ctx[0])
		return bpf_for_each_map_elem(&retrans_counts, last_poll_step, NULL, 0) > 0;
	__sync_lock_test_and_set(&is_polling, false);
	if (bpf_for_each_map_elem(&polled, poll_step, &now, 0) <= 0)
		return false;
	is_polling = true;
	return true;
}

DW_PROVIDER(FLOW_ROUTINES);

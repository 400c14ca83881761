/* connects.bpf.h - connections that fail to come about, and the next that succeeds. */
#pragma once

#include "hook/call.bpf.h"
#include "provider/net/drops.bpf.h"

#define LEAST_WAIT (200 * MILLISECOND) /* a client that gives up sooner has changed its mind */
#define DNS_PORT 53
#define SOCKADDR_IN6 24

NET_TABLE(diallers, LRU_HASH, 1, sizeof(struct dialler_key), struct dialler);

/* Where connections have failed: by that place, and by the process and the port. The second is for
 * a client that goes on to the next address of a name. */
NET_TABLE(failed_places, LRU_HASH, 1, sizeof(__u64), struct flow);

__u32 has_inet_failed, has_unix_failed; /* until then, a success costs nothing */

DW_INLINE __u64 hash_attempt(const struct sighting *s, __u32 tgid)
{
	return dw_mix(tgid, s->flow.rport);
}

DW_ROUTINE long send_failure(struct sighting *s)
{
	if (!s)
		return 0;
	if (settings.sees_recoveries && !s->is_send) {
		__u64 key = hash_destination(s);
		struct flow f = s->flow;

		bpf_map_update_elem(&failed_places, &key, &f, BPF_ANY);
		key = hash_attempt(s, s->owner.node[0].who.image.tgid);
		if (f.version) {
			bpf_map_update_elem(&failed_places, &key, &f, BPF_ANY);
			has_inet_failed = true;
		} else {
			has_unix_failed = true;
		}
	}
	return sighting_send_or_count(s);
}

DW_ROUTINE long send_recovery(struct sighting *s, __u64 key, __u64 owner)
{
	struct flow *failed = bpf_map_lookup_elem(&failed_places, &key);

	if (!s || !failed || !sighting_set_owner(s, owner))
		return 0;
	s->flow = *failed;
	bpf_map_delete_elem(&failed_places, &key);
	return sighting_send_or_count(s);
}

/* A socket in TIME_WAIT has no owner, so those who use ports up are counted as they connect. */
DW_ROUTINE long count_dialler(__u64 destination, const struct dw_who *who)
{
	struct dialler_key key = { destination };

	if (!who)
		return 0;
	__builtin_memcpy(key.name, who->name, sizeof(key.name));

	struct dialler *d = bpf_map_lookup_elem(&diallers, &key);

	if (!d)
		return dw_insert(&diallers, &key, &(struct dialler){ *who, 1 });
	d->has_namesakes |= d->last.image.tgid != who->image.tgid;
	d->last = *who;
	d->count++;
	return 0;
}

DW_ROUTINE long note_connected(__u64 sock)
{
	const struct owner *o = owner_entry(sock);
	struct sighting *s = o ? sighting_new(SEEN_CONNECTED, sock) : NULL;

	if (!s)
		return 0;

	__u64 destination = hash_destination(s);

	count_dialler(destination, &o->who);
	if (has_inet_failed) {
		send_recovery(s, destination, owner_of(sock));
		send_recovery(s, hash_attempt(s, o->who.image.tgid), owner_of(sock));
	}
	sighting_free(s);
	return 0;
}

DW_ROUTINE long describe_range(struct sighting *s)
{
	if (!s)
		return 0;

	__u32 range = local_port_range(s->sock);

	s->kind = SEEN_NO_PORT;
	s->range.destination = hash_destination(s);
	s->range.lowest = (__u16)range;
	s->range.highest = range >> 16;
	s->range.time_waits = NET_READ(sock_common, s->sock, skc_net.net,
				       ipv4.tcp_death_row.tw_refcount.refs.counter) -
			      1;
	return 0;
}

/* A connection ends in its handshake, or with an error that is no reset. */
DW_ROUTINE long note_given_up(__u64 sock, __u64 state)
{
	struct sighting *s = sighting_new(SEEN_GIVEN_UP, sock);

	if (!s)
		return 0;

	bool is_wanted = sighting_set_owner(s, owner_of(sock));

	if (!s->flow.lport) {
		describe_range(s);
		s->error = EADDRNOTAVAIL;
	} else if (is_wanted) {
		s->error = NET_READ(sock, sock, sk_err);
		connection_describe(s, state);
		drop_recall(s);
		is_wanted = s->error || (s->tcp.in_flight && s->tcp.silent_for >= LEAST_WAIT);
	}
	if (is_wanted)
		send_failure(s);
	sighting_free(s);
	return 0;
}

/* Replaces the remote end by the struct sockaddr at this address of the process. */
DW_ROUTINE long read_destination(struct sighting *s, __u64 address, __u64 size)
{
	struct {
		__u16 family;
		__be16 port;
		__u32 four, six[4];
	} to = {};

	if (!s || !address)
		return 0;
	bpf_probe_read_user(&to, offsetof(typeof(to), six), (void *)address);
	if (to.family == DW_AF_UNIX) {
		unix_name_read(s->name, address, (__u32)size, true);
		return 0;
	}
	if (to.family == DW_AF_INET6)
		bpf_probe_read_user(&to, SOCKADDR_IN6, (void *)address);
	else if (to.family != DW_AF_INET)
		return 0;

	__u32 version = to.family == DW_AF_INET || is_mapped(to.six) ? 4 : 6;

	if (version != s->flow.version)
		__builtin_memset(s->flow.local, 0, sizeof(s->flow.local));
	s->flow.version = version;
	s->flow.rport = bpf_ntohs(to.port);
	__builtin_memcpy(s->flow.remote, to.six, sizeof(to.six));
	if (version == 4) {
		s->flow.remote[0] = to.family == DW_AF_INET ? to.four : to.six[3];
		s->flow.remote[2] = s->flow.remote[3] = 0;
	}
	return 0;
}

DW_INLINE void read_message_destination(struct sighting *s, struct dw_fire *fire)
{
	__u64 header[2] = {}; /* the start of a struct msghdr */

	bpf_probe_read_user(header, sizeof(header), (void *)dw_call_arg(fire, 1));
	if (call_payload(fire)->call & DW_CALL_COMPAT)
		read_destination(s, (__u32)header[0], header[0] >> 32);
	else
		read_destination(s, header[0], header[1]);
}

DW_INLINE bool is_lack_of_route(int error)
{
	return error == ENETUNREACH || error == EHOSTUNREACH || error == ENETDOWN ||
	       error == EACCES || error == EPERM || error == EINVAL || error == EADDRNOTAVAIL;
}

/* Whether the call's failure is the network's, and no change of state has told of it. The C
 * library connects datagram sockets only to see which addresses it can reach. */
DW_ROUTINE long is_news(const struct sighting *s, __u64 call)
{
	if (!s)
		return false;
	if (dw_call_in(call, CALL_BINDS))
		return s->error == EADDRINUSE && s->flow.version && !s->flow.rport;
	if (!s->flow.version)
		return s->name[0] && (s->error == ECONNREFUSED || s->error == ENOENT ||
				      (s->error == EAGAIN && !s->is_send &&
				       NET_READ(sock, s->sock, sk_type) == TYPE_STREAM));
	if (!s->flow.rport)
		return false;
	if (s->flow.protocol == PROTOCOL_UDP && s->is_send)
		return is_lack_of_route(s->error) || s->error == ECONNREFUSED;
	if (s->flow.protocol == PROTOCOL_UDP)
		return is_lack_of_route(s->error) && s->flow.rport == DNS_PORT &&
		       s->flow.version == 4;

	const struct owner *o = owner_entry(s->sock);

	return !s->is_send && is_lack_of_route(s->error) && !(o && o->flags & OWNER_TCP) &&
	       sock_is_tcp(s->sock);
}

DW_ROUTINE long note_call(struct dw_fire *fire, __u64 error)
{
	if (!fire)
		return 0;

	__u64 call = call_payload(fire)->call;
	__u64 sock = socket_of_file(dw_own_file((int)dw_call_arg(fire, 0)));
	struct sighting *s = sock ? sighting_new(SEEN_CALL_FAILED, sock) : NULL;

	if (!s)
		return 0;
	s->error = (int)error;
	s->is_send = !dw_call_in(call, CALL_CONNECTS);
	s->flow.netns = NET_READ(sock_common, sock, skc_net.net, ns.inum);
	if (dw_call_in(call, CALL_CONNECTS | CALL_BINDS))
		read_destination(s, dw_call_arg(fire, 1), dw_call_arg(fire, 2));
	else if (dw_call_decoder(call) == DECODE_SENDTO)
		read_destination(s, dw_call_arg(fire, 4), dw_call_arg(fire, 5));
	else if (dw_call_in(call, CALL_SENDS))
		read_message_destination(s, fire);
	if (!error && !s->flow.version) {
		s->kind = SEEN_CONNECTED;
		send_recovery(s, hash_destination(s), dw_current());
	} else if (is_news(s, call) && sighting_set_owner(s, dw_current())) {
		if (dw_call_in(call, CALL_BINDS))
			describe_range(s);
		else if (error == EPERM)
			drop_recall_one(s, sock);
		send_failure(s);
	}
	sighting_free(s);
	return 0;
}

/* A failure at once, and any of a Unix socket, passes no tracepoint but this one. */
DW_HOOK("tp_btf/sys_exit") int on_call(__u64 *ctx)
{
	int error = -(int)ctx[1];

	if (!dw_rarely(dw_call_may_have_failed(ctx[1]) || (!error && has_unix_failed)))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs)), classes = CALL_CONNECTS;

	if (error == EADDRINUSE)
		classes = CALL_BINDS;
	else if (error == ECONNREFUSED)
		classes |= CALL_SENDS | CALL_WRITES | CALL_RECEIVES | CALL_READS;
	else if (is_lack_of_route(error))
		classes |= CALL_SENDS | CALL_WRITES;
	if (!dw_call_in(call, classes) || error == EINPROGRESS)
		return 0;

	struct dw_fire fire = {};

	dw_call_entered(&fire, task, regs, call);
	note_call(&fire, error);
	return 0;
}

/* Firing a trouble, once or for a flood. */
#include "provider/net/watch.h"

#include "track/socket/socket.h"

#include <bpf/bpf.h>
#include <stdarg.h>
#include <stdio.h>

#define MOST_FLOODS 4096
#define FLOOD_OVER_AFTER (3 * NS_PER_SEC)

/* What a firing's arguments point to. The owner comes first, where DW_USER_ANCESTRY has it. */
struct trouble_data {
	struct lineage owner;
	struct flow flow;
	char kind[32], cause[32];
	char local[ENDPOINT_TEXT], remote[ENDPOINT_TEXT], service[ENDPOINT_TEXT];
	char reason[sizeof(((struct trouble *)0)->reason)];
};

_Static_assert(sizeof(struct trouble_data) <= sizeof(((struct dw_user_fire *)0)->data), "fits");

struct flood {
	uint64_t key;
	uint64_t skipped; /* the BPF half's count, as far as it has been taken */
	uint64_t untold, told, last_time;
	bool is_silent;
	struct trouble trouble;
};

const char *const net_kinds[] = {
	[NET_REFUSED] = "refused",	 [NET_NO_ANSWER] = "no-answer", [NET_FAILED] = "failed",
	[NET_QUEUE_FULL] = "queue-full", [NET_NO_PORT] = "no-port",	[NET_RESET] = "reset",
	[NET_STALLED] = "stalled",	 [NET_LINK_DOWN] = "link-down", [NET_UDP_LOST] = "udp-lost",
	[NET_ONGOING] = "ongoing",	 [NET_RECOVERED] = "recovered",
};

#define SET_TEXT(array, text) snprintf(array, sizeof(array), "%s", text)

void trouble_set_service(struct net_watch *w, struct trouble *t, const struct flow *local_end)
{
	SET_TEXT(t->service,
		 endpoint_words(&w->words, local_end->local, local_end->version, local_end->lport));
}

void trouble_begin(struct net_watch *w, struct trouble *t, enum net_probe kind,
		   const struct sighting *s)
{
	const struct flow *f = &s->flow;
	bool is_server = s->tcp.state && s->tcp.state != TCP_SYN_SENT &&
			 (!s->tcp.has_ephemeral_port || listener_is_at(w, f));

	*t = (struct trouble){ kind,
			       .cause = "unknown",
			       .flags = is_server ? 0 : NET_IS_CLIENT,
			       .error = s->error,
			       .time = s->header.time,
			       .count = 1,
			       .flow = *f,
			       .owner = s->owner,
			       .is_unknown = s->is_unknown };
	if (f->version && f->lport)
		SET_TEXT(t->local, endpoint_words(&w->words, f->local, f->version, f->lport));
	if (f->version && f->rport)
		SET_TEXT(t->remote, endpoint_words(&w->words, f->remote, f->version, f->rport));
	else if (s->kind == SEEN_CALL_FAILED || s->kind == SEEN_CONNECTED)
		snprintf(t->remote, sizeof(t->remote), "%.*s", UNIX_NAME, s->name);
	memcpy(t->service, is_server ? t->local : t->remote, sizeof(t->service));
}

void trouble_say(struct trouble *t, const char *format, ...)
{
	size_t at = strlen(t->reason);
	va_list args;

	va_start(args, format);
	vsnprintf(t->reason + at, sizeof(t->reason) - at, format, args);
	va_end(args);
}

#define IN_DATA(member) ((const void *)offsetof(struct trouble_data, member))

void trouble_fire(struct net_watch *w, const struct trouble *t, enum net_probe probe)
{
	struct dw_user_fire u = {
		.fire = { probe + (t->is_from_call ? NET_SOCKET_PROBES : 0), t->error, t->time },
		.subject = t->peer,
		.data_args = DW_IN_DATA(net, flow) | DW_IN_DATA(net, kind) |
			     DW_IN_DATA(net, cause) | DW_IN_DATA(net, reason) |
			     DW_IN_DATA(net, local) | DW_IN_DATA(net, remote) |
			     DW_IN_DATA(net, service),
	};
	struct trouble_data data = { t->owner, t->flow };

	if (t->is_unknown && socket_is_outside(w->hooks, &t->owner.node[0].who))
		return;
	u.fire.actor = t->owner.node[0].who.image.tgid ? DW_USER_ANCESTRY : 0;
	if (t->is_unknown) {
		u.fire.actor = DW_USER_GIVEN;
		u.actor.marks = DW_MARK_UNKNOWN;
		u.subject = t->owner.node[0].who;
	}
	u.fire.subject =
		u.subject.image.tgid && !(u.subject.marks & DW_MARK_OURS) ? DW_USER_GIVEN : 0;

	bool has_peer = u.fire.subject && !t->is_unknown && t->kind != NET_LINK_DOWN;

	SET_TEXT(data.kind, net_kinds[t->kind]);
	SET_TEXT(data.cause, t->cause);
	SET_TEXT(data.local, t->local);
	SET_TEXT(data.remote, t->remote);
	SET_TEXT(data.service, t->service);
	SET_TEXT(data.reason, t->reason);
	memcpy(u.data, &data, sizeof(data));
	*net_payload(&u.fire) = (struct net_payload){
		t->count,	 IN_DATA(flow),
		t->ns,		 has_peer ? t->flags | NET_HAS_PEER : t->flags & ~NET_PEER_CAUSES,
		IN_DATA(kind),	 IN_DATA(cause),
		IN_DATA(reason), IN_DATA(local),
		IN_DATA(remote), IN_DATA(service),
	};
	hooks_fire(w->hooks, &u);
}

void flood_follow(struct net_watch *w, const struct trouble *t, const struct sighting *s)
{
	struct flood *f = hash_find(&w->floods, &s->burst, sizeof(s->burst));

	if (!s->burst)
		return;
	if (!f && w->floods.count == MOST_FLOODS) {
		hooks_lose(w->hooks, DW_LOSS_ENTRY, 1);
		return;
	}
	if (!f) {
		f = xcalloc(1, sizeof(*f));
		f->key = s->burst;
		f->skipped = s->skipped;
		f->told = now_ns();
		hash_insert(&w->floods, &f->key, sizeof(f->key), f);
	}
	f->last_time = s->header.time;
	f->is_silent = !t;
	if (t)
		f->trouble = *t;
}

void trouble_tell(struct net_watch *w, const struct trouble *t, const struct sighting *s)
{
	trouble_fire(w, t, t->kind);
	flood_follow(w, t, s);
}

/* The line stands for many connections, so it has no port of a client. */
static void tell_flood(struct net_watch *w, struct flood *f)
{
	struct trouble t = f->trouble;

	t.count = f->untold;
	t.ns *= t.count;
	t.time = f->last_time;
	*(t.flags & NET_IS_CLIENT ? t.local : t.remote) = '\0';
	if (!f->is_silent)
		trouble_fire(w, &t, t.kind);
	f->untold = 0;
}

void flood_count(struct net_watch *w, const struct trouble *t, const struct sighting *s)
{
	struct flood *f = hash_find(&w->floods, &s->burst, sizeof(s->burst));

	/* A socket that has been closed since is still its last owner's. */
	if (f && s->sock && t->is_unknown)
		t = &f->trouble;
	/* The port has changed hands, and what came before this is the former owner's. */
	if (f && f->trouble.owner.node[0].who.image.tgid != t->owner.node[0].who.image.tgid) {
		f->untold += s->skipped - MIN(s->skipped, f->skipped);
		f->skipped = MAX(f->skipped, s->skipped);
		if (f->untold)
			tell_flood(w, f);
	}
	flood_follow(w, t, s);
	f = hash_find(&w->floods, &s->burst, sizeof(s->burst));
	if (f)
		f->untold++;
}

void floods_tell(struct net_watch *w, bool is_over)
{
	uint64_t now = now_ns();

	hash_each(entry, &w->floods) {
		struct flood *f = entry->value;
		struct burst b;

		if (now < f->told + TELL_EVERY && !is_over)
			continue;
		f->told = now;
		if (bpf_map_lookup_elem(hooks_map_fd(w->hooks, "bursts"), &f->key, &b) == 0) {
			f->untold += b.skipped >= f->skipped ? b.skipped - f->skipped : b.skipped;
			f->skipped = b.skipped;
			f->last_time = MAX(f->last_time, b.last_time);
		}
		if (f->untold)
			tell_flood(w, f);
		else if (now > f->last_time + FLOOD_OVER_AFTER)
			free(hash_remove(&w->floods, &f->key, sizeof(f->key)));
	}
}

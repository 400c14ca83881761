/* Connections and datagrams that fail without a wait. */
#include "provider/net/watch.h"

#include "system/network/route.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>

void failure_begin(struct net_watch *w, struct trouble *t, enum net_probe kind,
		   const struct sighting *s)
{
	trouble_begin(w, t, kind, s);
	t->flags |= NET_HAS_FAILED | (s->is_send ? NET_IS_DATAGRAM : 0);
	t->is_from_call = s->kind == SEEN_CALL_FAILED;
}

static void say_dropped(struct net_watch *w, struct trouble *t, const char *verb,
			const struct drop *d)
{
	struct drop_words words = inquiry_explain_drop(&w->inquiry, &w->words, d, t->flow.netns);

	t->cause = words.cause;
	t->flags |= NET_IS_LOCAL;
	trouble_say(t, "%s %s", verb, words.text);
}

/* The SYN that found no socket shows where it had arrived, and its address after NAT. */
static void say_no_listener(struct net_watch *w, struct trouble *t, const struct flow *arrived)
{
	t->cause = "no-listener";
	t->flags |= NET_IS_LOCAL;
	if (arrived->rport == t->flow.rport && addresses_agree(arrived->remote, t->flow.remote))
		trouble_say(t, "nothing listens there");
	else
		trouble_say(t, "nothing listens on %s, to which NAT leads",
			    endpoint_words(&w->words, arrived->remote, arrived->version,
					   arrived->rport));
	trouble_say(t, "%s", netns_words(&w->words, arrived->netns, t->flow.netns));
	if (t->flow.protocol == IPPROTO_TCP)
		listeners_say_near_miss(w, t, arrived);
}

void failure_take_refusal(struct net_watch *w, const struct sighting *s)
{
	struct trouble t;

	failure_begin(w, &t, NET_REFUSED, s);
	if (drop_is(&w->inquiry, &s->drop, "NO_SOCKET")) {
		say_no_listener(w, &t, &s->drop.flow);
	} else if (drop_is(&w->inquiry, &s->drop, "NETFILTER_DROP")) {
		say_dropped(w, &t, "rejected", &s->drop);
	} else if (address_is_loopback(s->flow.remote, s->flow.version) &&
		   !listener_for(w, &s->flow)) {
		say_no_listener(w, &t, &s->flow);
	} else {
		t.cause = "peer-refuses";
		trouble_say(&t, "nothing listens there, or a firewall on the way rejects it");
	}
	trouble_tell(w, &t, s);
}

static void say_route(struct net_watch *w, struct trouble *t, const struct sighting *s)
{
	struct route_question q = { .version = (int)s->flow.version, .error = MAX(s->error, 0) };
	const char *address = endpoint_words(&w->words, s->flow.remote, s->flow.version, 0);
	uint64_t begun = s->error ? inquiry_begin(&w->inquiry) : 0;

	memcpy(q.address, s->flow.remote, sizeof(q.address));
	if (begun) {
		route_find_refusal(s->flow.netns, &q);
		inquiry_end(&w->inquiry, begun);
	}
	t->error = q.error;
	t->cause = s->error ? "no-route" : "unknown";
	t->flags |= NET_IS_LOCAL;
	if (*q.answer)
		trouble_say(t, "%s is ruled out by %s", address, q.answer);
	else if (s->error == ENETUNREACH)
		trouble_say(t, "there is no route to %s%s%s", address, *q.device ? "; " : "",
			    q.device);
	else if (s->error == EADDRNOTAVAIL)
		trouble_say(t, "this namespace has no IPv%u address from which to reach %s",
			    s->flow.version, address);
	else if (s->error)
		trouble_say(t, "%s is ruled out by a %s; which is unknown", address,
			    s->error == ERROR_OF_A_RULE ? "routing rule" : "route");
	else
		trouble_say(t, "there is a route to %s, so the reason is unknown", address);
}

static const struct port *find_datagram_socket(struct net_watch *w, const struct sighting *s)
{
	size_t count;
	const struct port *all = inquiry_ports(&w->inquiry, s->header.time, &count);

	for (size_t i = 0; i < count; i++)
		if (all[i].sock == s->sock && all[i].flow.lport == s->flow.lport)
			return &all[i];
	return s->sock ? NULL : inquiry_udp_port(&w->inquiry, s->header.time, &s->flow);
}

static void take_refused_datagram(struct net_watch *w, const struct sighting *s)
{
	struct sighting owned = *s;
	const struct port *p = s->is_unknown ? find_datagram_socket(w, s) : NULL;

	if (p) {
		owned.owner.node[0].who = p->owner;
		owned.is_unknown = false;
	}
	failure_take_refusal(w, &owned);
}

void failure_take_call(struct net_watch *w, const struct sighting *s)
{
	struct trouble t;

	if (!s->flow.version)
		return unix_take_failure(w, s);
	if (s->error == ECONNREFUSED)
		return take_refused_datagram(w, s);
	failure_begin(w, &t, NET_FAILED, s);
	if (s->drop.time)
		say_dropped(w, &t, "dropped", &s->drop);
	else
		say_route(w, &t, s);
	trouble_tell(w, &t, s);
}

static void add_user(struct net_watch *w, struct hash *users, const struct dialler *more,
		     bool is_total)
{
	const struct dw_who *who = &more->last;
	struct dialler *d = hash_find(users, who->name, strnlen(who->name, DW_NAME_MAX));

	if (!d) {
		d = arena_new(&w->words, struct dialler);
		d->last = *who;
		hash_insert(users, d->last.name, strnlen(who->name, DW_NAME_MAX), d);
	}
	d->has_namesakes |= more->has_namesakes || d->last.image.tgid != who->image.tgid;
	d->count = is_total ? MAX(d->count, more->count) : d->count + more->count;
}

static struct dialler recent_dials(const struct dial_history *h)
{
	struct dialler d = { h->last, 0, h->has_namesakes };

	for (size_t i = 0; i < DIAL_PERIODS; i++)
		if (h->recent[i].period + DIAL_PERIODS > now_ns() / DIAL_PERIOD)
			d.count += h->recent[i].count;
	return d;
}

/* Counts the connections that are open, and then those that were made lately. */
static struct dialler find_port_user(struct net_watch *w, const struct sighting *s)
{
	int diallers = hooks_map_fd(w->hooks, "diallers");
	struct hash users = { &w->words };
	struct dialler_key key, *before = NULL;
	struct dial_history history;
	struct dialler most = { 0 };

	each_sighting(other, &w->scan)
	{
		if (other->kind == SEEN_LISTENER || other->flow.netns != s->flow.netns ||
		    other->flow.rport != s->flow.rport ||
		    !addresses_agree(other->flow.remote, s->flow.remote))
			continue;
		add_user(w, &users, &(struct dialler){ *owner_of(other), 1 }, false);
	}
	for (int i = 0; i < MOST_DIALLERS * 2 && bpf_map_get_next_key(diallers, before, &key) == 0;
	     i++) {
		before = &key;
		if (key.destination != s->range.destination ||
		    bpf_map_lookup_elem(diallers, &key, &history))
			continue;

		struct dialler d = recent_dials(&history);

		add_user(w, &users, &d, true);
	}
	hash_each(entry, &users)
		if (((struct dialler *)entry->value)->count > most.count)
			most = *(struct dialler *)entry->value;
	return most;
}

static void count_ports(struct net_watch *w, const struct sighting *s)
{
	uint32_t key = SOUGHT_KEY(0, s->flow.rport);
	uint64_t begun = inquiry_begin(&w->inquiry), until = UINT64_MAX;
	int sought = hooks_map_fd(w->hooks, "sought");

	w->port_use = (struct port_use){ s->range.destination, now_ns() };
	if (!begun)
		return;
	bpf_map_update_elem(sought, &key, &until, BPF_ANY);
	net_scan(w);
	bpf_map_delete_elem(sought, &key);
	w->port_use.user = find_port_user(w, s);
	inquiry_end(&w->inquiry, begun);
}

void failure_take_no_port(struct net_watch *w, const struct sighting *s)
{
	const struct port_use *use = &w->port_use;
	struct trouble t;

	if (use->destination != s->range.destination || now_ns() > use->time + TELL_EVERY)
		count_ports(w, s);
	failure_begin(w, &t, NET_NO_PORT, s);
	t.cause = "ports-used-up";
	t.flags |= NET_IS_LOCAL;
	trouble_say(&t, "the range %u-%u (ip_local_port_range) is used up for this destination",
		    s->range.lowest, s->range.highest);
	if (use->user.count) {
		t.peer = use->user.last;
		t.flags |= NET_PEER_CAUSES;
		trouble_say(&t, ", mostly by %s%s with %llu connections",
			    process_words(&w->words, &t.peer),
			    use->user.has_namesakes ? " and others of its name" : "",
			    use->user.count);
	}
	trouble_say(&t, "; the namespace has %u in TIME_WAIT", s->range.time_waits);
	trouble_tell(w, &t, s);
}

void failure_take_recovery(struct net_watch *w, const struct sighting *s)
{
	struct trouble t;

	trouble_begin(w, &t, NET_RECOVERED, s);
	trouble_tell(w, &t, s);
}

/* One of the processes that share the port, or nobody. */
static struct dw_who one_on_port(struct net_watch *w, const struct sighting *s)
{
	size_t count;
	const struct port *all = inquiry_ports(&w->inquiry, 0, &count);

	for (size_t i = 0; i < count; i++)
		if (all[i].flow.lport == s->flow.lport && all[i].flow.netns == s->flow.netns)
			return all[i].owner;
	return (struct dw_who){ 0 };
}

void failure_take_full_buffer(struct net_watch *w, const struct sighting *s)
{
	const struct port *p = find_datagram_socket(w, s);
	const char *doing = p && p->is_wanted ? machine_doing(w, &p->owner) : NULL;
	struct trouble t;

	trouble_begin(w, &t, NET_UDP_LOST, s);
	trouble_set_service(w, &t, p ? &p->flow : &s->flow);
	memcpy(t.local, t.service, sizeof(t.local));
	t.cause = "full-buffer";
	t.flags = NET_IS_LOCAL | NET_ACTOR_CAUSES | NET_IS_DATAGRAM;
	t.is_unknown = !p;
	t.owner.node[0].who = p ? p->owner : one_on_port(w, s);
	if (p) {
		trouble_say(&t, "the socket's receive buffer of %u bytes is full", p->limit);
	} else {
		trouble_say(&t, "the socket's receive buffer is full");
	}
	if (doing)
		trouble_say(&t, "; %s", doing);
	flood_count(w, &t, s);
}

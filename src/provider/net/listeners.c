/* Who listens for TCP, or did so lately; and whose accept queue overflows. */
#include "provider/net/watch.h"

#include "system/counters.h"
#include "system/file.h"

#include <fcntl.h>
#include <stdio.h>

#define REMEMBERED_FOR (60 * NS_PER_SEC)
#define MOST_REMEMBERED 4096

static bool is_full(const struct port *p)
{
	return p->queued > p->limit;
}

static uint64_t overflows_beside(const struct dw_who *who)
{
	uint64_t values[MAX_COUNTERS] = { 0 };
	char path[64];
	size_t count;
	const struct counter *known = counters_known(&count);

	snprintf(path, sizeof(path), "/proc/%d/net/netstat", who->pid);

	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	for (size_t i = 0; fd >= 0 && i < count; i++)
		if (streq(known[i].name, "TcpExtListenOverflows") && counters_read(fd, values) == 0)
			return values[i];
	return 0;
}

/* A listener also counts what its filter drops. If its queue has emptied again, the counter of its
 * namespace tells the two apart. */
static void note_drops(struct listener *l, const struct port *now, uint64_t time)
{
	uint64_t overflows = is_full(now) || is_full(&l->port) ? 0 : overflows_beside(&now->owner);

	if (is_full(now) || is_full(&l->port) || overflows > l->overflows)
		l->overflowed = time;
	else
		l->drops_told += now->drops - l->port.drops;
	l->overflows = MAX(l->overflows, overflows);
}

void listener_say_full(struct net_watch *w, struct trouble *t, const struct port *p)
{
	const char *doing = is_full(p) ? machine_doing(w, &p->owner) : NULL;

	t->kind = NET_QUEUE_FULL;
	t->cause = "not-accepting";
	t->flags |= NET_IS_LOCAL;
	if (p->flow.version)
		trouble_set_service(w, t, &p->flow);
	trouble_say(t, "%s does not accept fast enough: its backlog of %u is %s somaxconn %u",
		    process_words(&w->words, &p->owner), p->limit,
		    p->limit < p->somaxconn ? "below" : "at the limit of", p->somaxconn);
	if (doing)
		trouble_say(t, "; %s", doing);
}

static void tell_overflow(struct net_watch *w, struct listener *l, uint64_t now)
{
	struct sighting s = { .header.time = l->overflowed,
			      .flow = l->port.flow,
			      .owner = l->owner };
	struct trouble t;

	s.is_unknown = l->port.owner.marks & DW_MARK_UNKNOWN;
	trouble_begin(w, &t, NET_QUEUE_FULL, &s);
	t.count = l->port.drops - l->drops_told;
	t.flags = NET_ACTOR_CAUSES;
	l->drops_told = l->port.drops;
	l->told = now;
	if (!l->port.is_wanted)
		return;
	listener_say_full(w, &t, &l->port);
	trouble_fire(w, &t, t.kind);
}

void listener_take(struct net_watch *w, const struct sighting *s)
{
	struct listener *l = hash_find(&w->listeners, &s->port.sock, sizeof(s->port.sock));
	bool is_closed = s->tcp.state == TCP_CLOSE;

	/* A scan is taken before the messages that were on their way. */
	if (!s->flow.lport || (l && l->seen > s->header.time))
		return;
	if (l &&
	    (l->closed || l->port.flow.lport != s->flow.lport || s->port.drops < l->port.drops)) {
		free(hash_remove(&w->listeners, &l->port.sock, sizeof(l->port.sock)));
		l = NULL;
	}
	if (!l) {
		l = xcalloc(1, sizeof(*l));
		l->port = s->port;
		l->port.drops = l->drops_told = w->scanned ? 0 : s->port.drops;
		hash_insert(&w->listeners, &l->port.sock, sizeof(l->port.sock), l);
	}
	if (s->port.drops > l->port.drops)
		note_drops(l, &s->port, s->header.time);
	l->port = s->port;
	l->owner = s->owner;
	l->seen = s->header.time;
	l->closed = is_closed ? s->header.time : 0;
}

void listeners_tell(struct net_watch *w, bool is_over)
{
	uint64_t now = now_ns();

	hash_each(entry, &w->listeners) {
		struct listener *l = entry->value;
		bool is_gone = l->closed ? now > l->closed + REMEMBERED_FOR ||
						   w->listeners.count > MOST_REMEMBERED
					 : l->seen + 2 * w->scan_period + NS_PER_SEC < w->scanned;

		if (l->port.drops > l->drops_told &&
		    (is_over || is_gone || now >= l->told + TELL_EVERY))
			tell_overflow(w, l, now);
		if (is_gone)
			free(hash_remove(&w->listeners, &l->port.sock, sizeof(l->port.sock)));
	}
}

static bool serves(const struct listener *l, const struct flow *f, uint32_t netns)
{
	return l->port.flow.lport == f->rport && l->port.flow.netns == netns &&
	       port_takes(&l->port, f->remote, f->version);
}

static bool has_listener_on(struct net_watch *w, unsigned port)
{
	hash_each(entry, &w->listeners)
		if (((const struct listener *)entry->value)->port.flow.lport == port)
			return true;
	return false;
}

/* Of several that share the port, one that overflows is of most interest. If several namespaces
 * have the address and a listener, there is no telling which is meant. */
const struct listener *listener_for(struct net_watch *w, const struct flow *f)
{
	struct net_query q =
		has_listener_on(w, f->rport) ? machine_homes(w, f) : (struct net_query){ 0 };
	const struct listener *found = NULL;

	hash_each(entry, &w->listeners) {
		const struct listener *l = entry->value;

		for (uint32_t i = 0; !l->closed && i < q.home_count; i++) {
			if (!serves(l, f, q.homes[i]))
				continue;
			if (found && found->port.flow.netns != l->port.flow.netns)
				return NULL;
			if (!found || l->overflowed > found->overflowed)
				found = l;
		}
	}
	return found;
}

bool listener_is_at(struct net_watch *w, const struct flow *local_end)
{
	struct flow f = { .rport = local_end->lport, .version = local_end->version };

	memcpy(f.remote, local_end->local, sizeof(f.remote));
	hash_each(entry, &w->listeners)
		if (serves(entry->value, &f, local_end->netns))
			return true;
	return false;
}

enum nearness {
	NEAR_NOT,
	NEAR_OTHER_NAMESPACE,
	NEAR_HAS_CLOSED,
	NEAR_OTHER_ADDRESS,
	NEAR_THERE,
};

static enum nearness nearness_of(const struct listener *l, const struct flow *wanted)
{
	if (l->port.flow.lport != wanted->rport || l->port.owner.pid == DW_PID_OUTSIDE)
		return NEAR_NOT;
	if (serves(l, wanted, wanted->netns))
		return l->closed ? NEAR_HAS_CLOSED : NEAR_THERE;
	if (l->closed)
		return NEAR_NOT;
	return l->port.flow.netns == wanted->netns ? NEAR_OTHER_ADDRESS : NEAR_OTHER_NAMESPACE;
}

void listeners_say_near_miss(struct net_watch *w, struct trouble *t, const struct flow *wanted)
{
	const struct listener *best = NULL;
	enum nearness most = NEAR_NOT;

	hash_each(entry, &w->listeners) {
		enum nearness near = nearness_of(entry->value, wanted);

		if (near && near >= most) {
			best = entry->value;
			most = near;
		}
	}
	if (!best)
		return;

	const struct flow *at = &best->port.flow;
	const char *who = process_words(&w->words, &best->port.owner);

	if (most == NEAR_THERE) {
		trouble_say(t, "; %s does now", who);
	} else if (most == NEAR_HAS_CLOSED) {
		trouble_say(t, "; %s stopped listening %s before", who,
			    time_words(&w->words, t->time - MIN(t->time, best->closed)));
	} else {
		trouble_say(t, "; %s listens on %s%s", who,
			    endpoint_words(&w->words, at->local, at->version, at->lport),
			    most == NEAR_OTHER_ADDRESS
				    ? ""
				    : arena_printf(&w->words, " in another namespace, net:[%u]",
						   at->netns));
	}
	t->peer = best->port.owner;
}

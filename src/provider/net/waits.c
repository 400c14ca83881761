/* Connections that one scan after another finds waiting.
 *
 * Each gets a line when its wait has become long enough. From then on, the probe `ongoing` tells
 * how much more time it has lost. */
#include "provider/net/watch.h"

#include <errno.h>

#define LONG_ENOUGH (900 * NS_PER_MS) /* a SYN is sent again after one second */
#define FORGOTTEN_AFTER (2 * NS_PER_SEC)
#define LEAST_SIGHTINGS 3
#define LEAST_ACK_DELAY (2 * NS_PER_MS)
#define MOST_ACK_DELAY (250 * NS_PER_MS)
#define MOST_WAITS 16384

enum wait_kind {
	WAIT_NONE,
	WAIT_SILENCE,
	WAIT_WINDOW,
	WAIT_NAGLE,
	WAIT_ROUND_TRIP,
};

struct wait {
	struct wait_key {
		uint64_t whose; /* a socket; for WAIT_NAGLE a process, whose connections may be
				   short */
		uint32_t port, kind;
	} key;
	uint64_t since, seen, told, moved;
	uint64_t lost, lost_told;
	uint32_t position; /* the first byte that was unacknowledged */
	uint32_t peer_unread;
	unsigned sightings;
	struct trouble *trouble; /* once it has been told */
};

static bool waits_for_delayed_ack(const struct connection *c)
{
	return c->uses_nagle && c->has_received && !c->is_held && c->in_flight && c->unsent &&
	       c->unsent < c->mss && c->window >= c->in_flight + c->unsent &&
	       c->sent_ago > 2 * c->least_rtt + LEAST_ACK_DELAY &&
	       c->sent_ago < c->least_rtt + MOST_ACK_DELAY;
}

static enum wait_kind kind_of(const struct connection *c)
{
	bool lacks_window = c->unsent && c->window < c->in_flight + MIN(c->unsent, c->mss);

	if (c->state == TCP_SYN_SENT)
		return WAIT_SILENCE;
	if (c->probes < 2 && (c->in_flight ? !c->window : lacks_window))
		return WAIT_WINDOW;
	if ((c->timeouts || c->probes) && (c->in_flight || c->unsent))
		return WAIT_SILENCE;
	if (waits_for_delayed_ack(c))
		return WAIT_NAGLE;
	if (c->rtt >= LEAST_GROWN_RTT && c->rtt >= RTT_GROWTH * c->least_rtt && !lacks_window)
		return WAIT_ROUND_TRIP;
	return WAIT_NONE;
}

static struct wait_key key_of(const struct sighting *s, enum wait_kind kind)
{
	if (kind == WAIT_NAGLE)
		return (struct wait_key){ owner_of(s)->image.tgid,
					  s->tcp.has_ephemeral_port ? s->flow.rport : s->flow.lport,
					  kind };
	return (struct wait_key){ s->sock, s->flow.lport, kind };
}

static void tell_more(struct net_watch *w, struct wait *it)
{
	if (!it->trouble || it->lost <= it->lost_told)
		return;
	it->trouble->count = 0;
	it->trouble->time = it->seen;
	it->trouble->ns = it->lost - it->lost_told;
	it->lost_told = it->lost;
	it->told = it->seen;
	trouble_fire(w, it->trouble, NET_ONGOING);
}

static void forget(struct net_watch *w, struct wait *it)
{
	tell_more(w, it);
	hash_remove(&w->waits, &it->key, sizeof(it->key));
	free(it->trouble);
	free(it);
}

static void say_window(struct net_watch *w, struct trouble *t, const struct sighting *s,
		       const struct sighting *peer)
{
	t->cause = "zero-window";
	if (!peer) {
		trouble_say(
			t,
			"the peer does not read, so its window is zero; %u bytes wait to be sent",
			s->tcp.unsent);
		return;
	}

	const char *doing = machine_doing(w, owner_of(peer));

	t->flags |= NET_PEER_CAUSES | NET_IS_LOCAL;
	trouble_say(t, "%s does not read, so its window is zero; it has %u bytes unread%s%s",
		    process_words(&w->words, owner_of(peer)), peer->tcp.unread,
		    doing ? ", and " : "", doing ? doing : "");
}

static void say_stall(struct net_watch *w, struct trouble *t, const struct sighting *s,
		      enum wait_kind kind)
{
	const struct sighting *peer = ends_find_peer(w, s);

	if (peer)
		t->peer = *owner_of(peer);
	if (kind == WAIT_WINDOW) {
		say_window(w, t, s, peer);
	} else if (kind == WAIT_NAGLE) {
		t->cause = "nagle";
		t->flags |= NET_ACTOR_CAUSES | NET_IS_LOCAL | NET_WAS_WAITING;
		trouble_say(t,
			    "its small writes wait for the peer's delayed ACK (Nagle's algorithm); "
			    "set TCP_NODELAY, or write each message at once");
	} else {
		t->cause = "slow-path";
		/* A bulk transfer fills the queues of its path by itself, and does not mind. */
		if (s->tcp.has_received && s->tcp.in_flight + s->tcp.unsent <= 2 * s->tcp.mss)
			t->flags |= NET_WAS_WAITING;
		trouble_say(t, "its round trip has grown from %s to %s",
			    time_words(&w->words, s->tcp.least_rtt),
			    time_words(&w->words, s->tcp.rtt));
	}
}

static void explain(struct net_watch *w, struct trouble *t, const struct sighting *s,
		    struct wait *it)
{
	trouble_begin(w, t, it->key.kind == WAIT_SILENCE ? NET_NO_ANSWER : NET_STALLED, s);
	t->ns = it->lost;
	if (it->key.kind != WAIT_SILENCE)
		return say_stall(w, t, s, it->key.kind);
	t->flags |= NET_WAS_WAITING | (s->tcp.state == TCP_SYN_SENT ? NET_IS_OPENING : 0);
	silence_explain(w, t, s);
}

/* A sighting of small writes or of a slow round trip stands for the time since the last scan. */
static void account(struct net_watch *w, struct wait *it, const struct sighting *s)
{
	uint64_t now = s->header.time, period = MIN(now - it->seen, w->scan_period);
	bool has_moved = it->position != s->tcp.first_unacknowledged;

	if (it->key.kind == WAIT_NAGLE)
		it->lost += period;
	else if (it->key.kind == WAIT_ROUND_TRIP)
		it->lost += has_moved ? MIN(now - it->moved, s->tcp.rtt - s->tcp.least_rtt) : 0;
	else
		it->lost = MAX(it->lost,
			       MAX(now - it->since, MIN(s->tcp.silent_for, now - w->started)));
	if (has_moved)
		it->moved = now;
	it->sightings += has_moved;
	it->position = s->tcp.first_unacknowledged;
	it->seen = now;
}

static bool is_worth_telling(struct net_watch *w, const struct wait *it, const struct sighting *s)
{
	if (it->key.kind == WAIT_NAGLE || it->key.kind == WAIT_ROUND_TRIP)
		return it->sightings >= LEAST_SIGHTINGS;
	return it->lost >= LONG_ENOUGH ||
	       (it->key.kind == WAIT_SILENCE && s->tcp.timeouts && link_has_failed(w, s));
}

/* A reader opens its window only when it has made much room, so a slow one is known by its queue.
 */
static bool has_got_on(struct net_watch *w, struct wait *it, const struct sighting *s)
{
	const struct sighting *peer = it->key.kind == WAIT_WINDOW ? ends_find_peer(w, s) : NULL;
	bool peer_has_read = peer && peer->tcp.unread < it->peer_unread;

	it->peer_unread = peer ? peer->tcp.unread : 0;
	return peer_has_read || it->position != s->tcp.first_unacknowledged;
}

void wait_take(struct net_watch *w, const struct sighting *s)
{
	struct wait_key key = key_of(s, kind_of(&s->tcp));
	struct wait *it = hash_find(&w->waits, &key, sizeof(key));
	uint64_t now = s->header.time;

	if (!key.kind || (it && it->seen >= w->scan_began))
		return;
	if (it && key.kind <= WAIT_WINDOW && has_got_on(w, it, s)) {
		forget(w, it);
		it = NULL;
	}
	if (!it && w->waits.count == MOST_WAITS)
		return hooks_lose(w->hooks, DW_LOSS_ENTRY, 1);
	if (!it) {
		it = xcalloc(1, sizeof(*it));
		*it = (struct wait){ key, now, now, .moved = now,
				     .position = ~s->tcp.first_unacknowledged };
		hash_insert(&w->waits, &it->key, sizeof(it->key), it);
	}
	account(w, it, s);
	if (it->trouble && now >= it->told + TELL_EVERY)
		tell_more(w, it);
	if (it->trouble || !is_worth_telling(w, it, s))
		return;
	it->trouble = xcalloc(1, sizeof(*it->trouble));
	explain(w, it->trouble, s, it);
	trouble_fire(w, it->trouble, it->trouble->kind);
	it->lost_told = it->lost;
	it->told = now;
}

/* A connection that has had its line gets a second only if the kernel gives it up. */
void wait_take_end(struct net_watch *w, const struct sighting *s)
{
	enum wait_kind kind = kind_of(&s->tcp) == WAIT_WINDOW ? WAIT_WINDOW : WAIT_SILENCE;
	struct wait fresh = { key_of(s, kind), s->header.time, s->header.time };
	struct wait *it = hash_find(&w->waits, &fresh.key, sizeof(fresh.key)) ?: &fresh;
	struct trouble t;

	account(w, it, s);
	if (it->trouble && !s->error)
		t = *it->trouble;
	else
		explain(w, &t, s, it);
	t.flags |= NET_HAS_FAILED;
	t.time = s->header.time;
	if (!it->trouble) {
		trouble_tell(w, &t, s);
	} else {
		t.count = 0;
		t.ns = it->lost;
		if (s->error)
			trouble_fire(w, &t, t.kind);
		t.ns = it->lost - it->lost_told;
		it->lost_told = it->lost;
		trouble_fire(w, &t, NET_ONGOING);
	}
	if (it != &fresh)
		forget(w, it);
}

void waits_sweep(struct net_watch *w, bool is_over)
{
	hash_each(entry, &w->waits) {
		struct wait *it = entry->value;

		if (is_over || it->seen + FORGOTTEN_AFTER + 2 * w->scan_period < w->scanned)
			forget(w, it);
	}
}

/* Links that go down, and the connections that this holds up. */
#include "provider/net/watch.h"

#include "system/network/netns.h"

#include <errno.h>
#include <stdio.h>

#define FLAP_WINDOW (60 * NS_PER_SEC)
#define FELT_FOR (2 * NS_PER_SEC)

struct outage {
	struct link_key {
		uint32_t netns, netns_cookie, index;
	} key;
	uint64_t last, count; /* of those that follow each other within FLAP_WINDOW */
	struct link link;
	bool is_hung;
};

static struct link_key key_of(const struct sighting *s)
{
	return (struct link_key){ s->flow.netns, s->link.netns_cookie, s->link.index };
}

static struct outage *find_outage(struct net_watch *w, const struct sighting *s)
{
	struct link_key key = key_of(s);

	return hash_find(&w->links, &key, sizeof(key));
}

static void say_link(struct trouble *t, const struct link *l, const struct outage *o)
{
	t->flags |= NET_IS_LOCAL;
	t->cause = o && o->count > 1 && !o->is_hung ? "link-flaps" : "link-down";
	trouble_say(t, "%.*s ", DEVICE_NAME, l->name);
	if (o && o->is_hung)
		trouble_say(t, "has a transmit queue that hangs");
	else if (o && o->count > 1)
		trouble_say(t, "flaps: it has lost its carrier %llu times",
			    (unsigned long long)o->count);
	else if (!l->is_up)
		trouble_say(t, "has been set down");
	else
		trouble_say(t, l->has_carrier ? "lost its carrier for a moment"
					      : "has lost its carrier");
}

static void do_nothing(void *data)
{
}

/* From inside a pid namespace, one that has neither a process nor a name here is someone else's. */
static bool is_in_sight(struct net_watch *w, uint32_t netns)
{
	return !hooks_config(w->hooks)->pidns || netns_run(netns, do_nothing, &netns, 0) != ENOENT;
}

void link_take(struct net_watch *w, const struct sighting *s)
{
	struct trouble t;

	hash_each(entry, &w->links) {
		struct outage *old = entry->value;

		if (old->last + FLAP_WINDOW < s->header.time)
			free(hash_remove(&w->links, &old->key, sizeof(old->key)));
	}

	struct outage *o = find_outage(w, s);

	if (!o) {
		o = xcalloc(1, sizeof(*o));
		o->key = key_of(s);
		hash_insert(&w->links, &o->key, sizeof(o->key), o);
	}
	trouble_begin(w, &t, NET_LINK_DOWN, s);
	t.count = MAX(s->skipped, 1);
	o->link = s->link;
	o->last = s->header.time;
	o->is_hung = s->kind == SEEN_LINK_HUNG;
	o->count += o->is_hung ? 0 : t.count;
	snprintf(t.service, sizeof(t.service), "%.*s", DEVICE_NAME, s->link.name);
	say_link(&t, &s->link, o);
	trouble_say(&t, ", in net:[%u]", s->flow.netns);

	/* A filter selects the namespaces in which a matching process lives. */
	if (hooks_config(w->hooks)->filters ? machine_wanted_in(w, s->flow.netns, &t.peer)
					    : is_in_sight(w, s->flow.netns))
		trouble_fire(w, &t, t.kind);
}

bool link_has_failed(struct net_watch *w, const struct sighting *s)
{
	const struct outage *o = find_outage(w, s);

	return o && o->last + FELT_FOR > s->header.time;
}

static bool is_during_wait(struct net_watch *w, const struct trouble *t, const struct outage *o)
{
	return o && o->last + t->ns + w->scan_period > t->time;
}

/* A link that is set down takes its routes with it, so that the socket no longer leads to it. */
bool link_explains(struct net_watch *w, struct trouble *t, const struct sighting *s)
{
	const struct outage *o = find_outage(w, s);

	if (s->link.index && (!s->link.is_up || !s->link.has_carrier || is_during_wait(w, t, o))) {
		say_link(t, &s->link, o);
		return true;
	}
	hash_each(entry, &w->links) {
		o = entry->value;
		if (!s->link.index && s->error == ENETUNREACH && o->key.netns == s->flow.netns &&
		    !o->link.is_up && is_during_wait(w, t, o)) {
			trouble_say(t, "its route is gone, and ");
			say_link(t, &o->link, o);
			return true;
		}
	}
	return false;
}

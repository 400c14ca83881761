/* From one end of a connection to the other, among the sightings of the last scan. */
#include "provider/net/watch.h"

struct end {
	struct flow key;
	const struct sighting *sighting;
};

/* The two ends may be in different namespaces, unless they meet on the loopback. */
static struct flow key_of(const struct flow *f)
{
	struct flow key = *f;

	if (!address_is_loopback(f->remote, f->version))
		key.netns = 0;
	return key;
}

void ends_index(struct net_watch *w)
{
	hash_free_values(&w->ends);
	each_sighting(s, &w->scan)
	{
		if (s->kind == SEEN_LISTENER)
			continue;

		struct end *e = xcalloc(1, sizeof(*e));

		*e = (struct end){ key_of(&s->flow), s };
		free(hash_remove(&w->ends, &e->key, sizeof(e->key)));
		hash_insert(&w->ends, &e->key, sizeof(e->key), e);
	}
}

const struct sighting *ends_find_peer(struct net_watch *w, const struct sighting *s)
{
	struct flow key = key_of(&s->flow);

	memcpy(key.local, s->flow.remote, sizeof(key.local));
	memcpy(key.remote, s->flow.local, sizeof(key.remote));
	key.lport = s->flow.rport;
	key.rport = s->flow.lport;

	const struct end *e = hash_find(&w->ends, &key, sizeof(key));

	return e ? e->sighting : NULL;
}

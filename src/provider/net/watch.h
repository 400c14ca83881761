/* watch.h - what the parts of the net provider's C half have in common.
 *
 * Each part takes some kinds of sighting, and makes a trouble of those that are worth telling. */
#pragma once

#include "provider/net/net.h"
#include "provider/net/sighting.h"
#include "track/socket/inquiry.h"
#include "track/socket/words.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#define TELL_EVERY NS_PER_SEC /* what goes on, or keeps repeating */
#define ENDPOINT_TEXT (UNIX_NAME + 8)

/* One firing, with its words. */
struct trouble {
	enum net_probe kind;
	bool is_from_call;
	const char *cause; /* a constant */
	unsigned flags;	   /* of enum net_flag */
	int error;
	uint64_t time, count, ns;
	struct flow flow;
	struct lineage owner;
	bool is_unknown;
	struct dw_who peer; /* all zero for none */
	char local[ENDPOINT_TEXT], remote[ENDPOINT_TEXT];
	char service[ENDPOINT_TEXT]; /* the server's end */
	char reason[1200];
};

struct net_watch {
	struct hooks *hooks;
	struct inquiry inquiry;
	struct arena words; /* is emptied after each sighting */

	struct hash listeners, waits, floods, links, ends;
	struct buf ownerless; /* of struct sighting, until their owners have been looked for */
	struct buf resets;    /* of struct sighting: those that were sent, until they arrive */

	struct buf scan; /* the sightings of the last one */
	uint64_t started, scan_period;
	uint64_t scan_began, scanned; /* of the scan under way, and of the last that is done */
	uint64_t heard;		      /* a reset that was sent before this has had time to arrive */

	/* Who has used up the ports for one destination. */
	struct port_use {
		uint64_t destination, time;
		struct dialler user;
	} port_use;
};

#define each_sighting(s, all)                                                                      \
	for (const struct sighting *s = (const void *)(all)->data;                                 \
	     s && (const char *)s < (all)->data + (all)->length;                                   \
	     s = (const void *)((const char *)s + s->header.length))

static inline const struct dw_who *owner_of(const struct sighting *s)
{
	return &s->owner.node[0].who;
}

/* trouble.c */
extern const char *const net_kinds[]; /* by enum net_probe */

void trouble_begin(struct net_watch *w, struct trouble *t, enum net_probe kind,
		   const struct sighting *s);
void trouble_say(struct trouble *t, const char *format, ...) PRINTF_LIKE(2, 3);
void trouble_set_service(struct net_watch *w, struct trouble *t, const struct flow *local_end);
void trouble_fire(struct net_watch *w, const struct trouble *t, enum net_probe probe);

/* Fires it, and from then on tells how many more the BPF half has only counted. */
void trouble_tell(struct net_watch *w, const struct trouble *t, const struct sighting *s);

/* The same without firing now. `t` is NULL for a flood that nobody is to be told of. */
void flood_follow(struct net_watch *w, const struct trouble *t, const struct sighting *s);

/* Follows the flood, and counts the sighting in for the next line. */
void flood_count(struct net_watch *w, const struct trouble *t, const struct sighting *s);
void floods_tell(struct net_watch *w, bool is_over);

/* net.c */
void net_scan(struct net_watch *w);

/* listeners.c */
struct listener {
	struct port port;
	struct lineage owner;
	uint64_t seen, closed;	   /* `closed` is 0 while it listens */
	uint64_t overflowed, told; /* when its queue was last full, and when that was said */
	uint64_t overflows;	   /* of its namespace */
	uint32_t drops_told;
};

void listener_take(struct net_watch *w, const struct sighting *s);
void listeners_tell(struct net_watch *w, bool is_over);

/* The one that takes connections to the flow's remote end, if that is on this machine. */
const struct listener *listener_for(struct net_watch *w, const struct flow *f);
bool listener_is_at(struct net_watch *w, const struct flow *local_end);

/* Says who listens, or did listen, nearest to the remote end of `wanted`. */
void listeners_say_near_miss(struct net_watch *w, struct trouble *t, const struct flow *wanted);

/* Makes the trouble one of this listener's full queue. */
void listener_say_full(struct net_watch *w, struct trouble *t, const struct port *p);

/* machine.c: questions to the BPF half. */
struct net_query machine_homes(struct net_watch *w, const struct flow *remote_end);
const char *machine_doing(struct net_watch *w, const struct dw_who *who);
bool machine_wanted_in(struct net_watch *w, uint32_t netns, struct dw_who *one);

/* unix.c */
void unix_take_failure(struct net_watch *w, const struct sighting *s);

/* failures.c */
void failure_begin(struct net_watch *w, struct trouble *t, enum net_probe kind,
		   const struct sighting *s);
void failure_take_refusal(struct net_watch *w, const struct sighting *s);
void failure_take_call(struct net_watch *w, const struct sighting *s);
void failure_take_no_port(struct net_watch *w, const struct sighting *s);
void failure_take_recovery(struct net_watch *w, const struct sighting *s);
void failure_take_full_buffer(struct net_watch *w, const struct sighting *s);

/* resets.c */
void reset_take(struct net_watch *w, const struct sighting *s);
void resets_tell(struct net_watch *w, uint64_t before);

/* links.c */
void link_take(struct net_watch *w, const struct sighting *s);

/* Whether its link is known to have gone down in the last moments. */
bool link_has_failed(struct net_watch *w, const struct sighting *s);

/* Says so, and returns true, if the connection's link is down or has just been. */
bool link_explains(struct net_watch *w, struct trouble *t, const struct sighting *s);

/* waits.c */
void wait_take(struct net_watch *w, const struct sighting *s);
void wait_take_end(struct net_watch *w, const struct sighting *s);
void waits_sweep(struct net_watch *w, bool is_over);

/* silence.c: why a connection has had no answer for `t->ns`. */
void silence_explain(struct net_watch *w, struct trouble *t, const struct sighting *s);

/* ends.c */
void ends_index(struct net_watch *w);

/* The other end of the connection, if the last scan has found it. */
const struct sighting *ends_find_peer(struct net_watch *w, const struct sighting *s);

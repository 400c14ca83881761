/* dns:::lookup, once for each look-up when it is over. */
#include "provider/dns/search.h"
#include "provider/dns/summary.h"

#include "hook/interrupt.h"
#include "track/socket/socket.h"
#include "track/socket/words.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#define AT_PACKET SITE(0)

#define PERIOD (50 * NS_PER_MS)
#define PORTS_FRESH (5 * NS_PER_SEC)
#define ASKED_ENTRIES 8192U
#define LRU_PER_CPU 128U
#define COPY_PAGES 8
#define MOST_COPIES 256
#define MOST_STREAMS 1024
#define FAILED_NAMES 1024

/* What a firing's arguments point to. The asker comes first, where DW_USER_ANCESTRY has it. */
struct lookup_data {
	struct lineage asker;
	struct flow flow;
	char name[DNS_NAME_TEXT], type[16], result[16];
	char server[64], slowest[64];
	char note[3000];
};

_Static_assert(sizeof(struct lookup_data) <= sizeof(((struct dw_user_fire *)0)->data), "fits");

/* A connection to a server. Its first packet tells who asks. */
struct stream {
	struct query_key key;
	struct dns_packet first;
	struct dns_stream sent, received;
};

struct copy {
	uint32_t size;
	uint32_t number; /* the kernel's sample starts here */
	uint8_t bytes[];
};

struct dns {
	struct hooks *hooks;
	struct inquiry inquiry;
	struct lookups lookups;
	struct perf_buffer *buffer;
	struct hash copies, streams, failed_names, search_lists;
	const struct dns_packet *packet; /* that is being taken */
	uint64_t heard;			 /* every packet up to this time has been taken */
	uint32_t serial;		 /* of the last that was sent */
	bool is_released;
};

static const struct probe_value values[] = {
	{ "dns_ns", "int64_t", FROM_PAYLOAD(dns, ns) },
	{ "dns_flags", "int", FROM_PAYLOAD(dns, flags) },
	{ "dns_queries", "int", FROM_PAYLOAD(dns, queries) },
	{ "dns_name", "string", FROM_PAYLOAD_STRING(dns, name) },
	{ "dns_type", "string", FROM_PAYLOAD_STRING(dns, type) },
	{ "dns_server", "string", FROM_PAYLOAD_STRING(dns, server) },
	{ "dns_result", "string", FROM_PAYLOAD_STRING(dns, result) },
	{ "dns_note", "string", FROM_PAYLOAD_STRING(dns, note) },
	{ "dns_slowest", "string", FROM_PAYLOAD_STRING(dns, slowest) },
	{ .more = flow_values },
};

_Static_assert(offsetof(struct dns_payload, flow) == offsetof(struct flow_payload, flow), "agree");

static const struct probe dns_probes[] = {
	{ "dns", "", "", "lookup", 0, values, SITE_USER | AT_PACKET, PROBE_ASKS_HELPER },
};

static bool socket_is_open(struct dns *dns, uint64_t sock, uint64_t inode)
{
	return hooks_run(dns->hooks, "on_check", sock, inode) > 0;
}

/* One that was listed before the query was sent may have made way for another since. */
static const struct port *listed_server(struct dns *dns, const struct query *q, uint64_t since,
					const struct flow *at)
{
	const struct port *p = inquiry_udp_port(&dns->inquiry, since, at);

	return p && (dns->inquiry.ports_listed >= q->sent || socket_is_open(dns, p->sock, p->inode))
		       ? p
		       : NULL;
}

/* A server that is not in the list may be newer than it. */
static const struct port *find_server(struct dns *dns, const struct query *q, uint32_t netns)
{
	struct flow at = { .netns = netns,
			   .lport = (uint16_t)q->server_port,
			   .rport = q->key.port,
			   .version = q->flow.version };

	memcpy(at.local, q->flow.remote, sizeof(at.local));
	return listed_server(dns, q, q->sent - MIN(q->sent, PORTS_FRESH), &at)
		       ?: listed_server(dns, q, q->sent, &at);
}

static bool serves(void *context, const struct dns_packet *p, const struct query *q)
{
	/* A stub asks another server than itself. */
	if (addresses_agree(p->flow.remote, q->flow.remote) && p->flow.netns == q->flow.netns)
		return false;

	bool is_inside = address_is_loopback(q->flow.remote, q->flow.version);
	const struct port *server =
		find_server(context, q, is_inside ? q->flow.netns : p->flow.netns);

	return server && server->owner.image.tgid == p->asker.node[0].who.image.tgid;
}

static bool may_join(void *context, const struct dns_packet *p, const char *one, const char *other)
{
	struct dns *dns = context;

	return search_may_join(&dns->search_lists, &dns->inquiry, p, one, other);
}

static bool is_open(void *context, const struct query *q)
{
	return socket_is_open(context, q->sock, q->inode);
}

/* Returns whether the name had failed before. */
static bool note_outcome(struct dns *dns, const char *name, bool has_failed)
{
	char *before = hash_remove(&dns->failed_names, name, strlen(name));
	bool had_failed = before;

	free(before);
	if (has_failed && dns->failed_names.count == FAILED_NAMES) {
		before = hash_next(&dns->failed_names, NULL)->value;
		free(hash_remove(&dns->failed_names, before, strlen(before)));
	}
	if (has_failed) {
		char *copy = xstrdup(name);

		hash_insert_text(&dns->failed_names, copy, copy);
	}
	return had_failed;
}

/* The subject is a stub's client, so that a filter for that shows both hops; or else the server. */
static void set_subject(struct dns *dns, struct dw_user_fire *u, const struct lookup *l,
			struct lookup_summary *s)
{
	const struct query *q = s->decisive;
	bool is_inside = address_is_loopback(q->flow.remote, q->flow.version) &&
			 !drop_is(&dns->inquiry, &q->drop, "NO_SOCKET");
	const struct port *server = is_inside ? find_server(dns, q, q->flow.netns) : NULL;

	u->subject = l->client_who;
	if (!u->subject.image.tgid && (server || l->upstream.stub.image.tgid)) {
		u->subject = server ? server->owner : l->upstream.stub;
		s->flags |= DNS_HAS_RESOLVER;
	}
	u->fire.subject = u->subject.image.tgid ? DW_USER_GIVEN : 0;
}

#define SET_TEXT(member) snprintf(data.member, sizeof(data.member), "%s", s.member)
#define IN_DATA(member) ((const void *)offsetof(struct lookup_data, member))

static void tell(void *context, const struct lookup *l)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct dns *dns = context;

	/* Once the light recorder has ended its closer look, answers pass unseen. */
	if (dns->is_released || hooks_holds_back(dns->hooks))
		return;

	struct lookup_summary s = summarise(l, &dns->inquiry, &a);
	struct lookup_data data = { l->asker, s.decisive->flow };
	struct dw_user_fire u = {
		.fire = { .time = s.ended, .actor = DW_USER_ANCESTRY },
		.data_args = DW_IN_DATA(dns, flow) | DW_IN_DATA(dns, name) | DW_IN_DATA(dns, type) |
			     DW_IN_DATA(dns, server) | DW_IN_DATA(dns, result) |
			     DW_IN_DATA(dns, note) | DW_IN_DATA(dns, slowest),
	};

	set_subject(dns, &u, l, &s);
	if (!(s.flags & DNS_IS_HOP) && note_outcome(dns, s.name, s.flags & DNS_HAS_FAILED))
		s.flags |= DNS_HAD_FAILED;
	SET_TEXT(name);
	SET_TEXT(type);
	SET_TEXT(server);
	SET_TEXT(result);
	SET_TEXT(note);
	SET_TEXT(slowest);
	memcpy(u.data, &data, sizeof(data));
	*dns_payload(&u.fire) = (struct dns_payload){
		s.ns,	       IN_DATA(flow),	s.flags,	 s.queries,	IN_DATA(name),
		IN_DATA(type), IN_DATA(server), IN_DATA(result), IN_DATA(note), IN_DATA(slowest),
	};
	hooks_fire(dns->hooks, &u);
}

static int choose(struct hooks *h, struct diag *d)
{
	static const char *const programs[] = { "on_send",	"on_receive", "on_drop",
						"on_neighbour", "on_error",   "on_check" };
	struct dns *dns = hooks_state(h);

	dns->hooks = h;
	dns->lookups = (struct lookups){ .context = dns, tell, is_open, serves, may_join };
	inquiry_configure(&dns->inquiry, h);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		hooks_use(h, programs[i], AT_PACKET);
	/* A drop that is missed leaves a reason unknown, and hides no look-up. */
	hooks_ignore_misses(h, "on_drop");
	hooks_size_map(h, "asked",
		       ASKED_ENTRIES + (uint32_t)libbpf_num_possible_cpus() * LRU_PER_CPU);
	return interrupt_configure(h, d);
}

static void keep_copy(void *context, int cpu, void *sample, __u32 size)
{
	struct dns *dns = context;
	struct copy *c = xcalloc(1, sizeof(*c) + size);

	memcpy(&c->number, sample, size);
	c->size = size - sizeof(c->number);
	if (dns->copies.count == MOST_COPIES)
		free(hash_remove(&dns->copies, hash_next(&dns->copies, NULL)->key,
				 sizeof(c->number)));
	free(hash_remove(&dns->copies, &c->number, sizeof(c->number)));
	hash_insert(&dns->copies, &c->number, sizeof(c->number), c);
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct dns *dns = hooks_state(h);

	dns->buffer =
		perf_buffer__new(hooks_map_fd(h, "copies"), COPY_PAGES, keep_copy, NULL, dns, NULL);
	if (dns->buffer)
		return 0;
	return diag_unsupported(d,
				"cannot make the buffers for DNS packets: %s; see whether "
				"perf_event_open(2) is allowed",
				strerror(errno));
}

static void take_message(void *context, const struct dns_message *m)
{
	struct dns *dns = context;
	const struct dns_packet *p = dns->packet;

	if (drop_is(&dns->inquiry, &p->drop, "NETFILTER_DROP")) {
		CLEANUP(arena_release) struct arena a = { 0 };

		/* The inquiry keeps its answer. By the look-up's end, the namespace may be gone. */
		inquiry_explain_drop(&dns->inquiry, &a, &p->drop, 0);
	}
	if (p->kind == DNS_DROPPED &&
	    !(m->is_answer && drop_is(&dns->inquiry, &p->drop, "NO_SOCKET")))
		lookups_take_drop(&dns->lookups, p, m);
	else if (p->kind == DNS_RECEIVED && m->is_answer)
		lookups_take_answer(&dns->lookups, p, m);
	else if (p->kind == DNS_SENT && !m->is_answer && !lookups_take_query(&dns->lookups, p, m))
		hooks_lose(dns->hooks, DW_LOSS_ENTRY, 1);
}

static void close_stream(struct dns *dns, struct stream *s)
{
	hash_remove(&dns->streams, &s->key, sizeof(s->key));
	buf_free(&s->sent.head);
	buf_free(&s->received.head);
	free(s);
}

static void take_segment(struct dns *dns, struct dns_packet *p, const uint8_t *bytes, size_t size)
{
	struct query_key key = { p->flow.netns, IPPROTO_TCP, p->flow.lport };
	struct stream *s = hash_find(&dns->streams, &key, sizeof(key));

	if (p->has_asker && (s || dns->streams.count == MOST_STREAMS))
		close_stream(dns, s ?: hash_next(&dns->streams, NULL)->value);
	if (p->has_asker) {
		s = xcalloc(1, sizeof(*s));
		*s = (struct stream){ key, *p };
		hash_insert(&dns->streams, &s->key, sizeof(key), s);
	}
	if (!s || !p->length)
		return;

	struct dns_stream *direction = p->kind == DNS_SENT ? &s->sent : &s->received;
	bool was_lost = direction->is_lost;

	p->asker = s->first.asker;
	p->mntns = s->first.mntns;
	p->has_asker = true;
	p->is_wanted = s->first.is_wanted;
	dns_stream_add(direction, p->seq + !!(p->tcp_flags & TH_SYN), bytes, size, p->length,
		       take_message, dns);
	if (direction->is_lost && !was_lost)
		hooks_skipped(dns->hooks, 1);
}

static void take_payload(struct dns *dns, struct dns_packet *p, const uint8_t *bytes, size_t size)
{
	struct dns_message m;

	dns->packet = p;
	if (p->flow.protocol == IPPROTO_TCP)
		take_segment(dns, p, bytes, MIN(size, p->length));
	else if (dns_read_message(bytes, MIN(size, p->length), &m))
		take_message(dns, &m);
	dns->packet = NULL;
}

static void message(struct hooks *h, const void *data, size_t size)
{
	struct dns *dns = hooks_state(h);
	struct dns_packet p = { 0 };

	memcpy(&p, data, MIN(size, sizeof(p)));
	hooks_tick_by(h, now_ns() + PERIOD);
	if (p.serial && (int32_t)(p.serial - dns->serial) > 0)
		dns->serial = p.serial;
	if (p.kind == DNS_ERROR)
		return lookups_take_error(&dns->lookups, &p);
	if (!p.copy)
		return take_payload(dns, &p, p.payload, sizeof(p.payload));
	perf_buffer__consume(dns->buffer);

	struct copy *c = hash_remove(&dns->copies, &p.copy, sizeof(p.copy));

	if (c && c->size >= p.offset)
		take_payload(dns, &p, c->bytes + p.offset,
			     MIN(c->size, DNS_MOST_COPIED) - p.offset);
	else
		hooks_skipped(h, 1);
	free(c);
}

/* The reader has passed on what came well before the last tick. */
static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct dns *dns = hooks_state(h);

	lookups_settle(&dns->lookups, dns->heard);
	dns->heard = now - PERIOD / 2;
	/* A stream must be followed without a gap. */
	if (!dns->lookups.count && !dns->streams.count)
		bpf_map_update_elem(hooks_map_fd(h, ".data.settled"), &(uint32_t){ 0 },
				    &dns->serial, BPF_ANY);
	return dns->lookups.count ? now + PERIOD : UINT64_MAX;
}

static void finish(struct hooks *h)
{
	lookups_finish(&((struct dns *)hooks_state(h))->lookups);
}

static void release(struct hooks *h)
{
	struct dns *dns = hooks_state(h);

	dns->is_released = true;
	lookups_finish(&dns->lookups);
	hash_each(entry, &dns->streams)
		close_stream(dns, entry->value);
	hash_free(&dns->streams);
	hash_free_values(&dns->copies);
	hash_free_values(&dns->failed_names);
	hash_free_values(&dns->search_lists);
	perf_buffer__free(dns->buffer);
	inquiry_free(&dns->inquiry);
}

const struct provider provider_dns = {
	.name = "dns",
	.probes = dns_probes,
	.probe_count = ARRAY_SIZE(dns_probes),
	.never_echoes = true,
	.state_size = sizeof(struct dns),
	.choose = choose,
	.prepare = prepare,
	.tick = tick,
	.message = message,
	.finish = finish,
	.release = release,
};

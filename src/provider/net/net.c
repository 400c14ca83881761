/* net: connections that fail, stall or end badly, each with its reason.
 *
 * All need only rare tracepoints and a scan of the sockets. The module `call` has the failures that
 * come before any connection, which need further hooks. */
#include "provider/net/watch.h"

#include "catalog/catalog.h"
#include "hook/calls.h"
#include "hook/iterator.h"
#include "track/socket/socket.h"

#include <bpf/libbpf.h>
#include <errno.h>

#define PERIOD (200 * NS_PER_MS)
#define SCAN_SHARE 100		       /* scans take at most one part in this many of a CPU */
#define RESET_ARRIVES (50 * NS_PER_MS) /* if its receiver is on this machine */
#define MOST_OWNERLESS 1024
#define LRU_PER_CPU 128U /* each CPU takes places from an LRU table in batches */

static const struct probe_value values[] = {
	{ "net_count", "int64_t", FROM_PAYLOAD(net, count) },
	{ "net_ns", "int64_t", FROM_PAYLOAD(net, ns) },
	{ "net_flags", "int", FROM_PAYLOAD(net, flags) },
	{ "net_kind", "string", FROM_PAYLOAD_STRING(net, kind) },
	{ "net_cause", "string", FROM_PAYLOAD_STRING(net, cause) },
	{ "net_reason", "string", FROM_PAYLOAD_STRING(net, reason) },
	{ "net_local", "string", FROM_PAYLOAD_STRING(net, local) },
	{ "net_remote", "string", FROM_PAYLOAD_STRING(net, remote) },
	{ "net_service", "string", FROM_PAYLOAD_STRING(net, service) },
	{ .more = flow_values },
};

_Static_assert(offsetof(struct net_payload, flow) == offsetof(struct flow_payload, flow), "agree");

static const enum net_probe of_calls[] = { NET_REFUSED, NET_FAILED, NET_QUEUE_FULL };

static int list(struct listing *l, struct diag *d)
{
	if (!pattern_allows(l->pattern.provider, "net"))
		return 0;
	for (unsigned id = 0; id < NET_SOCKET_PROBES; id++)
		if (id != NET_FAILED)
			listing_offer(l, &(struct probe){ "net", "socket", "", net_kinds[id], id,
							  values, SITE_USER, PROBE_ONE_OF_MANY });
	for (size_t i = 0; i < ARRAY_SIZE(of_calls); i++)
		listing_offer(l, &(struct probe){ "net", "call", "", net_kinds[of_calls[i]],
						  NET_SOCKET_PROBES + of_calls[i], values,
						  SITE_USER, PROBE_ONE_OF_MANY });
	return 0;
}

static void ask(struct hooks *h)
{
	socket_track(h, 0);
}

static bool wants_calls(const struct hooks *h)
{
	for (size_t i = 0; i < ARRAY_SIZE(of_calls); i++)
		if (hooks_enabled(h, NET_SOCKET_PROBES + of_calls[i]))
			return true;
	return false;
}

static void choose_for_calls(struct hooks *h, const struct net_settings *settings)
{
	hooks_use(h, "on_error", 0);
	hooks_use(h, "on_destroy", 0);
	hooks_use(h, "on_route4", 0);
	if (kernel_tracepoint(hooks_kernel(h), "fib6_table_lookup"))
		hooks_use(h, "on_route6", 0);
	if (settings->connect_consumes || settings->sees_recoveries)
		hooks_use(h, "on_consume", 0);
	if (!settings->connect_consumes)
		hooks_use(h, "on_unix_drop", 0);

	/* These miss only what interrupts them, which is no process's call. */
	static const char *const in_calls[] = { "on_route4", "on_route6", "on_consume",
						"on_unix_drop" };

	for (size_t i = 0; i < ARRAY_SIZE(in_calls); i++)
		hooks_ignore_misses(h, in_calls[i]);
}

static int choose(struct hooks *h, struct diag *d)
{
	static const char *const programs[] = {
		"on_state",	 "on_drop",   "on_neighbour", "on_reset_sent", "on_reset_received",
		"on_hung_queue", "on_socket", "on_devices",   "on_task"
	};
	static const char *const tables[] = { "bursts", "diallers",	 "failed_places",
					      "links",	"route_lookups", "sought" };
	struct net_watch *w = hooks_state(h);
	int64_t for_memory = 0;
	struct net_settings settings = {
		kernel_constant(hooks_kernel(h), "SK_RST_REASON_TCP_ABORT_ON_MEMORY", &for_memory),
		(uint32_t)for_memory, wants_calls(h), hooks_enabled(h, NET_RECOVERED),
		/* Linux 6.14 brought both. */
		kernel_constant(hooks_kernel(h), "SKB_DROP_REASON_UNIX_DISCONNECT", &(int64_t){ 0 })
	};

	w->hooks = h;
	inquiry_configure(&w->inquiry, h);
	hooks_configure(h, "settings", &settings, sizeof(settings));
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		hooks_use(h, programs[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		hooks_size_map(h, tables[i],
			       MOST_DIALLERS + (uint32_t)libbpf_num_possible_cpus() * LRU_PER_CPU);
	/* A drop that is missed leaves a reason unknown, and hides no trouble. */
	hooks_ignore_misses(h, "on_drop");
	calls_configure(h, false);
	if (settings.sees_calls)
		choose_for_calls(h, &settings);
	return socket_configure(h, d);
}

static void take(struct net_watch *w, const struct sighting *s)
{
	switch ((enum sighting_kind)s->kind) {
	case SEEN_LISTENER:
		return listener_take(w, s);
	case SEEN_WAITING:
		return wait_take(w, s);
	case SEEN_GIVEN_UP:
		return s->error == ECONNREFUSED ? failure_take_refusal(w, s) : wait_take_end(w, s);
	case SEEN_NO_PORT:
		return failure_take_no_port(w, s);
	case SEEN_RESET_RECEIVED:
	case SEEN_RESET_SENT:
		return reset_take(w, s);
	case SEEN_CALL_FAILED:
		return failure_take_call(w, s);
	case SEEN_CONNECTED:
		return failure_take_recovery(w, s);
	case SEEN_BUFFER_FULL:
		return failure_take_full_buffer(w, s);
	case SEEN_LINK_DOWN:
	case SEEN_LINK_HUNG:
		return link_take(w, s);
	case SEEN_SOUGHT:
		return;
	}
}

/* The listeners come first, as they explain their clients' waits. */
void net_scan(struct net_watch *w)
{
	uint64_t worked = worked_ns();

	buf_free(&w->scan);
	w->scan_began = now_ns();
	if (iterator_run(w->hooks, "on_socket", &w->scan) < 0 ||
	    hooks_run(w->hooks, "on_devices", false, 0) < 0)
		hooks_skipped(w->hooks, 1);
	ends_index(w);
	w->scan_period = MAX(PERIOD, (worked_ns() - worked) * SCAN_SHARE);
	for (enum sighting_kind kind = SEEN_LISTENER; kind <= SEEN_WAITING; kind++) {
		each_sighting(s, &w->scan)
		{
			if (s->kind == kind)
				take(w, s);
			arena_release(&w->words);
		}
	}
	w->scanned = w->scan_began;
}

static void take_ownerless(struct net_watch *w, bool is_over)
{
	struct sighting *all = (struct sighting *)w->ownerless.data;
	size_t count = w->ownerless.length / sizeof(*all);

	if (count &&
	    socket_search(w->hooks, all[count - 1].header.time, is_over || count >= MOST_OWNERLESS))
		return;
	for (struct sighting *s = all; count--; s++) {
		s->is_unknown = !socket_query_result(w->hooks, &s->query, &s->owner.node[0].who);
		take(w, s);
	}
	w->ownerless.length = 0;
}

static void tell(struct net_watch *w, bool is_over)
{
	take_ownerless(w, is_over);
	listeners_tell(w, is_over);
	if (!w->ownerless.length)
		resets_tell(w, is_over ? UINT64_MAX : w->heard);
	floods_tell(w, is_over);
	arena_release(&w->words);
}

static void start(struct hooks *h)
{
	struct net_watch *w = hooks_state(h);

	w->started = now_ns();
	net_scan(w);
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct net_watch *w = hooks_state(h);

	if (now >= w->scanned + w->scan_period) {
		net_scan(w);
		waits_sweep(w, false);
	}
	tell(w, false);
	w->heard = now - RESET_ARRIVES;
	return MIN(now + PERIOD, w->scanned + w->scan_period);
}

static void refresh(struct hooks *h, bool is_last)
{
	struct net_watch *w = hooks_state(h);

	if (w->started && now_ns() >= w->scanned + w->scan_period / 2)
		net_scan(w);
}

static void message(struct hooks *h, const void *data, size_t size)
{
	struct net_watch *w = hooks_state(h);
	const struct sighting *s = data;

	if (!w->started || s->header.time < w->started)
		return;
	if (s->query.asked_at && s->kind != SEEN_LISTENER)
		buf_add(&w->ownerless, s, sizeof(*s));
	else
		take(w, s);
	arena_release(&w->words);
}

static void finish(struct hooks *h)
{
	struct net_watch *w = hooks_state(h);

	tell(w, true);
	waits_sweep(w, true);
}

static void release(struct hooks *h)
{
	struct net_watch *w = hooks_state(h);

	inquiry_free(&w->inquiry);
	hash_free_values(&w->listeners);
	hash_free_values(&w->waits);
	hash_free_values(&w->floods);
	hash_free_values(&w->links);
	buf_free(&w->ownerless);
	hash_free_values(&w->ends);
	buf_free(&w->resets);
	buf_free(&w->scan);
}

const struct provider provider_net = {
	.name = "net",
	.list = list,
	.never_echoes = true,
	.state_size = sizeof(struct net_watch),
	.ask = ask,
	.choose = choose,
	.start = start,
	.tick = tick,
	.refresh = refresh,
	.message = message,
	.finish = finish,
	.release = release,
};

/* Questions that the BPF half answers by a walk over the devices or the threads. */
#include "provider/net/watch.h"

#include "hook/iterator.h"
#include "kernel/calls.h"

#include <bpf/bpf.h>

#define TASK_STOPPED_OR_TRACED 0xc

static int query_map(struct net_watch *w, const struct net_query *q)
{
	int map = hooks_map_fd(w->hooks, "query");

	bpf_map_update_elem(map, &(uint32_t){ 0 }, q, BPF_ANY);
	return map;
}

/* An address of the caller's own namespace is in no other, as far as the caller is concerned. */
struct net_query machine_homes(struct net_watch *w, const struct flow *remote_end)
{
	struct net_query q = { .flow.version = remote_end->version };
	struct net_query own = { .home_count = 1, .homes = { remote_end->netns } };

	if (address_is_loopback(remote_end->remote, remote_end->version))
		return own;
	memcpy(q.flow.local, remote_end->remote, sizeof(q.flow.local));

	uint64_t begun = inquiry_begin(&w->inquiry);

	if (!begun)
		return q;

	int map = query_map(w, &q);

	hooks_run(w->hooks, "on_devices", true, 0);
	bpf_map_lookup_elem(map, &(uint32_t){ 0 }, &q);
	inquiry_end(&w->inquiry, begun);
	for (uint32_t i = 0; i < q.home_count; i++)
		if (q.homes[i] == remote_end->netns)
			return own;
	return q;
}

static size_t list_threads(struct net_watch *w, const struct net_query *q, struct buf *rows)
{
	uint64_t begun = inquiry_begin(&w->inquiry);

	if (!begun)
		return 0;
	query_map(w, q);
	iterator_run(w->hooks, "on_task", rows);
	inquiry_end(&w->inquiry, begun);
	return rows->length / sizeof(struct thread_row);
}

static const char *thread_doing(struct arena *a, const struct thread_row *t)
{
	if (!t->state)
		return "running";
	if (t->state & TASK_STOPPED_OR_TRACED)
		return "stopped";
	if (t->call < 0 || t->call >= calls_table()->count)
		return "asleep";
	return arena_printf(a, "asleep in %s(2)", calls_table()->call[t->call].name);
}

/* Such as "it is asleep in flock(2)"; or NULL if that is not known. */
const char *machine_doing(struct net_watch *w, const struct dw_who *who)
{
	CLEANUP(buf_free) struct buf rows = { 0 };
	struct net_query q = { .tgid = who->image.tgid };
	size_t count = who->pid > 0 ? list_threads(w, &q, &rows) : 0, running = 0;
	const struct thread_row *all = (const void *)rows.data;

	if (!count || all->who.image.start != who->image.start)
		return NULL;
	for (size_t i = 0; i < count; i++)
		running += !all[i].state;
	if (count == 1 || all->state & TASK_STOPPED_OR_TRACED)
		return arena_printf(&w->words, "it is %s", thread_doing(&w->words, all));
	return arena_printf(&w->words, "its main thread is %s, and %zu of its %zu threads run",
			    thread_doing(&w->words, all), running, count);
}

bool machine_wanted_in(struct net_watch *w, uint32_t netns, struct dw_who *one)
{
	CLEANUP(buf_free) struct buf rows = { 0 };

	if (!list_threads(w, &(struct net_query){ .flow.netns = netns }, &rows))
		return false;
	*one = ((const struct thread_row *)rows.data)->who;
	return true;
}

/* links.bpf.h - the network devices of all namespaces. No tracepoint tells of a carrier. */
#pragma once

#include "provider/net/sighting.bpf.h"

#define MOST_DEVICES (1 << 16)

struct link_state {
	__u32 carrier_losses;
	__u32 works;
};

/* By namespace and index. An eviction only loses one change. */
NET_TABLE(links, LRU_HASH, 1, sizeof(__u64), struct link_state);
NET_TABLE(query, ARRAY, 1, sizeof(__u32), struct net_query);

DW_INLINE struct net_query *current_query(void)
{
	return bpf_map_lookup_elem(&query, &(__u32){ 0 });
}

DW_ROUTINE long send_link(__u64 device, __u64 kind, __u64 losses)
{
	struct sighting *s = sighting_new(kind, 0);

	if (!s)
		return 0;
	link_describe(&s->link, device);
	s->flow.netns = device_netns(device);
	s->skipped = losses;
	sighting_send(s);
	sighting_free(s);
	return 0;
}

DW_ROUTINE long compare_link(__u64 device)
{
	struct link l = {};

	link_describe(&l, device);

	struct link_state now = { l.carrier_losses, l.is_up && l.has_carrier };
	__u64 key = dw_mix(dw_mix(l.netns_cookie, l.index), device);
	struct link_state *before = bpf_map_lookup_elem(&links, &key);

	if (!before)
		return dw_insert(&links, &key, &now);

	__u32 losses = now.carrier_losses - before->carrier_losses;

	if ((before->works && !now.works) || (losses && l.is_up))
		send_link(device, SEEN_LINK_DOWN, losses);
	*before = now;
	return 0;
}

DW_ROUTINE long note_home(__u64 device)
{
	struct net_query *q = current_query();
	__u32 netns = device_netns(device);

	if (!q || !device_has_address(device, &q->flow))
		return 0;

	__u64 count = q->home_count;

	dw_opaque(count);
	if (count < MOST_HOMES) {
		q->homes[count] = netns;
		q->home_count++;
	}
	return 0;
}

struct device_walk {
	__u64 first, net, at, is_for_address;
};

DW_INLINE __u64 device_list(__u64 net)
{
	return net + bpf_core_field_offset(struct net, dev_base_head);
}

/* The list of namespaces also passes through its head, which is in none and has no devices. */
DW_CALLBACK long device_step(__u32 i, struct device_walk *w)
{
	w->at = dw_read64(w->at);

	__u64 device = w->at - bpf_core_field_offset(struct net_device, dev_list);

	if (w->at == device_list(w->net) ||
	    (__u64)NET_READ(net_device, device, nd_net.net) != w->net) {
		__u64 next = (__u64)NET_READ(net, w->net, list.next);

		w->net = next - bpf_core_field_offset(struct net, list);
		w->at = device_list(w->net);
		return !next || w->net == w->first;
	}
	if (w->is_for_address)
		note_home(device);
	else
		compare_link(device);
	return 0;
}

/* Looks for changes; or, if its argument is true, for the address of the query. */
DW_HOOK("user") int on_devices(__u64 *ctx)
{
	__u64 own = (__u64)NET_READ(task_struct, dw_current(), nsproxy, net_ns);
	struct device_walk w = { own, own, device_list(own), ctx[0] };

	bpf_loop(MOST_DEVICES, device_step, &w, 0);
	return 0;
}

DW_HOOK("tp_btf/net_dev_xmit_timeout") int on_hung_queue(__u64 *ctx)
{
	send_link(dw_address((void *)ctx[0]), SEEN_LINK_HUNG, 1);
	return 0;
}

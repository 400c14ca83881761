/* snmp.bpf.h - finds the network namespaces whose counters snmp.c samples. */
#pragma once

#include "provider/mib/mib.h"
#include "track/socket/flow.bpf.h"

#include <asm/errno.h>

#define MAX_NAMESPACES 16384

/* The address of each namespace, by its cookie, which unlike the inode number is never used twice.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_NAMESPACES);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} known_namespaces SEC(".maps");

/* Returns whether the namespace was not known yet. */
DW_INLINE bool add_namespace(__u64 net)
{
	__u64 cookie = NET_READ(net, net, net_cookie);
	int error = dw_insert(&known_namespaces, &cookie, &net);

	if (error && error != -EEXIST)
		dw_lose(DW_LOSS_ENTRY);
	return !error;
}

DW_CALLBACK long sweep_namespace(void *map, const __u64 *cookie, const __u64 *net, void *nothing)
{
	if (NET_READ(net, *net, net_cookie) != *cookie)
		bpf_map_delete_elem(map, cookie);
	return 0;
}

/* Forgets the namespaces whose memory has been used again. */
DW_HOOK("user") int on_sweep(void *ctx)
{
	bpf_for_each_map_elem(&known_namespaces, sweep_namespace, NULL, 0);
	return 0;
}

struct netns_digest {
	__u64 first, at, adds, digest;
};

DW_CALLBACK long netns_step(__u32 i, struct netns_digest *c)
{
	__u64 net = c->at;

	if (c->adds)
		add_namespace(net);
	c->digest = dw_mix(c->digest, net);
	c->at = (__u64)NET_READ(net, net, list.next) - bpf_core_field_offset(struct net, list);
	return c->at == c->first;
}

/* Returns a number that changes as namespaces come and go. If its argument is true it also
 * adds them all to those that are known, with or without a process. */
DW_HOOK("user") int on_namespaces(__u64 *ctx)
{
	__u64 own = (__u64)NET_READ(task_struct, dw_current(), nsproxy, net_ns);
	struct netns_digest c = { own, own, ctx[0] };

	bpf_loop(MAX_NAMESPACES, netns_step, &c, 0);
	return (int)(c.digest >> 33);
}

/* A process stands for those of its threads that are in the same namespace. */
DW_HOOK("iter/task") int on_task(struct bpf_iter__task *ctx)
{
	struct task_struct *t = ctx->task;

	if (!t)
		return 0;

	__u64 task = dw_address(t), net = dw_address(t->nsproxy->net_ns);
	struct dw_fire fire = { .actor = task };

	if (!net ||
	    (task != dw_address(t->group_leader) &&
	     net == dw_address(t->group_leader->nsproxy->net_ns)) ||
	    !dw_wanted(&fire))
		return 0;

	struct netns_member r = { NET_READ(net, net, ns.inum), dw_member(task, DW_MEMBER_TID),
				  add_namespace(net) };

	bpf_seq_write(ctx->meta->seq, &r, sizeof(r));
	return 0;
}

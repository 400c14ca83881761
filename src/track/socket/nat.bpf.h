/* nat.bpf.h - whether a packet's addresses are those that its socket has. */
#pragma once

#include "track/socket/device.bpf.h"

#define CONNTRACK_INFO 7ULL /* the low bits of the pointer to the entry */
#define CONNTRACK_HAS_NAT 0x30
#define PRIORITY_DNAT (-100)
#define MOST_HOOKS 16

/* The packet's entry in the conntrack table, or 0. */
DW_INLINE __u64 skb_conntrack(__u64 skb)
{
	if (!bpf_core_field_exists(struct sk_buff, _nfct) || !bpf_core_type_exists(struct nf_conn))
		return 0;
	return NET_READ(sk_buff, skb, _nfct) & ~CONNTRACK_INFO;
}

/* Whether a chain that can translate destinations awaits what this device receives. NAT has one
 * hook for all such chains, whose data starts with the list of them. */
DW_ROUTINE long device_leads_to_nat(__u64 device, __u64 version)
{
	struct net *net = NET_READ(net_device, device, nd_net.net);

	if (!bpf_core_field_exists(struct net, nf) ||
	    NET_READ(net_device, device, flags) & IFF_LOOPBACK)
		return false;

	__u64 list = version == 4 ? (__u64)BPF_CORE_READ(net, nf.hooks_ipv4[0])
				  : (__u64)BPF_CORE_READ(net, nf.hooks_ipv6[0]);
	__u64 count = NET_READ(nf_hook_entries, list, num_hook_entries);
	__u64 size = bpf_core_type_size(struct nf_hook_entry);
	__u64 hooks = list + bpf_core_field_offset(struct nf_hook_entries, hooks);

	for (__u64 i = 0; i < MOST_HOOKS && i < count; i++) {
		__u64 ops = dw_read64(hooks + count * size + i * sizeof(void *));

		if (NET_READ(nf_hook_ops, ops, priority) == PRIORITY_DNAT)
			return !!dw_read64((__u64)NET_READ(nf_hook_entry, hooks + i * size, priv));
	}
	return count > MOST_HOOKS;
}

/* A device sees a packet before NAT on its way in, and after NAT on its way out. */
DW_INLINE bool packet_may_be_translated(__u64 skb, __u32 version, bool is_inbound)
{
	if (is_inbound)
		return device_leads_to_nat((__u64)NET_READ(sk_buff, skb, dev), version);

	__u64 entry = skb_conntrack(skb);

	return entry && NET_READ(nf_conn, entry, status) & CONNTRACK_HAS_NAT;
}

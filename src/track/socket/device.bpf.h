/* device.bpf.h - whether a received packet is for this host, which the kernel has yet to decide. */
#pragma once

#include "track/socket/flow.bpf.h"

#define IFF_LOOPBACK 0x8
#define MAX_DEVICE_ADDRESSES 64 /* that are looked at */
#define IPV4_MULTICAST 0xe0	/* the least first byte; the broadcast address is above it too */
#define IPV6_MULTICAST 0xff

/* Whether the device passes on packets of this IP version that are for other hosts. */
DW_INLINE bool device_forwards(__u64 device, __u32 version)
{
	if (NET_READ(net_device, device, flags) & IFF_LOOPBACK)
		return false;
	if (version == 4)
		return NET_READ(net_device, device, ip_ptr, cnf.data[0]);
	return bpf_core_field_exists(struct inet6_dev, cnf) &&
	       NET_READ(net_device, device, ip6_ptr, cnf.forwarding);
}

struct address_search {
	__u64 at, end;
	__u32 wanted[4];
	__u64 is_found;
};

DW_CALLBACK long ipv4_address_step(__u32 i, struct address_search *s)
{
	if (!s->at)
		return 1;
	s->is_found = NET_READ(in_ifaddr, s->at, ifa_local) == s->wanted[0] ||
		      NET_READ(in_ifaddr, s->at, ifa_broadcast) == s->wanted[0];
	s->at = (__u64)NET_READ(in_ifaddr, s->at, ifa_next);
	return !!s->is_found;
}

DW_CALLBACK long ipv6_address_step(__u32 i, struct address_search *s)
{
	s->at = dw_read64(s->at);
	if (!s->at || s->at == s->end || !bpf_core_type_exists(struct inet6_ifaddr))
		return 1;

	__u64 address = s->at - bpf_core_field_offset(struct inet6_ifaddr, if_list) +
			bpf_core_field_offset(struct inet6_ifaddr, addr);
	const __u64 *wanted = (const __u64 *)s->wanted;

	s->is_found = dw_read64(address) == wanted[0] && dw_read64(address + 8) == wanted[1];
	return !!s->is_found;
}

/* Whether the flow's local end is one of the device's addresses, or a multicast group. */
DW_ROUTINE long device_has_address(__u64 device, const struct flow *f)
{
	struct address_search s = {};

	if (!f)
		return false;
	if (*(const __u8 *)f->local >= (f->version == 4 ? IPV4_MULTICAST : IPV6_MULTICAST))
		return true;
	__builtin_memcpy(s.wanted, f->local, sizeof(s.wanted));
	if (f->version == 4) {
		s.at = (__u64)NET_READ(net_device, device, ip_ptr, ifa_list);
		bpf_loop(MAX_DEVICE_ADDRESSES, ipv4_address_step, &s, 0);
	} else if (bpf_core_field_exists(struct inet6_dev, addr_list)) {
		s.at = s.end = (__u64)NET_READ(net_device, device, ip6_ptr) +
			       bpf_core_field_offset(struct inet6_dev, addr_list);
		bpf_loop(MAX_DEVICE_ADDRESSES, ipv6_address_step, &s, 0);
	}
	return (long)s.is_found;
}

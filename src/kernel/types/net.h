/* net.h - sockets and packets. */
#pragma once

#include "kernel/types/time.h"

struct in6_addr {
	__u8 bytes[16];
} CORE;

/* The kernel's possible_net_t. */
struct net_pointer {
	struct net *net;
} CORE;

struct in_ifaddr {
	struct in_ifaddr *ifa_next;
	__be32 ifa_local, ifa_broadcast;
} CORE;

struct ipv4_devconf {
	int data[1]; /* the first is `forwarding` */
} CORE;

struct in_device {
	struct in_ifaddr *ifa_list;
	struct ipv4_devconf cnf;
} CORE;

struct inet6_ifaddr {
	struct in6_addr addr;
	struct list_head if_list;
} CORE;

struct ipv6_devconf {
	__s32 forwarding;
} CORE;

struct inet6_dev {
	struct list_head addr_list;
	struct ipv6_devconf cnf;
} CORE;

struct net_device {
	char name[16];
	unsigned int flags, priv_flags;
	struct in_device *ip_ptr;
	struct inet6_dev *ip6_ptr;
	struct net_pointer nd_net;
} CORE;

struct sk_buff {
	struct net_device *dev;
	struct sock_common *sk;
	char cb[48];
	unsigned int len, data_len;
	int skb_iif;
	__be16 protocol;
	__u16 network_header;
	unsigned char *head, *data;
} CORE;

struct sk_buff_head {
	struct sk_buff *prev;
	__u32 qlen;
} CORE;

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state, skc_reuse : 4, skc_reuseport : 1, skc_ipv6only : 1;
	int skc_bound_dev_if;
	struct net_pointer skc_net;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} CORE;

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	__u8 sk_kern_sock : 1;
	__u16 sk_type, sk_protocol;
	int sk_err, sk_err_soft;
	struct socket *sk_socket;
} CORE;

struct socket {
	struct file *file;
	struct sock *sk;
} CORE;

struct sockaddr_un {
	unsigned short sun_family;
} CORE;

struct unix_address {
	int len;
	struct sockaddr_un name[];
} CORE;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} CORE;

struct inet_sock {
	__be16 inet_sport;
} CORE;

struct inet_connection_sock {
	__u8 icsk_ca_state : 5, icsk_pending;
} CORE;

struct request_sock {
	struct timer_list rsk_timer;
} CORE;

struct tcp_sock {
	__u32 data_segs_out, total_retrans, dsack_dups, srtt_us;
	__u32 snd_una, snd_nxt, snd_wnd, write_seq;
	struct list_head tsorted_sent_queue;
	void *fastopen_rsk;
} CORE;

struct tcp_skb_cb {
	__u16 tcp_gso_segs;
} CORE;

struct mptcp_sock {
	struct sock *first;
} CORE;

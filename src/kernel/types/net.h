/* net.h - sockets and packets. */
#pragma once

#include "kernel/types/lock.h"
#include "kernel/types/time.h"

struct refcount_struct {
	atomic_t refs;
} CORE;

/* The lowest port is in the low half. */
struct local_ports {
	__u32 range;
} CORE;

struct local_ports___pair {
	int range[2];
} CORE;

struct netns_ipv4 {
	struct {
		struct refcount_struct tw_refcount;
	} tcp_death_row;
	struct local_ports ip_local_ports;
	int sysctl_ip_prot_sock;
} CORE;

struct netns_core {
	int sysctl_somaxconn;
} CORE;

struct nf_hook_ops {
	int priority;
} CORE;

struct nf_hook_entry {
	void *priv;
} CORE;

/* A pointer to each hook's struct nf_hook_ops follows the array. */
struct nf_hook_entries {
	__u16 num_hook_entries;
	struct nf_hook_entry hooks[];
} CORE;

struct netns_nf {
	struct nf_hook_entries *hooks_ipv4[1], *hooks_ipv6[1]; /* the first is PRE_ROUTING */
} CORE;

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
	unsigned long state;
	int ifindex;
	struct list_head dev_list;
	atomic_t carrier_down_count;
} CORE;

struct dst_entry {
	struct net_device *dev;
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
	unsigned long _skb_refdst, _nfct;
	__u32 mark;
	struct sk_buff *next;
	__u16 transport_header;
} CORE;

struct sk_buff_head {
	struct sk_buff *prev;
	__u32 qlen;
	struct sk_buff *next;
} CORE;

struct neighbour {
	struct sk_buff_head arp_queue;
	__u8 nud_state;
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
	unsigned long skc_flags;
} CORE;

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	__u8 sk_kern_sock : 1;
	__u16 sk_type, sk_protocol;
	int sk_err, sk_err_soft;
	struct socket *sk_socket;
	struct dst_entry *sk_dst_cache;
	struct refcount_struct sk_wmem_alloc;
	atomic_t sk_drops;
	int sk_rcvbuf, sk_sndbuf;
	__u8 sk_shutdown;
	struct pid *sk_peer_pid;
	unsigned long sk_lingertime;
	__u32 sk_ack_backlog, sk_max_ack_backlog;
} CORE;

struct socket {
	struct file *file;
	struct sock *sk;
	struct {
		struct wait_queue_head wait;
	} wq;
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

struct request_sock_queue {
	struct request_sock *rskq_accept_head;
} CORE;

struct inet_connection_sock {
	__u8 icsk_ca_state : 5, icsk_pending;
	__u8 icsk_retransmits, icsk_backoff, icsk_probes_out;
	struct {
		__u32 lrcvtime;
	} icsk_ack;
	struct request_sock_queue icsk_accept_queue;
} CORE;

struct request_sock {
	struct timer_list rsk_timer;
	struct request_sock *dl_next;
	struct sock *sk;
} CORE;

struct minmax_sample {
	__u32 v;
} CORE;

struct minmax {
	struct minmax_sample s[3];
} CORE;

struct tcp_sock {
	__u32 data_segs_in, data_segs_out, total_retrans, dsack_dups, srtt_us;
	__u32 snd_una, snd_nxt, snd_wnd, write_seq;
	struct list_head tsorted_sent_queue;
	void *fastopen_rsk;
	__u32 rcv_nxt, copied_seq, mss_cache, sacked_out, retrans_stamp, lsndtime;
	__u64 bytes_acked, bytes_received, tcp_wstamp_ns, delivered_mstamp;
	__u8 nonagle : 4;
	struct minmax rtt_min;
	__u32 snd_wl1;
	__u64 bytes_sent;
	__u64 bytes_retrans;
	__u64 first_tx_mstamp;
} CORE;

struct tcp_skb_cb {
	__u16 tcp_gso_segs;
} CORE;

struct mptcp_sock {
	struct sock *first;
} CORE;

union nf_inet_addr {
	__u32 all[4];
} CORE;

struct nf_conntrack_tuple {
	struct {
		union nf_inet_addr u3;
		union {
			__be16 all;
		} u;
	} dst;
} CORE;

struct nf_conntrack_tuple_hash {
	struct nf_conntrack_tuple tuple;
} CORE;

struct nf_conn {
	struct nf_conntrack_tuple_hash tuplehash[2];
	unsigned long status;
} CORE;

/* dns: copies the start of each query and of its answer. The C half reads them. */
#include "provider/dns/dns.h"
#include "bpf/interrupt.h"
#include "track/socket/drop.bpf.h"
#include "track/socket/port.bpf.h"

#define DNS_HEADER 12
#define CONNTRACK_IS_REPLY 3
#define LOWER_CASE 0x2020202020202020ULL
#define QUERY_SIZE (offsetof(struct dns_packet, asker) + sizeof(struct dw_who_node))

/* The ports from which queries have been sent, by port_key(); and the names in the queries of
 * processes that pass the filters, by name_key(). */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u8));
} asked SEC(".maps");

/* Only the kernel can read a payload that lies in pages, as TCP's does, and it copies to here. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} copies SEC(".maps");

__u32 last_copy;
__u32 last_serial;
__u16 translated_port; /* the last to which NAT has sent a query, in network order */

/* The C half sets this when no query up to that packet awaits an answer. While it is the last, no
 * packet that arrives is read. */
volatile __u32 settled_serial SEC(".data.settled");

DW_INLINE __u64 port_key(const struct flow *f)
{
	return (__u64)f->netns << 32 | f->protocol << 16 | f->lport;
}

/* A stub may change the case of letters. The shortest question has five bytes. */
DW_INLINE __u64 name_key(const struct dns_packet *d)
{
	const __u32 *name = (const __u32 *)(d->payload + DNS_HEADER);

	return dw_mix(0, name[0] | (__u64)(name[1] & 0xff) << 32 | LOWER_CASE);
}

DW_ROUTINE long is_asked(__u64 key)
{
	return !!bpf_map_lookup_elem(&asked, &key);
}

DW_ROUTINE long note_asked(__u64 key)
{
	return is_asked(key) ? 0 : dw_insert(&asked, &key, &(__u8){ 0 });
}

/* Returns false if the payload is not in one piece with the headers. */
DW_ROUTINE long read_payload(struct dns_packet *d, const struct packet *p, __u64 skb, __u64 kind)
{
	if (!d || !p)
		return false;
	bpf_probe_read_kernel(d, QUERY_SIZE, NULL); /* fills it with zeroes */

	bool is_tcp = p->flow.protocol == PROTOCOL_TCP;
	__u64 at = is_tcp ? p->at : p->transport + UDP_HEADER;
	__u32 length = NET_READ(sk_buff, skb, len);

	d->kind = kind;
	d->flow = p->flow;
	d->seq = p->seq;
	d->tcp_flags = p->flags;
	d->server_port = p->flow.rport;
	d->offset = at - (__u64)NET_READ(sk_buff, skb, data);
	d->length = is_tcp ? p->length : p->left > UDP_HEADER ? p->left - UDP_HEADER : 0;

	__u64 size = d->length < DNS_HEAD ? d->length : DNS_HEAD;

	if (size &&
	    (is_tcp || (int)(d->offset + size) > (int)(length - NET_READ(sk_buff, skb, data_len))))
		return false;
	bpf_probe_read_kernel(d->payload, dw_at_most(size, DNS_HEAD), (void *)at);
	return true;
}

DW_INLINE bool copy_payload(void *ctx, struct sk_buff *skb, struct dns_packet *d)
{
	__u64 size = skb->len < DNS_MOST_COPIED ? skb->len : DNS_MOST_COPIED;

	d->copy = __sync_fetch_and_add(&last_copy, 2) + 1;
	if (!bpf_skb_output(skb, &copies, BPF_F_CURRENT_CPU | size << 32, &d->copy,
			    sizeof(d->copy)))
		return true;
	dw_lose(DW_LOSS_MESSAGE);
	return false;
}

DW_ROUTINE long send_packet(struct dns_packet *d)
{
	if (!d)
		return 0;
	if (d->kind == DNS_RECEIVED)
		dw_post(d, offsetof(struct dns_packet, drop));
	else if (dw_config.ancestry)
		dw_post(d, sizeof(*d));
	else
		dw_post(d, QUERY_SIZE);
	return 0;
}

/* Names the server as the client did, if NAT has changed that. Returns whether it is DNS's. */
DW_ROUTINE long undo_nat(struct packet *p, __u64 skb)
{
	__u64 entry = skb_conntrack(skb);

	if (!p)
		return false;
	if (entry && (NET_READ(sk_buff, skb, _nfct) & CONNTRACK_INFO) < CONNTRACK_IS_REPLY &&
	    NET_READ(nf_conn, entry, tuplehash[0].tuple.dst.u.all) == bpf_htons(DNS_PORT)) {
		if (p->flow.rport != DNS_PORT)
			translated_port = bpf_htons(p->flow.rport);
		bpf_probe_read_kernel(
			p->flow.remote, sizeof(p->flow.remote),
			(void *)(entry +
				 bpf_core_field_offset(struct nf_conn, tuplehash[0].tuple.dst.u3)));
		return true;
	}
	return p->flow.rport == DNS_PORT;
}

/* Returns whether the query is to be sent on. A process that the filters leave out is heard only
 * when it repeats another's question, as a stub does. In an interrupt the asker is not known, but
 * then the socket has been seen before. */
DW_ROUTINE long describe_query(struct dns_packet *d, __u64 sock)
{
	__u64 asker = bpf_get_current_task_btf()->flags & PF_KTHREAD ? 0 : dw_actor();

	if (!d)
		return false;
	d->sock = sock;
	d->inode = NET_READ(sock, sock, sk_socket, file, f_inode, i_ino);
	d->flow.rport = DNS_PORT;
	if (!asker || (d->flow.protocol == PROTOCOL_TCP && !(d->tcp_flags & TCP_SYN) &&
		       is_asked(port_key(&d->flow))))
		return is_asked(port_key(&d->flow));
	d->has_asker = true;
	d->mntns = bpf_get_current_task_btf()->nsproxy->mnt_ns->ns.inum;
	d->is_wanted = dw_party_is_wanted(asker);
	lineage_save(&d->asker, asker);
	if (d->is_wanted)
		note_asked(name_key(d));
	else if (!d->length || d->asker.node[0].who.pid == DW_PID_OUTSIDE || !is_asked(name_key(d)))
		return false;
	note_asked(port_key(&d->flow));
	return true;
}

DW_HOOK("tp_btf/net_dev_queue") int on_send(__u64 *ctx)
{
	struct sk_buff *skb = (struct sk_buff *)ctx[0];
	struct sock_common *sk = skb->sk;

	if (!sk || (sk->skc_dport && sk->skc_dport != bpf_htons(DNS_PORT)) || skb->skb_iif)
		return 0;

	struct packet p;
	__u64 address = dw_address(skb);

	if (!drop_read_headers(&p, address) || !undo_nat(&p, address) ||
	    (p.flow.protocol == PROTOCOL_TCP && !p.length && !(p.flags & TCP_SYN)))
		return 0;

	struct dns_packet *d = (struct dns_packet *)dw_scratch();

	if (!d)
		return 0;

	bool is_read = read_payload(d, &p, address, DNS_SENT);

	if (describe_query(d, dw_address(sk)) && (is_read || copy_payload(ctx, skb, d))) {
		d->serial = __sync_fetch_and_add(&last_serial, 1) + 1;
		send_packet(d);
	}
	dw_release((struct dw_str *)d);
	return 0;
}

/* One read rules out nearly every packet. Options and extensions take the long way. */
DW_INLINE bool may_be_answer(struct sk_buff *skb)
{
	__be16 h[IPV6_HEADER / 2 + 1];
	__be16 source;

	bpf_probe_read_kernel(h, sizeof(h), skb->data);
	if (skb->protocol == bpf_htons(ETHER_IPV4) && (__u8)h[0] == 0x45)
		source = h[IPV4_HEADER / 2];
	else if (skb->protocol == bpf_htons(ETHER_IPV6) &&
		 ((__u8)h[3] == PROTOCOL_TCP || (__u8)h[3] == PROTOCOL_UDP))
		source = h[IPV6_HEADER / 2];
	else
		return true;
	return source == bpf_htons(DNS_PORT) || source == translated_port;
}

DW_HOOK("tp_btf/netif_receive_skb") int on_receive(__u64 *ctx)
{
	struct sk_buff *skb = (struct sk_buff *)ctx[0];

	if (last_serial == settled_serial || !dw_rarely(may_be_answer(skb)))
		return 0;

	struct packet p = { .is_inbound = true };

	if (!packet_read(&p, skb) || !p.has_ports || !p.length || !is_asked(port_key(&p.flow)) ||
	    (p.flow.rport != DNS_PORT && bpf_htons(p.flow.rport) != translated_port))
		return 0;

	struct dns_packet *d = (struct dns_packet *)dw_scratch();

	if (!d)
		return 0;
	if (read_payload(d, &p, dw_address(skb), DNS_RECEIVED) || copy_payload(ctx, skb, d))
		send_packet(d);
	dw_release((struct dw_str *)d);
	return 0;
}

/* A query that is dropped on its way out has not passed a device, so it is told here first. */
DW_ROUTINE long note_drop(__u64 skb, __u64 reason)
{
	struct packet p;

	if (!drop_read_headers(&p, skb) || p.flow.protocol != PROTOCOL_UDP)
		return 0;

	bool is_answer = p.flow.lport == DNS_PORT, is_query = undo_nat(&p, skb);
	struct dns_packet *d = is_answer || is_query ? (struct dns_packet *)dw_scratch() : NULL;
	__u64 sock = NET_READ(sk_buff, skb, skb_iif) ? 0 : (__u64)NET_READ(sk_buff, skb, sk);

	if (!d)
		return 0;
	if (read_payload(d, &p, skb, DNS_SENT)) {
		if (is_query && sock && describe_query(d, sock) && d->has_asker)
			send_packet(d);
		d->kind = DNS_DROPPED;
		drop_describe(&d->drop, &p, skb, reason);
		if (is_asked(name_key(d)))
			send_packet(d);
	}
	dw_release((struct dw_str *)d);
	return 0;
}

DW_HOOK("tp_btf/kfree_skb") int on_drop(__u64 *ctx)
{
	__u32 reason = ctx[2];

	if (drop_class(reason) != DROP_IS_ROUTINE && drop_class(reason) != DROP_IS_UNSPECIFIED)
		note_drop(dw_address((void *)ctx[0]), reason);
	return 0;
}

DW_HOOK("tp_btf/neigh_event_send_done") int on_neighbour(__u64 *ctx)
{
	__u64 skb = neighbour_newest_packet((struct neighbour *)ctx[0]);

	if (skb)
		note_drop(skb, DROP_HELD_FOR_NEIGHBOUR);
	return 0;
}

DW_HOOK("tp_btf/inet_sk_error_report") int on_error(__u64 *ctx)
{
	struct sock *sk = (struct sock *)ctx[0];
	struct dns_packet *d = sk->sk_err && sk->__sk_common.skc_dport == bpf_htons(DNS_PORT)
				       ? (struct dns_packet *)dw_scratch()
				       : NULL;

	if (!d)
		return 0;
	bpf_probe_read_kernel(d, QUERY_SIZE, NULL);
	flow_of(&d->flow, dw_address(sk));
	d->kind = DNS_ERROR;
	d->sock = dw_address(sk);
	d->error = sk->sk_err;
	if (is_asked(port_key(&d->flow)))
		send_packet(d);
	dw_release((struct dw_str *)d);
	return 0;
}

/* Whether the socket at the first argument still has the inode of the second. */
DW_HOOK("user") int on_check(__u64 *ctx)
{
	return sock_inode(ctx[0]) == ctx[1];
}

DW_PROVIDER(FLOW_ROUTINES);

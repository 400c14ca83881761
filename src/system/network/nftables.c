/* The chains of nftables, which are also those of today's iptables. Only the chains that the
 * packet comes to are read. */
#include "system/network/nftables.h"

#include "base/arena.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <stdio.h>

#define MOST_REQUESTS 2000
#define USER_DATA_COMMENT 0

struct base_chain {
	const char *table, *name;
	unsigned family, hook, policy;
	int priority;
};

typedef VEC(struct base_chain) base_chains;

uint32_t nft_number(const struct nlattr *a)
{
	return ntohl(attribute_u32(a));
}

struct nlmsghdr *nft_request(const struct nft_run *r, void *space, unsigned type, unsigned flags)
{
	struct nlmsghdr *m = mnl_nlmsg_put_header(space);
	struct nfgenmsg *header = mnl_nlmsg_put_extra_header(m, sizeof(*header));

	m->nlmsg_type = (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | type);
	m->nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags);
	header->nfgen_family = (uint8_t)r->family;
	if (r->table) /* every kind of request has this first */
		mnl_attr_put_strz(m, NFTA_RULE_TABLE, r->table);
	return m;
}

int nft_ask(struct nft_run *r, const struct nlmsghdr *request, struct buf *answer)
{
	return r->requests++ < MOST_REQUESTS ? netlink_ask(r->socket, request, answer) : E2BIG;
}

static const char *family_name(unsigned family)
{
	switch (family) {
	case NFPROTO_IPV4:
		return "ip";
	case NFPROTO_IPV6:
		return "ip6";
	case NFPROTO_NETDEV:
		return "netdev";
	default:
		return "inet";
	}
}

/* The data of a rule's user is a list of a type, a length and a value. */
static void read_comment(struct outcome *o, const struct nlattr *user_data)
{
	const uint8_t *data = user_data ? mnl_attr_get_payload(user_data) : NULL;
	size_t size = user_data ? mnl_attr_get_payload_len(user_data) : 0;

	for (size_t at = 0; at + 2 <= size && at + 2 + data[at + 1] <= size; at += 2 + data[at + 1])
		if (data[at] == USER_DATA_COMMENT)
			snprintf(o->comment, sizeof(o->comment), "%.*s", data[at + 1],
				 data + at + 2);
}

/* Returns whether the packet comes back from the chain. */
static enum truth run_chain(struct nft_run *r, const char *chain, enum truth reach, unsigned depth)
{
	CLEANUP(buf_free) struct buf rules = { 0 };
	CLEANUP(buf_free) struct buf target = { 0 };
	uint32_t space[NETLINK_REQUEST / sizeof(uint32_t)];
	struct nlmsghdr *request = nft_request(r, space, NFT_MSG_GETRULE, NLM_F_DUMP);
	struct walk w = { YES };
	unsigned number = 0;

	mnl_attr_put_strz(request, NFTA_RULE_CHAIN, chain);

	int error = depth > DEEPEST_JUMP ? ELOOP : nft_ask(r, request, &rules);

	if (error) {
		r->suspects->error = error;
		return MAYBE;
	}
	each_message(m, &rules)
	{
		struct attributes a = attributes_of(m, sizeof(struct nfgenmsg));
		struct outcome o = nft_run_rule(r, a.of[NFTA_RULE_EXPRESSIONS], &target);
		enum truth taken = MIN(reach, MIN(w.reach, o.matches)), callee = YES;

		number++;
		if (taken && o.target)
			callee = run_chain(r, o.target, taken, depth + 1);
		if (taken && o.verdict == VERDICT_DROP && a.of[NFTA_RULE_HANDLE]) {
			read_comment(&o, a.of[NFTA_RULE_USERDATA]);
			suspects_add(r->suspects, taken, o.comment,
				     "table %s %s, chain %s, rule %u (handle %" PRIu64 ")",
				     family_name(r->family), r->table, chain, number,
				     be64toh(mnl_attr_get_u64(a.of[NFTA_RULE_HANDLE])));
		}
		walk_past(&w, &o, callee);
		if (!w.reach)
			break;
	}
	return walk_returns(&w);
}

static bool is_dormant(struct nft_run *r)
{
	CLEANUP(buf_free) struct buf tables = { 0 };
	uint32_t space[NETLINK_REQUEST / sizeof(uint32_t)];

	nft_ask(r, nft_request(r, space, NFT_MSG_GETTABLE, 0), &tables);

	const struct nlmsghdr *m = first_message(&tables);

	return m && nft_number(attributes_of(m, sizeof(struct nfgenmsg)).of[NFTA_TABLE_FLAGS]) &
			    NFT_TABLE_F_DORMANT;
}

/* A chain at a device's ingress or egress lists its devices. */
static bool is_on_device(const struct attributes *hook, const char *device)
{
	const struct nlattr *name;

	if (!hook->of[NFTA_HOOK_DEVS])
		return !hook->of[NFTA_HOOK_DEV] ||
		       streq(attribute_text(hook->of[NFTA_HOOK_DEV]), device);
	mnl_attr_for_each_nested(name, hook->of[NFTA_HOOK_DEVS])
	{
		if (streq(attribute_text(name), device))
			return true;
	}
	return false;
}

static bool read_base_chain(const struct nlmsghdr *m, const struct packet_copy *p,
			    struct base_chain *c)
{
	const struct nfgenmsg *header = mnl_nlmsg_get_payload(m);
	struct attributes a = attributes_of(m, sizeof(*header));
	struct attributes hook = attributes_in(a.of[NFTA_CHAIN_HOOK]);

	*c = (struct base_chain){ attribute_text(a.of[NFTA_CHAIN_TABLE]),
				  attribute_text(a.of[NFTA_CHAIN_NAME]),
				  header->nfgen_family,
				  nft_number(hook.of[NFTA_HOOK_HOOKNUM]),
				  nft_number(a.of[NFTA_CHAIN_POLICY]),
				  (int)nft_number(hook.of[NFTA_HOOK_PRIORITY]) };
	if (c->family == NFPROTO_NETDEV)
		c->hook = c->hook == NF_NETDEV_INGRESS ? NF_INET_INGRESS : NF_INET_POST_ROUTING;
	else if (c->family != NFPROTO_INET &&
		 c->family != (p->version == 6 ? NFPROTO_IPV6 : NFPROTO_IPV4))
		return false;
	return a.of[NFTA_CHAIN_HOOK] && packet_may_be_at(p, c->hook) &&
	       is_on_device(&hook, p->device);
}

static int in_order_of_passing(const void *one, const void *other)
{
	const struct base_chain *a = one, *b = other;
	int place_a = a->hook == NF_INET_INGRESS ? -1 : (int)a->hook;
	int place_b = b->hook == NF_INET_INGRESS ? -1 : (int)b->hook;

	return place_a != place_b ? place_a - place_b
				  : (a->priority > b->priority) - (a->priority < b->priority);
}

void nftables_find_suspects(const struct packet_copy *p, struct suspects *s)
{
	CLEANUP(netlink_close) struct mnl_socket *socket = netlink_open(NETLINK_NETFILTER);
	CLEANUP(arena_release) struct arena arena = { 0 };
	CLEANUP(buf_free) struct buf chains = { 0 };
	uint32_t space[NETLINK_REQUEST / sizeof(uint32_t)];
	struct nft_run r = { socket, p, s };
	base_chains passed = { 0 };
	struct base_chain one;

	s->error =
		socket ? nft_ask(&r, nft_request(&r, space, NFT_MSG_GETCHAIN, NLM_F_DUMP), &chains)
		       : errno;
	each_message(m, &chains)
	{
		if (read_base_chain(m, p, &one))
			vec_push(&arena, &passed, one);
	}
	if (passed.count)
		qsort(passed.at, passed.count, sizeof(one), in_order_of_passing);
	vec_each(c, &passed) {
		r.table = c->table;
		r.family = c->family;
		r.hook = c->hook;
		if (s->is_certain || is_dormant(&r))
			continue;

		enum truth falls_off = run_chain(&r, c->name, YES, 0);

		if (c->policy == NF_DROP)
			suspects_add(s, falls_off, "", "table %s %s, chain %s, policy",
				     family_name(c->family), c->table, c->name);
	}
}

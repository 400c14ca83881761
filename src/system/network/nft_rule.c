/* One rule of nftables: a list of expressions, which load registers and test them. What cannot be
 * known leaves its register unknown, and a test of that may go either way. */
#include "system/network/nftables.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/nfnetlink.h>

#define REGISTER_BYTES (NFT_REG_SIZE * (NFT_REG_4 + 1))

struct machine {
	struct nft_run *run;
	const struct packet_copy *packet;
	struct outcome outcome;
	struct buf *chain;
	uint8_t bytes[REGISTER_BYTES];
	bool is_known[REGISTER_BYTES];
};

struct data {
	const uint8_t *bytes;
	size_t size;
};

static struct data data_of(const struct nlattr *nest)
{
	const struct nlattr *value = attributes_in(nest).of[NFTA_DATA_VALUE];

	if (!value)
		return (struct data){ (const uint8_t *)"", 0 };
	return (struct data){ mnl_attr_get_payload(value), mnl_attr_get_payload_len(value) };
}

static size_t offset_of(const struct nlattr *reg)
{
	size_t number = nft_number(reg);

	return number <= NFT_REG_4 ? number * NFT_REG_SIZE
				   : NFT_REG_SIZE + (number - NFT_REG32_00) * NFT_REG32_SIZE;
}

/* `value` is NULL if it is not known. */
static void store(struct machine *m, const struct nlattr *reg, const void *value, size_t size)
{
	size_t at = offset_of(reg), padded = ROUND_UP(size, NFT_REG32_SIZE);

	if (!reg || at > REGISTER_BYTES || padded > REGISTER_BYTES - at)
		return;
	memset(m->is_known + at, value != NULL, padded);
	memset(m->bytes + at + size, 0, padded - size);
	if (value)
		memmove(m->bytes + at, value, size);
}

/* NULL if it is not known. */
static const uint8_t *load(const struct machine *m, const struct nlattr *reg, size_t size)
{
	size_t at = offset_of(reg);

	if (at > REGISTER_BYTES || size > REGISTER_BYTES - at || memchr(m->is_known + at, 0, size))
		return NULL;
	return m->bytes + at;
}

static void store_number(struct machine *m, const struct nlattr *reg, uint32_t number)
{
	store(m, reg, &number, sizeof(number));
}

static void store_name(struct machine *m, const struct nlattr *reg, const char *name)
{
	char padded[DEVICE_NAME] = "";

	if (name)
		memcpy(padded, name, strnlen(name, DEVICE_NAME));
	store(m, reg, name ? padded : NULL, sizeof(padded));
}

static void require(struct machine *m, enum truth t)
{
	m->outcome.matches = MIN(m->outcome.matches, t);
}

static void run_payload(struct machine *m, const struct attributes *a)
{
	uint32_t base = nft_number(a->of[NFTA_PAYLOAD_BASE]);
	size_t at = nft_number(a->of[NFTA_PAYLOAD_OFFSET]),
	       size = nft_number(a->of[NFTA_PAYLOAD_LEN]);

	at += base == NFT_PAYLOAD_TRANSPORT_HEADER ? m->packet->transport : 0;

	bool is_copied =
		at + size <= MIN(PACKET_HEADERS, m->packet->length) &&
		(base == NFT_PAYLOAD_NETWORK_HEADER || base == NFT_PAYLOAD_TRANSPORT_HEADER);

	store(m, a->of[NFTA_PAYLOAD_DREG], is_copied ? m->packet->headers + at : NULL, size);
}

static void run_meta(struct machine *m, const struct attributes *a)
{
	const struct packet_copy *p = m->packet;
	const struct nlattr *reg = a->of[NFTA_META_DREG];
	const char *output = packet_output(p, m->run->hook);

	switch (nft_number(a->of[NFTA_META_KEY])) {
	case NFT_META_LEN:
		return store_number(m, reg, p->length);
	case NFT_META_MARK:
		return store_number(m, reg, p->mark);
	case NFT_META_IIF:
		return store_number(m, reg, p->iif);
	case NFT_META_OIF:
		return store_number(m, reg, *output ? p->oif : 0);
	case NFT_META_IIFNAME:
		return store_name(m, reg, packet_input(p, m->run->hook));
	case NFT_META_OIFNAME:
		return store_name(m, reg, output);
	case NFT_META_PROTOCOL:
		return store(m, reg, &(uint16_t){ htons(p->version == 6 ? ETH_P_IPV6 : ETH_P_IP) },
			     2);
	case NFT_META_NFPROTO:
		return store(m, reg, &(uint8_t){ p->version == 6 ? NFPROTO_IPV6 : NFPROTO_IPV4 },
			     1);
	case NFT_META_L4PROTO:
		return store(m, reg, &p->protocol, 1);
	default:
		return store(m, reg, NULL, NFT_REG32_SIZE);
	}
}

static void run_ct(struct machine *m, const struct attributes *a)
{
	uint32_t key = nft_number(a->of[NFTA_CT_KEY]);

	if (key == NFT_CT_STATE)
		store_number(m, a->of[NFTA_CT_DREG], packet_conntrack_state(m->packet));
	else if (key == NFT_CT_STATUS && m->packet->is_tracked)
		store_number(m, a->of[NFTA_CT_DREG], m->packet->conntrack_status);
	else
		store(m, a->of[NFTA_CT_DREG], NULL, NFT_REG32_SIZE);
}

static void run_cmp(struct machine *m, const struct attributes *a)
{
	struct data wanted = data_of(a->of[NFTA_CMP_DATA]);
	const uint8_t *value = load(m, a->of[NFTA_CMP_SREG], wanted.size);
	int order = value ? memcmp(value, wanted.bytes, wanted.size) : 0;
	const bool holds[] = {
		[NFT_CMP_EQ] = (order == 0), [NFT_CMP_NEQ] = (order != 0),
		[NFT_CMP_LT] = (order < 0),  [NFT_CMP_LTE] = (order <= 0),
		[NFT_CMP_GT] = (order > 0),  [NFT_CMP_GTE] = (order >= 0),
	};
	uint32_t op = nft_number(a->of[NFTA_CMP_OP]);

	require(m, value && op < ARRAY_SIZE(holds) ? truth_of(holds[op], false) : MAYBE);
}

static void run_range(struct machine *m, const struct attributes *a)
{
	struct data from = data_of(a->of[NFTA_RANGE_FROM_DATA]);
	struct data to = data_of(a->of[NFTA_RANGE_TO_DATA]);
	const uint8_t *value = load(m, a->of[NFTA_RANGE_SREG], MAX(from.size, to.size));

	if (!value)
		require(m, MAYBE);
	else
		require(m, truth_of(memcmp(value, from.bytes, from.size) >= 0 &&
					    memcmp(value, to.bytes, to.size) <= 0,
				    nft_number(a->of[NFTA_RANGE_OP]) == NFT_RANGE_NEQ));
}

/* A shift has no mask, and so gives an unknown result. */
static void run_bitwise(struct machine *m, const struct attributes *a)
{
	struct data mask = data_of(a->of[NFTA_BITWISE_MASK]),
		    flip = data_of(a->of[NFTA_BITWISE_XOR]);
	size_t size = nft_number(a->of[NFTA_BITWISE_LEN]);
	const uint8_t *value = load(m, a->of[NFTA_BITWISE_SREG], size);
	bool is_known = value && mask.size >= size && flip.size >= size;
	uint8_t result[REGISTER_BYTES];

	for (size_t i = 0; is_known && i < size; i++)
		result[i] = (value[i] & mask.bytes[i]) ^ flip.bytes[i];
	store(m, a->of[NFTA_BITWISE_DREG], is_known ? result : NULL, size);
}

/* Every machine that dwatch runs on is little-endian. */
static void run_byteorder(struct machine *m, const struct attributes *a)
{
	size_t size = nft_number(a->of[NFTA_BYTEORDER_LEN]);
	size_t word = nft_number(a->of[NFTA_BYTEORDER_SIZE]);
	const uint8_t *value =
		word && size % word == 0 ? load(m, a->of[NFTA_BYTEORDER_SREG], size) : NULL;
	uint8_t result[REGISTER_BYTES];

	for (size_t i = 0; value && i < size; i++)
		result[i] = value[i / word * word + word - 1 - i % word];
	store(m, a->of[NFTA_BYTEORDER_DREG], value ? result : NULL, size);
}

/* `data` holds a verdict or a value. */
static void take_data(struct machine *m, const struct nlattr *reg, const struct nlattr *data)
{
	struct attributes verdict = attributes_in(attributes_in(data).of[NFTA_DATA_VERDICT]);
	int code = (int)nft_number(verdict.of[NFTA_VERDICT_CODE]);

	if (!verdict.of[NFTA_VERDICT_CODE]) {
		store(m, reg, data_of(data).bytes, data_of(data).size);
	} else if (code == NFT_JUMP || code == NFT_GOTO) {
		m->chain->length = 0;
		buf_add_text(m->chain, attribute_text(verdict.of[NFTA_VERDICT_CHAIN]));
		m->outcome.target = buf_text(m->chain);
		m->outcome.verdict = code == NFT_JUMP ? VERDICT_JUMP : VERDICT_GOTO;
	} else if (code != NFT_CONTINUE && code != NFT_BREAK) {
		m->outcome.verdict = code == NFT_RETURN ? VERDICT_RETURN
				     : code == NF_DROP	? VERDICT_DROP
							: VERDICT_ACCEPT;
	}
}

static void run_immediate(struct machine *m, const struct attributes *a)
{
	take_data(m, a->of[NFTA_IMMEDIATE_DREG], a->of[NFTA_IMMEDIATE_DATA]);
}

/* 0 if it cannot be had. */
static size_t key_size(struct machine *m, const char *set)
{
	CLEANUP(buf_free) struct buf sets = { 0 };
	uint32_t space[NETLINK_REQUEST / sizeof(uint32_t)];
	struct nlmsghdr *request = nft_request(m->run, space, NFT_MSG_GETSET, 0);

	mnl_attr_put_strz(request, NFTA_SET_NAME, set);
	nft_ask(m->run, request, &sets);

	const struct nlmsghdr *s = first_message(&sets);

	return s ? nft_number(attributes_of(s, sizeof(struct nfgenmsg)).of[NFTA_SET_KEY_LEN]) : 0;
}

static int find_element(struct machine *m, const char *set, struct data key, struct buf *answer)
{
	uint32_t space[NETLINK_REQUEST / sizeof(uint32_t)];
	struct nlmsghdr *request = nft_request(m->run, space, NFT_MSG_GETSETELEM, 0);

	mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_SET, set);

	struct nlattr *list = mnl_attr_nest_start(request, NFTA_SET_ELEM_LIST_ELEMENTS);
	struct nlattr *element = mnl_attr_nest_start(request, NFTA_LIST_ELEM);
	struct nlattr *nest = mnl_attr_nest_start(request, NFTA_SET_ELEM_KEY);

	mnl_attr_put(request, NFTA_DATA_VALUE, key.size, key.bytes);
	mnl_attr_nest_end(request, nest);
	mnl_attr_nest_end(request, element);
	mnl_attr_nest_end(request, list);
	return nft_ask(m->run, request, answer);
}

/* The kernel does the search, as it knows about intervals and expiry. */
static void run_lookup(struct machine *m, const struct attributes *a)
{
	CLEANUP(buf_free) struct buf answer = { 0 };
	const char *set = attribute_text(a->of[NFTA_LOOKUP_SET]);
	const struct nlattr *result = a->of[NFTA_LOOKUP_DREG];
	size_t size = key_size(m, set);
	const uint8_t *key = size ? load(m, a->of[NFTA_LOOKUP_SREG], size) : NULL;
	int error = key ? find_element(m, set, (struct data){ key, size }, &answer) : ENODATA;

	if (error && error != ENOENT) {
		require(m, MAYBE);
		store(m, result, NULL, NFT_REG32_SIZE);
		if (result && nft_number(result) == NFT_REG_VERDICT)
			m->outcome.verdict = VERDICT_DROP; /* among others */
		return;
	}
	require(m, truth_of(!error, nft_number(a->of[NFTA_LOOKUP_FLAGS]) & NFT_LOOKUP_F_INV));
	each_message(found, &answer)
	{
		struct attributes list = attributes_of(found, sizeof(struct nfgenmsg));
		struct attributes first = attributes_in(list.of[NFTA_SET_ELEM_LIST_ELEMENTS]);

		if (result)
			take_data(m, result,
				  attributes_in(first.of[NFTA_LIST_ELEM]).of[NFTA_SET_ELEM_DATA]);
	}
}

/* A counter at 0 settles a doubt: no packet has come that far. */
static void run_counter(struct machine *m, const struct attributes *a)
{
	const struct nlattr *packets = a->of[NFTA_COUNTER_PACKETS];

	if (packets && !mnl_attr_get_u64(packets) && m->outcome.matches == MAYBE)
		require(m, NO);
}

static void run_objref(struct machine *m, const struct attributes *a)
{
	require(m, nft_number(a->of[NFTA_OBJREF_IMM_TYPE]) == NFT_OBJECT_COUNTER ? YES : MAYBE);
}

static void run_match(struct machine *m, const struct attributes *a)
{
	const struct nlattr *info = a->of[NFTA_MATCH_INFO];

	xtables_match(&m->outcome, m->packet, attribute_text(a->of[NFTA_MATCH_NAME]),
		      nft_number(a->of[NFTA_MATCH_REV]), info ? mnl_attr_get_payload(info) : "",
		      info ? mnl_attr_get_payload_len(info) : 0);
}

static void run_target(struct machine *m, const struct attributes *a)
{
	xtables_target(&m->outcome, attribute_text(a->of[NFTA_TARGET_NAME]));
}

static const struct expression {
	const char *name;
	void (*run)(struct machine *m, const struct attributes *a);
	enum verdict verdict;
} expressions[] = {
	{ "bitwise", run_bitwise },
	{ "byteorder", run_byteorder },
	{ "cmp", run_cmp },
	{ "counter", run_counter },
	{ "ct", run_ct },
	{ "immediate", run_immediate },
	{ "last" },
	{ "log" },
	{ "lookup", run_lookup },
	{ "masq", .verdict = VERDICT_ACCEPT },
	{ "match", run_match },
	{ "meta", run_meta },
	{ "nat", .verdict = VERDICT_ACCEPT },
	{ "notrack" },
	{ "objref", run_objref },
	{ "payload", run_payload },
	{ "range", run_range },
	{ "redir", .verdict = VERDICT_ACCEPT },
	{ "reject", .verdict = VERDICT_DROP },
	{ "target", run_target },
};

static void run_expression(struct machine *m, const struct nlattr *element)
{
	struct attributes a = attributes_in(element), data = attributes_in(a.of[NFTA_EXPR_DATA]);
	const char *name = attribute_text(a.of[NFTA_EXPR_NAME]);

	for (const struct expression *e = expressions; e < expressions + ARRAY_SIZE(expressions);
	     e++) {
		if (!streq(e->name, name))
			continue;
		m->outcome.verdict = e->verdict;
		if (e->run)
			e->run(m, &data);
		return;
	}
	memset(m->is_known, 0, sizeof(m->is_known));
	require(m, MAYBE);
}

struct outcome nft_run_rule(struct nft_run *r, const struct nlattr *list, struct buf *chain)
{
	struct machine m = { r, r->packet, { YES }, chain };
	const struct nlattr *element;

	if (!list)
		return m.outcome;
	mnl_attr_for_each_nested(element, list)
	{
		if (m.outcome.matches && !m.outcome.verdict)
			run_expression(&m, element);
	}
	return m.outcome;
}

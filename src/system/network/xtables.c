/* The extensions of iptables. A match that has no row here may go either way. */
#include "system/network/rule.h"

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/xt_comment.h>
#include <linux/netfilter/xt_conntrack.h>
#include <linux/netfilter/xt_length.h>
#include <linux/netfilter/xt_multiport.h>
#include <linux/netfilter/xt_state.h>
#include <linux/netfilter/xt_tcpudp.h>
#include <stdio.h>

#define TCP_FLAGS_AT 13
#define XT_DNAT_STATE (1 << 7)
#define XT_SNAT_STATE (1 << 6)
#define XT_UNTRACKED_STATE (1 << 8)

/* They are copied here, as netlink does not align them. */
union info {
	struct xt_tcp tcp;
	struct xt_udp udp;
	struct xt_multiport_v1 multiport;
	struct xt_conntrack_mtinfo3 conntrack;
	struct xt_state_info state;
	struct xt_length_info length;
};

enum side {
	SOURCE,
	DESTINATION,
};

static unsigned transport_byte(const struct packet_copy *p, unsigned at)
{
	return p->transport + at < PACKET_HEADERS ? p->headers[p->transport + at] : 0;
}

static bool is_in(const struct packet_copy *p, enum side side, unsigned lowest, unsigned highest)
{
	unsigned port = transport_byte(p, 2 * side) << 8 | transport_byte(p, 2 * side + 1);

	return port >= lowest && port <= highest;
}

static enum truth match_udp(const struct packet_copy *p, const union info *i)
{
	const struct xt_udp *u = &i->udp;

	return MIN(
		truth_of(is_in(p, SOURCE, u->spts[0], u->spts[1]), u->invflags & XT_UDP_INV_SRCPT),
		truth_of(is_in(p, DESTINATION, u->dpts[0], u->dpts[1]),
			 u->invflags & XT_UDP_INV_DSTPT));
}

static enum truth match_tcp(const struct packet_copy *p, const union info *i)
{
	const struct xt_tcp *t = &i->tcp;
	union info ports = {
		.udp = { { t->spts[0], t->spts[1] }, { t->dpts[0], t->dpts[1] }, t->invflags }
	};
	enum truth flags = truth_of((transport_byte(p, TCP_FLAGS_AT) & t->flg_mask) == t->flg_cmp,
				    t->invflags & XT_TCP_INV_FLAGS);

	return MIN(MIN(match_udp(p, &ports), flags), t->option ? MAYBE : YES);
}

static enum truth match_multiport(const struct packet_copy *p, const union info *i)
{
	const struct xt_multiport_v1 *m = &i->multiport;
	unsigned count = MIN(m->count, XT_MULTI_PORTS);
	bool is_listed = false;

	for (unsigned n = 0; n < count; n++) {
		unsigned lowest = m->ports[n];
		unsigned highest = m->pflags[n] && n + 1 < count ? m->ports[++n] : lowest;

		is_listed |=
			m->flags != XT_MULTIPORT_DESTINATION && is_in(p, SOURCE, lowest, highest);
		is_listed |=
			m->flags != XT_MULTIPORT_SOURCE && is_in(p, DESTINATION, lowest, highest);
	}
	return truth_of(is_listed, m->invert);
}

static enum truth match_conntrack(const struct packet_copy *p, const union info *i)
{
	const struct xt_conntrack_mtinfo3 *c = &i->conntrack;
	uint32_t state = packet_conntrack_state(p);
	enum truth rest =
		c->match_flags & ~(XT_CONNTRACK_STATE | XT_CONNTRACK_STATE_ALIAS) ? MAYBE : YES;

	if (state == NF_CT_STATE_UNTRACKED_BIT)
		state = XT_UNTRACKED_STATE;
	state |= p->conntrack_status & IPS_DST_NAT ? XT_DNAT_STATE : 0;
	state |= p->conntrack_status & IPS_SRC_NAT ? XT_SNAT_STATE : 0;
	if (!(c->match_flags & XT_CONNTRACK_STATE))
		return rest;
	return MIN(rest, truth_of(state & c->state_mask, c->invert_flags & XT_CONNTRACK_STATE));
}

static enum truth match_state(const struct packet_copy *p, const union info *i)
{
	return truth_of(packet_conntrack_state(p) & i->state.statemask, false);
}

static enum truth match_length(const struct packet_copy *p, const union info *i)
{
	return truth_of(p->length >= i->length.min && p->length <= i->length.max, i->length.invert);
}

static const struct {
	const char *name;
	unsigned revision;
	enum truth (*test)(const struct packet_copy *p, const union info *i);
} matches[] = {
	{ "conntrack", 3, match_conntrack },
	{ "length", 0, match_length },
	{ "multiport", 1, match_multiport },
	{ "state", 0, match_state },
	{ "tcp", 0, match_tcp },
	{ "udp", 0, match_udp },
};

void xtables_match(struct outcome *o, const struct packet_copy *p, const char *name,
		   unsigned revision, const void *info, size_t size)
{
	enum truth result = MAYBE;
	union info copy;

	if (streq(name, "comment")) {
		snprintf(o->comment, sizeof(o->comment), "%.*s", (int)size, (const char *)info);
		return;
	}
	memset(&copy, 0, sizeof(copy));
	memcpy(&copy, info, MIN(size, sizeof(copy)));
	for (size_t i = 0; i < ARRAY_SIZE(matches); i++)
		if (streq(name, matches[i].name) && revision == matches[i].revision)
			result = matches[i].test(p, &copy);
	o->matches = MIN(o->matches, result);
}

void xtables_target(struct outcome *o, const char *name)
{
	if (streq(name, "REJECT"))
		o->verdict = VERDICT_DROP;
	else if (has_word("DNAT MASQUERADE NETMAP REDIRECT SNAT TPROXY", name))
		o->verdict = VERDICT_ACCEPT;
}

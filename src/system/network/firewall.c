#include "system/network/firewall.h"

#include "system/network/netns.h"
#include "system/network/rule.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define UNTRACKED 7 /* IP_CT_UNTRACKED, which the headers keep for the kernel */

void walk_past(struct walk *w, const struct outcome *o, enum truth callee)
{
	enum truth taken = MIN(w->reach, o->matches);
	enum truth goes_on = o->verdict == VERDICT_CONTINUE ? YES
			     : o->verdict == VERDICT_JUMP   ? callee
							    : NO;

	if (o->verdict == VERDICT_RETURN)
		w->returns = MAX(w->returns, taken);
	if (o->verdict == VERDICT_GOTO)
		w->returns = MAX(w->returns, MIN(taken, callee));
	w->reach = MIN(w->reach, MAX(YES - o->matches, goes_on));
}

enum truth walk_returns(const struct walk *w)
{
	return MAX(w->reach, w->returns);
}

void suspects_add(struct suspects *s, enum truth drops, const char *comment, const char *format,
		  ...)
{
	char rule[sizeof(s->rule[0])];
	va_list args;

	if (drops == NO || s->is_certain)
		return;
	va_start(args, format);
	vsnprintf(rule, sizeof(rule), format, args);
	va_end(args);
	if (*comment)
		snprintf(rule + strlen(rule), sizeof(rule) - strlen(rule), " \"%s\"", comment);
	s->is_certain = drops == YES;
	for (unsigned i = 0; i < MIN(s->count, MOST_SUSPECTS); i++)
		if (streq(s->rule[i], rule))
			return;
	if (s->count < MOST_SUSPECTS)
		memcpy(s->rule[s->count], rule, sizeof(rule));
	s->count++;
}

/* A packet has a route before it is routed if it has come over the loopback, or if it is being
 * rejected. One whose destination has been translated is past the first hooks. */
bool packet_may_be_at(const struct packet_copy *p, unsigned hook)
{
	switch (hook) {
	case NF_INET_INGRESS:
	case NF_INET_PRE_ROUTING:
		return p->stage == PACKET_ARRIVED ||
		       (p->stage != PACKET_SENT && !(p->conntrack_status & IPS_DST_NAT));
	case NF_INET_LOCAL_IN:
		return p->stage == PACKET_FOR_HOST;
	case NF_INET_FORWARD:
		return p->stage == PACKET_FORWARDED && !p->is_on_its_way;
	case NF_INET_LOCAL_OUT:
		return p->stage == PACKET_SENT && !p->is_on_its_way;
	default:
		return (p->stage == PACKET_SENT || p->stage == PACKET_FORWARDED) &&
		       p->is_on_its_way;
	}
}

const char *packet_input(const struct packet_copy *p, unsigned hook)
{
	if (p->stage == PACKET_SENT)
		return "";
	return hook == NF_INET_POST_ROUTING ? NULL : p->device;
}

const char *packet_output(const struct packet_copy *p, unsigned hook)
{
	return hook == NF_INET_FORWARD || hook == NF_INET_LOCAL_OUT || hook == NF_INET_POST_ROUTING
		       ? p->route
		       : "";
}

uint32_t packet_conntrack_state(const struct packet_copy *p)
{
	if (p->is_tracked)
		return NF_CT_STATE_BIT(p->conntrack_info);
	return p->conntrack_info == UNTRACKED ? NF_CT_STATE_UNTRACKED_BIT : NF_CT_STATE_INVALID_BIT;
}

static void ask(void *question)
{
	struct firewall_question *q = question;
	long limit = netns_setting("netfilter/nf_conntrack_max");

	if (!q->packet.is_tracked && q->packet.conntrack_info != UNTRACKED && limit > 0 &&
	    netns_setting("netfilter/nf_conntrack_count") >= limit - limit / 100) {
		q->conntrack_limit = limit;
		return;
	}
	/* A question to nftables would load its module. */
	if (q->has_builtin_nftables || access("/sys/module/nf_tables", F_OK) == 0)
		nftables_find_suspects(&q->packet, &q->suspects);
	iptables_find_suspects(&q->packet, &q->suspects);
}

void firewall_ask(struct firewall_question *q)
{
	int error = netns_run(q->packet.netns, ask, q, sizeof(*q));

	if (error)
		q->suspects.error = error;
}

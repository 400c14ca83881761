/* The rules of iptables-legacy and ip6tables-legacy. A table is one run of entries, which jumps
 * name by their offsets. */
#include "system/network/rule.h"

#include "system/file.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

#define MOST_STEPS 1000000

static const char *const builtin_chains[NF_INET_NUMHOOKS] = { "PREROUTING", "INPUT", "FORWARD",
							      "OUTPUT", "POSTROUTING" };

struct table {
	const struct packet_copy *packet;
	struct suspects *suspects;
	struct ipt_getinfo info; /* IPv6's is the same, and so is the header of its entries */
	const char *entries;
	unsigned hook, steps;
};

/* An entry of either version. */
struct entry {
	enum truth matches; /* its addresses, devices and protocol */
	const char *first_match, *next;
	const struct xt_entry_target *target;
	bool is_goto, is_unused;
};

static enum truth match_masked(const void *value, const void *wanted, const void *mask, size_t size,
			       bool is_inverted)
{
	unsigned difference = 0;

	for (size_t i = 0; i < size; i++) {
		unsigned bits = ((const uint8_t *)mask)[i];

		if (bits && !value)
			return MAYBE;
		if (bits)
			difference |=
				(((const uint8_t *)value)[i] ^ ((const uint8_t *)wanted)[i]) & bits;
	}
	return truth_of(!difference, is_inverted);
}

static enum truth match_device(const char *name, const char *wanted, const void *mask, bool inverts)
{
	char padded[IFNAMSIZ] = "";

	if (name)
		memcpy(padded, name, strnlen(name, IFNAMSIZ));
	return match_masked(name ? padded : NULL, wanted, mask, IFNAMSIZ, inverts);
}

/* The two versions differ in the size of an address, and agree in names and in flags. */
#define MATCH_HEADER(t, ip, source_at)                                                             \
	MIN(MIN(match_masked((t)->packet->headers + (source_at), &(ip).src, &(ip).smsk,            \
			     sizeof((ip).src), (ip).invflags & IPT_INV_SRCIP),                     \
		match_masked((t)->packet->headers + (source_at) + sizeof((ip).src), &(ip).dst,     \
			     &(ip).dmsk, sizeof((ip).dst), (ip).invflags & IPT_INV_DSTIP)),        \
	    MIN(MIN(match_device(packet_input((t)->packet, (t)->hook), (ip).iniface,               \
				 (ip).iniface_mask, (ip).invflags &IPT_INV_VIA_IN),                \
		    match_device(packet_output((t)->packet, (t)->hook), (ip).outiface,             \
				 (ip).outiface_mask, (ip).invflags &IPT_INV_VIA_OUT)),             \
		!(ip).proto ? YES                                                                  \
			    : truth_of((ip).proto == (t)->packet->protocol,                        \
				       (ip).invflags & XT_INV_PROTO)))

static struct entry read_entry(const struct table *t, const char *at)
{
	const struct ip6t_entry *six = (const void *)at;
	const struct ipt_entry *four = (const void *)at;

	if (t->packet->version == 6)
		return (struct entry){
			MATCH_HEADER(t, six->ipv6, 8), at + sizeof(*six),
			at + six->next_offset,	       (const void *)(at + six->target_offset),
			six->ipv6.flags & IP6T_F_GOTO, !six->counters.pcnt
		};
	return (struct entry){ four->ip.flags & IPT_F_FRAG && !(four->ip.invflags & IPT_INV_FRAG)
				       ? NO
				       : MATCH_HEADER(t, four->ip, 12),
			       at + sizeof(*four),
			       at + four->next_offset,
			       (const void *)(at + four->target_offset),
			       four->ip.flags & IPT_F_GOTO,
			       !four->counters.pcnt };
}

static struct outcome run_entry(const struct table *t, const struct entry *e)
{
	struct outcome o = { e->matches };
	int verdict = ((const struct xt_standard_target *)e->target)->verdict;

	for (const char *at = e->first_match; o.matches && at < (const char *)e->target;) {
		const struct xt_entry_match *m = (const void *)at;

		xtables_match(&o, t->packet, m->u.user.name, m->u.user.revision, m->data,
			      m->u.match_size - sizeof(*m));
		at += m->u.match_size;
	}
	if (e->is_unused && o.matches == MAYBE) /* its counter settles the doubt */
		o.matches = NO;
	if (*e->target->u.user.name) {
		xtables_target(&o, e->target->u.user.name);
	} else if (verdict < 0) {
		o.verdict = verdict == XT_RETURN      ? VERDICT_RETURN
			    : -verdict - 1 == NF_DROP ? VERDICT_DROP
						      : VERDICT_ACCEPT;
	} else if (t->entries + verdict != e->next) {
		o.verdict = e->is_goto ? VERDICT_GOTO : VERDICT_JUMP;
		o.target = t->entries + verdict;
	}
	return o;
}

/* A user's chain starts after an entry that holds only its name. */
static const char *chain_name(const struct table *t, const char *start)
{
	const char *name = builtin_chains[t->hook];

	if (start == t->entries + t->info.hook_entry[t->hook])
		return name;
	for (const char *at = t->entries; at < start;) {
		struct entry e = read_entry(t, at);

		if (streq(e.target->u.user.name, XT_ERROR_TARGET))
			name = (const char *)e.target->data;
		at = e.next;
	}
	return name;
}

/* Every chain ends in an entry that matches all: a return, or a built-in chain's policy. */
static enum truth run_chain(struct table *t, const char *start, enum truth reach, unsigned depth)
{
	const char *command = t->packet->version == 6 ? "ip6tables-legacy" : "iptables-legacy";
	const char *at = start, *policy = t->entries + t->info.underflow[t->hook];
	struct walk w = { YES };

	for (unsigned number = 1; w.reach && at < t->entries + t->info.size; number++) {
		struct entry e = read_entry(t, at);
		struct outcome o = run_entry(t, &e);
		enum truth taken = MIN(reach, MIN(w.reach, o.matches)), callee = YES;

		if (at == policy || t->steps++ > MOST_STEPS || depth > DEEPEST_JUMP)
			break;
		if (taken && o.target)
			callee = run_chain(t, o.target, taken, depth + 1);
		if (taken && o.verdict == VERDICT_DROP)
			suspects_add(t->suspects, taken, o.comment,
				     "%s table %s, chain %s, rule %u", command, t->info.name,
				     chain_name(t, start), number);
		walk_past(&w, &o, callee);
		at = e.next;
	}
	if (depth)
		return walk_returns(&w);

	struct entry last = read_entry(t, policy);

	if (run_entry(t, &last).verdict == VERDICT_DROP)
		suspects_add(t->suspects, walk_returns(&w), "", "%s table %s, chain %s, policy",
			     command, t->info.name, builtin_chains[t->hook]);
	return NO;
}

static void run_table(const struct packet_copy *p, const char *name, struct suspects *s)
{
	CLEANUP(close_fd)
	int fd = socket(p->version == 6 ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int level = p->version == 6 ? IPPROTO_IPV6 : IPPROTO_IP;
	struct table t = { p, s };
	socklen_t size = sizeof(t.info);

	snprintf(t.info.name, sizeof(t.info.name), "%s", name);
	if (fd < 0 || getsockopt(fd, level, IPT_SO_GET_INFO, &t.info, &size) < 0) {
		s->error = errno;
		return;
	}

	struct ipt_get_entries *all = xcalloc(1, size = sizeof(*all) + t.info.size);

	memcpy(all->name, t.info.name, sizeof(all->name));
	all->size = t.info.size;
	t.entries = (const char *)all->entrytable;
	if (getsockopt(fd, level, IPT_SO_GET_ENTRIES, all, &size) < 0) {
		s->error = errno;
		t.info.valid_hooks = 0;
	}
	for (t.hook = 0; t.hook < NF_INET_NUMHOOKS; t.hook++)
		if (t.info.valid_hooks >> t.hook & 1 && packet_may_be_at(p, t.hook))
			run_chain(&t, t.entries + t.info.hook_entry[t.hook], YES, 0);
	free(all);
}

/* A question about a table that is not listed would create it. */
void iptables_find_suspects(const struct packet_copy *p, struct suspects *s)
{
	static const char *const tables[] = { "raw", "mangle", "filter", "security" };
	CLEANUP(buf_free) struct buf names = { 0 };

	file_read(p->version == 6 ? "/proc/thread-self/net/ip6_tables_names"
				  : "/proc/thread-self/net/ip_tables_names",
		  4096, &names);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (strstr(buf_text(&names), tables[i]))
			run_table(p, tables[i], s);
}

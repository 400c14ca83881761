/* rule.h - what the readers of nftables and of iptables have in common. */
#pragma once

#include "system/network/firewall.h"

#define DEEPEST_JUMP 16

/* The lesser of two is their conjunction. */
enum truth {
	NO,
	MAYBE,
	YES,
};

static inline enum truth truth_of(bool holds, bool is_inverted)
{
	return holds != is_inverted ? YES : NO;
}

enum verdict {
	VERDICT_CONTINUE,
	VERDICT_ACCEPT,
	VERDICT_DROP,
	VERDICT_JUMP,
	VERDICT_GOTO,
	VERDICT_RETURN,
};

/* What one rule does with the packet. */
struct outcome {
	enum truth matches;
	enum verdict verdict;
	const void *target; /* the chain of a jump, in the reader's own terms */
	char comment[80];
};

/* The state of a walk through one chain. `reach` is whether the packet gets to the next rule, and
 * `returns` whether it has gone back to the caller before that. */
struct walk {
	enum truth reach, returns;
};

/* Takes the walk past a rule. For a jump or a goto, `callee` is whether the chain returned. */
void walk_past(struct walk *w, const struct outcome *o, enum truth callee);

/* Whether the packet goes back to the caller, at the end of the walk. */
enum truth walk_returns(const struct walk *w);

void suspects_add(struct suspects *s, enum truth drops, const char *comment, const char *format,
		  ...) PRINTF_LIKE(4, 5);

/* Whether the packet may have come to a hook, such as NF_INET_LOCAL_IN. */
bool packet_may_be_at(const struct packet_copy *p, unsigned hook);

/* The names of its devices at a hook: "" for none, and NULL if that is not known. */
const char *packet_input(const struct packet_copy *p, unsigned hook);
const char *packet_output(const struct packet_copy *p, unsigned hook);

/* The bit of its state among those of "ct state". */
uint32_t packet_conntrack_state(const struct packet_copy *p);

/* The extensions of iptables, which both back ends use. `info` is the kernel's structure. */
void xtables_match(struct outcome *o, const struct packet_copy *p, const char *name,
		   unsigned revision, const void *info, size_t size);
void xtables_target(struct outcome *o, const char *name);

void nftables_find_suspects(const struct packet_copy *p, struct suspects *s);
void iptables_find_suspects(const struct packet_copy *p, struct suspects *s);

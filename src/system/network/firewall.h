/* firewall.h - which rule has dropped a packet.
 *
 * The kernel tells only that netfilter dropped it. So the rules of its namespace are read, and run
 * on a copy of its headers. A test that cannot be repeated, such as a rate limit, may go either
 * way. Nothing is changed, and no module is loaded. */
#pragma once

#include "base/util.h"
#include "system/network/packet.h"

#define MOST_SUSPECTS 3

/* The rules that may have dropped it. */
struct suspects {
	char rule[MOST_SUSPECTS][320];
	unsigned count;	 /* also of those that found no room */
	bool is_certain; /* the last one is sure to drop it if it gets there */
	int error;	 /* why some rules could not be read */
};

struct firewall_question {
	struct packet_copy packet;
	bool has_builtin_nftables;

	struct suspects suspects;
	long conntrack_limit; /* 0 unless that table is full, and the packet has no entry */
};

void firewall_ask(struct firewall_question *q);

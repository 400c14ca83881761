/* nftables.h - what the walk over the chains of nftables shares with the machine for one rule. */
#pragma once

#include "system/network/netlink.h"
#include "system/network/rule.h"

/* One packet's way through one base chain. */
struct nft_run {
	struct mnl_socket *socket;
	const struct packet_copy *packet;
	struct suspects *suspects;
	const char *table;
	unsigned family, hook;
	unsigned requests;
};

/* Starts a request about the run's table, in `space` of NETLINK_REQUEST bytes. */
struct nlmsghdr *nft_request(const struct nft_run *r, void *space, unsigned type, unsigned flags);

/* Returns 0 or an errno. A run may make only so many requests. */
int nft_ask(struct nft_run *r, const struct nlmsghdr *request, struct buf *answer);

/* The numbers of nftables are big-endian. */
uint32_t nft_number(const struct nlattr *a);

/* Runs a rule's list of expressions. The target of a jump is a name, which is kept in `chain`. */
struct outcome nft_run_rule(struct nft_run *r, const struct nlattr *list, struct buf *chain);

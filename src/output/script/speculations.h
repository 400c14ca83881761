/* speculations.h - the records of speculative clauses, from speculate() to commit() or discard().
 */
#pragma once

#include "base/buf.h"
#include "base/hash.h"
#include "bpf/abi.h"

/* Start with { size }. */
struct speculations {
	size_t size;	      /* the option specsize */
	struct hash open;     /* of struct speculation, by ticket */
	uint64_t *closed;     /* the last ticket of each number */
	struct buf committed; /* records that are to be printed, each padded to 8 bytes */
	uint64_t dropped;     /* for want of room */
};

void speculations_hold(struct speculations *s, const struct dw_record *r);
void speculations_close(struct speculations *s, uint64_t ticket, bool commits);
void speculations_free(struct speculations *s);

/* words.h - how the providers of the network write addresses, processes and times. */
#pragma once

#include "base/arena.h"
#include "track/socket/flow.h"

/* The results live in the arena. A port of 0 is left out. */
const char *endpoint_words(struct arena *a, const __u32 *address, unsigned version, unsigned port);
const char *process_words(struct arena *a, const struct dw_who *who);
const char *time_words(struct arena *a, uint64_t ns);

/* " in net:[NUMBER]", or "" if that is the namespace of the one who is told. */
const char *netns_words(struct arena *a, uint32_t netns, uint32_t own);

bool address_is_wildcard(const __u32 *address);
bool address_is_loopback(const __u32 *address, unsigned version);

static inline bool addresses_agree(const __u32 *one, const __u32 *other)
{
	return !memcmp(one, other, sizeof(((struct flow *)0)->local));
}

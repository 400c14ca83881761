/* summary.h - a look-up in words. */
#pragma once

#include "provider/dns/lookup.h"
#include "track/socket/inquiry.h"

/* Its text lives in the arena. */
struct lookup_summary {
	const struct query *decisive; /* the one whose outcome is the look-up's */
	const char *name, *type, *server, *result, *note, *slowest;
	uint64_t ended, ns;
	unsigned queries, flags;
};

struct lookup_summary summarise(const struct lookup *l, struct inquiry *q, struct arena *a);

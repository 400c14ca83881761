/* failures.h - from `exit` facts to `failure` facts: failed exits with their cause, and with
 * whether their callers expected them. */
#pragma once

#include "base/hash.h"
#include "fact/fact.h"

extern const struct derived_kind failure_kind;

/* A zeroed one is ready. */
struct failures {
	struct hash callers; /* by pid: those that have had a child fail */
};

/* Takes facts of every kind, in order, and sends what follows from them. */
void failures_take(struct failures *all, const struct fact *f, struct fact_sink to);
void failures_free(struct failures *all);

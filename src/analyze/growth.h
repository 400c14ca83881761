/* growth.h - from `level` facts to `growth` facts: how much of something a process, a cgroup or a
 * file system has, whether that rises steadily, and how long it can go on. */
#pragma once

#include "base/hash.h"
#include "fact/fact.h"

extern const struct derived_kind growth_kind;

/* A zeroed one is ready. */
struct growths {
	struct hash series;
	int64_t since;	  /* when this interval began */
	bool is_periodic; /* so there is time to see whether something levels off */
	int64_t dropped;
};

/* Takes facts of every kind, in order. At the end of an interval it sends one for each level. */
void growths_take(struct growths *all, const struct fact *f, struct fact_sink to);
void growths_free(struct growths *all);

/* memory.h - sums up the samples of a memory report at the end of each interval. */
#pragma once

#include "base/hash.h"
#include "fact/fact.h"

/* The latest sample of the machine and of each cgroup, with the counts of all of them added up. */
extern const struct derived_kind machine_memory_kind, cgroup_memory_kind;

/* The bytes that each call path was the last to touch. */
extern const struct derived_kind new_pages_kind;

/* A zeroed one is ready. */
struct memory_sums {
	struct hash pools; /* by cgroup */
	struct arena arena;
	struct hash paths, pages;
};

void memory_sums_take(struct memory_sums *all, const struct fact *f, struct fact_sink to);
void memory_sums_free(struct memory_sums *all);

/* memory.h - how the memory of the machine or of a cgroup is used, and how short it is. */
#pragma once

#include "system/cgroups.h"

/* Sizes are in bytes. What the kernel does not tell is 0. */
struct memory_state {
	int64_t limit; /* 0 for a cgroup without one; for the machine, all that it has */
	int64_t high;  /* memory.high, or 0 */
	int64_t used;
	int64_t held; /* the part of that which cannot be taken back without swap */
	int64_t heap, cache, shared, kernel, tables;
	int64_t swapped, swap_room; /* the second is INT64_MAX for a cgroup without such a limit */

	struct memory_counts {
		int64_t refaulted; /* read from files again, after it had been evicted */
		int64_t swapped_in, swapped_out;
		int64_t reclaimed;
		int64_t shortages; /* how often an allocation has had to reclaim first */
		int64_t compactions;
		int64_t stalled_ns; /* while some thread waited for memory */
	} counts;
};

/* These return false if the files cannot be read. */
bool memory_of_machine(struct memory_state *m);
bool memory_of_cgroup(const struct cgroups *c, const char *path, struct memory_state *m);

/* Only `used`, which is far cheaper; or -1. */
int64_t memory_used_by_cgroup(const struct cgroups *c, const char *path);

/* The machine's slabs that the kernel cannot take back; 0 if unknown. */
int64_t memory_in_unreclaimable_slabs(void);

/* What has been counted between two readings. */
struct memory_counts memory_counts_since(const struct memory_state *now,
					 const struct memory_state *before);

/* The time for which some thread waited for a resource. */
struct pressure {
	int64_t some_ns;
};

/* Of "cpu", "io" or "memory" since boot. False if the kernel does not keep that. */
bool pressure_of_machine(const char *resource, struct pressure *p);

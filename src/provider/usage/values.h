/* values.h - what the usage probes offer to D. Sizes are in bytes, and a NULL text reads as "". */
#pragma once

#include "system/memory.h"

/* The limit that something will meet first. */
struct limit {
	const char *name;
	int64_t size;
	int64_t room; /* what is left of it */
};

struct level_values {
	const char *resource, *object, *detail;
	int64_t used;
	struct limit limit;
	int64_t heap, shared, tables, kernel;
	int64_t device;	   /* tells file systems apart that containers mount at the same path */
	int64_t reserved;  /* its address space */
	int64_t untouched; /* heap that it has mapped and not used yet; 0 if that says nothing */
	int64_t unseen;	   /* the time since the census before, if that was long */
	int64_t is_last;
	int64_t age, is_busy; /* of the actor */
	int64_t has_ended;
};

/* Who has filled a cgroup's memory or the machine's: all processes of one name. */
struct filler {
	const char *name;
	int64_t pid; /* of the one with the largest part; 0 if nobody stands out */
	int64_t count, size, grown;
};

struct stall_values {
	const char *cause, *cgroup, *disk;
	int64_t ns, samples;
	struct limit limit;
	int64_t paged_in; /* a second */
	struct filler filler;
};

struct oom_values {
	const char *cgroup, *file;
	struct limit limit;
	int64_t size;  /* of the victim */
	int64_t tmpfs; /* what files in memory hold of the limit */
	struct filler filler;
};

struct pool_values {
	const char *cgroup;
	struct memory_state state; /* with the counts since it was last told */
};

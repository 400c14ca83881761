/* cgroups.h - the cgroups of one hierarchy, as they are mounted here. */
#pragma once

#include "base/arena.h"
#include "bpf/abi.h"

struct cgroup_entry {
	uint64_t id;
	const char *path; /* as in /proc/PID/cgroup */
	size_t parent;	  /* its place in the list */
};

/* Start with a zeroed one. */
struct cgroups {
	bool is_v1; /* the v1 hierarchy of the pids controller, rather than the unified one */
	struct arena arena;
	const char *mount;	       /* NULL if there is none */
	VEC(struct cgroup_entry) list; /* the top one first, and each before those in it */
};

/* Replaces the list with what exists now. */
void cgroups_read(struct cgroups *c);
void cgroups_free(struct cgroups *c);

/* The number of that v1 hierarchy, as in /proc/PID/cgroup; or 0 if there is none. */
uint32_t cgroups_v1_number(void);

/* NULL if the list lacks it. */
const char *cgroups_path(const struct cgroups *c, uint64_t id);

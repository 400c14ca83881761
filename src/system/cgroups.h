/* cgroups.h - the cgroups of the unified hierarchy, as they are mounted here. */
#pragma once

#include "base/arena.h"

#define ROOT_CGROUP_ID 1

struct cgroup_entry {
	uint64_t id;
	const char *path; /* as in /proc/PID/cgroup */
};

/* Start with a zeroed one. */
struct cgroups {
	struct arena arena;
	const char *mount;	       /* NULL if there is none */
	VEC(struct cgroup_entry) list; /* the top one first, and each before those in it */
};

/* Replaces the list with what exists now. */
void cgroups_read(struct cgroups *c);
void cgroups_free(struct cgroups *c);

/* NULL if the list lacks it. */
const char *cgroups_path(const struct cgroups *c, uint64_t id);

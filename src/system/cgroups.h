/* cgroups.h - the cgroups of one hierarchy, as they are mounted here. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "bpf/abi.h"

struct cgroup_entry {
	uint64_t id;
	const char *path; /* as in /proc/PID/cgroup */
	size_t parent;	  /* its place in the list */
};

/* Start with a zeroed one. */
struct cgroups {
	bool is_v1;		/* a v1 hierarchy, rather than the unified one */
	const char *controller; /* of that hierarchy; NULL for pids */
	struct arena arena;
	const char *mount;	       /* NULL if there is none */
	VEC(struct cgroup_entry) list; /* the top one first, and each before those in it */
};

/* Replaces the list with what exists now. */
void cgroups_read(struct cgroups *c);
void cgroups_free(struct cgroups *c);

/* The same in whichever hierarchy has this controller, by its name in v1. */
void cgroups_read_controller(struct cgroups *c, const char *controller);

/* The number of the pids controller's v1 hierarchy, as in /proc/PID/cgroup; or 0 if there is none.
 */
uint32_t cgroups_v1_number(void);

/* NULL if the list lacks it. */
const char *cgroups_path(const struct cgroups *c, uint64_t id);

/* Adds what is in the file `name` of the cgroup at `path`. False if that cannot be read. */
bool cgroups_add_file(const struct cgroups *c, const char *path, const char *name, struct buf *out);

/* The number in such a file; `otherwise` if it has none, as when it says "max". */
int64_t cgroups_number(const struct cgroups *c, const char *path, const char *name,
		       int64_t otherwise);

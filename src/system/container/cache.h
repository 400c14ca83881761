/* cache.h - from a cgroup's id to its path and its container. */
#pragma once

#include "base/hash.h"
#include "system/cgroups.h"
#include "system/container/container.h"

/* Start with a zeroed one, and set the first two. It serves one thread. */
struct cgroup_cache {
	/* Asks the kernel for the path of a cgroup that was made or removed during the watch. */
	bool (*kept_path)(void *context, uint64_t id, char path[DW_CGROUP_PATH_MAX]);
	void *context;
	struct cgroups cgroups;
	struct hash known;
};

/* Never NULL, and valid until the next call. It can wait a second for a runtime's files. */
const struct known_cgroup *cgroup_look_up(struct cgroup_cache *c, uint64_t id);

void cgroup_cache_free(struct cgroup_cache *c);

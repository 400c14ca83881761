/* containers.h - the container that an event came from, for JSON and for D's container(). */
#pragma once

#include "system/container/cache.h"

struct containers {
	struct cgroup_cache cache;
	uint32_t own_pidns;
};

/* Adds the keys "container" and "subject_container", each unless that process is the host's. */
void containers_add_json(struct containers *c, struct buf *out, const struct dw_record *r);

void containers_free(struct containers *c);

/* "docker web", "podman 3f4e1a2b5c6d", "lxc db (init.scope)", or else "cgroup /PATH". */
void containers_add_name(struct buf *out, const char *cgroup_path);

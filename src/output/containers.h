/* containers.h - the container that an event came from, for JSON and for D's container(). */
#pragma once

#include "base/buf.h"
#include "bpf/abi.h"
#include "system/cgroups.h"

/* Start with a zeroed one, and set the first three. */
struct containers {
	bool (*kept_path)(void *context, uint64_t cgroup, char path[DW_CGROUP_PATH_MAX]);
	void *context;
	uint32_t own_pidns;
	struct cgroups cgroups;
	struct known_container *known;
};

/* Adds the keys "container" and "subject_container", each unless that process is the host's. */
void containers_add_json(struct containers *c, struct buf *out, const struct dw_record *r);

void containers_free(struct containers *c);

/* "docker web", "podman 3f4e1a2b5c6d", "lxc db (init.scope)", or else "cgroup /PATH". */
void containers_add_name(struct buf *out, const char *cgroup_path);

/* container.h - which container a cgroup belongs to, by the conventions of the runtimes. */
#pragma once

#include "base/buf.h"

#define CONTAINER_ID_DIGITS 64
#define CONTAINER_NAME_MAX 256
#define KUBERNETES_LABEL_MAX 64

/* What is not known is NULL or empty. */
struct container {
	const char *runtime; /* a literal: "docker", "podman", ... */
	char id[CONTAINER_ID_DIGITS + 1], name[CONTAINER_NAME_MAX];
	char pod[CONTAINER_NAME_MAX], namespace[KUBERNETES_LABEL_MAX];
	char name_in_pod[KUBERNETES_LABEL_MAX]; /* under Docker this is not `name` */
	long owner;				/* the uid of a rootless one, or else -1 */
	size_t path_length; /* of the part of the path that is the container's own cgroup */
};

static inline bool container_is_named(const struct container *c)
{
	return *c->name || *c->pod;
}

struct known_cgroup {
	uint64_t id;
	char *path; /* NULL if it was not found */
	bool is_container;
	struct container container;
	uint64_t named_at;
};

/* Finds the innermost container in a cgroup's path, from the text alone. */
bool container_of_path(const char *path, struct container *out);

/* Adds NAME, or in Kubernetes NAMESPACE/POD/NAME. Adds nothing if no name is known. */
void container_add_full_name(struct buf *out, const struct container *c);

/* Whether the path ends in the scope of a virtual machine with this name. */
bool is_machine_called(const char *path, const char *name);

/* The length of the part of a container's path that is its pod's cgroup, or 0 if it has none. */
size_t pod_path_length(const char *path, const struct container *c);

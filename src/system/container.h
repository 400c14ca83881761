/* container.h - which container a cgroup belongs to, by the conventions of the runtimes. */
#pragma once

#include "base/util.h"

#define CONTAINER_NAME_MAX 256

/* What is not known is NULL or empty. */
struct container {
	const char *runtime; /* "docker", "podman", ... */
	char id[CONTAINER_NAME_MAX], name[CONTAINER_NAME_MAX];
	size_t path_length; /* of the part of the path that is the container's own cgroup */
};

/* Finds the innermost container in a cgroup's path, from the text alone. */
bool container_of_path(const char *path, struct container *out);

/* Looks for its name in the runtime's files, but not for long. For the main thread only. */
void container_find_name(const char *path, struct container *c);

/* space.h - how full the local file systems are. It asks no server, and mounts nothing. */
#pragma once

#include "base/hash.h"

struct space {
	uint32_t device; /* as the kernel numbers it */
	uint64_t fsid;
	const char *mount_point;
	bool is_in_memory;
	int64_t bytes, free_bytes; /* in use; and left for any user */
	int64_t inodes, free_inodes;
};

/* Adds the writable ones that a process sees, or with 0 dwatch itself, to a table by device that
 * has an arena. Those that are there already stay as they are. */
void space_measure(int pid, struct hash *all);

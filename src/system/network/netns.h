/* netns.h - work that needs to be inside a network namespace. */
#pragma once

#include "base/util.h"

/* Runs `work` as thread_run_timed() does, in the namespace with this inode number. It must have a
 * process or a name of "ip netns". Returns 0 or an errno: ENOENT if it is not found. */
int netns_run(uint32_t netns, void (*work)(void *data), void *data, size_t size);

/* A number in /proc/sys/net of the calling thread's namespace, or -1. */
long netns_setting(const char *path);

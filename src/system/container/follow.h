/* follow.h - keeps the pods and containers of -j up to date as Kubernetes replaces them. */
#pragma once

#include "system/container/selection.h"

/* Puts a cgroup into the kernel's filter, or takes it out. It is called from another thread too. */
typedef void cgroup_setter(void *context, uint64_t id, bool is_chosen);

/* Sets the cgroups of `first`, and from then on those that fit `name` in the same way. Returns NULL
 * with errno set if it cannot. */
struct follower *follower_start(const char *name, const struct cgroups *c,
				const struct cgroup_selection *first, cgroup_setter *set,
				void *context);

/* Accepts NULL. */
void follower_stop(struct follower *f);

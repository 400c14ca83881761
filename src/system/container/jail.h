/* jail.h - turns what was given to -j into something that the kernel can test. */
#pragma once

#include "base/buf.h"
#include "bpf/abi.h"
#include "system/container/follow.h"

/* Start with NO_JAIL. */
struct jail {
	const char *name;
	struct cgroups cgroups;
	struct cgroup_selection selection;
	struct follower *follower;
	int namespace; /* kept open, or its number could pass to another */
};

#define NO_JAIL ((struct jail){ .namespace = -1 })

int jail_find(struct jail *j, const char *name, struct dw_jail *out, struct diag *d);

/* If the name stands for pods or their containers, hands their cgroups to `set`, now and as new
 * ones start, until jail_free(). */
int jail_follow(struct jail *j, cgroup_setter *set, void *context, struct diag *d);

/* Lists those pods or containers for a person. Adds nothing for a jail of another kind. */
void jail_describe(const struct jail *j, struct buf *out);

void jail_free(struct jail *j);

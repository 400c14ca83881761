/* selection.h - the cgroups that a name given to -j stands for. */
#pragma once

#include "base/diag.h"
#include "system/cgroups.h"
#include "system/container/container.h"

/* How a name fits, from the worst way to the best. */
enum fit {
	FIT_NONE,
	FIT_ID_PREFIX,
	FIT_NAMESPACE, /* of Kubernetes */
	FIT_WORKLOAD,  /* a Deployment or the like, by the names of its pods */
	FIT_POD,
	FIT_CGROUP,
	FIT_CONTAINER,
};

struct chosen {
	const struct cgroup_entry *cgroup;
	const char *label; /* NAMESPACE/POD or NAMESPACE/POD/NAME; NULL outside Kubernetes */
};

/* Start with a zeroed one. It lives in the arena of the cgroups. */
struct cgroup_selection {
	enum fit fit;
	VEC(struct chosen) chosen; /* several only if all are Kubernetes' */
};

/* Gives each of the containers its names, as containers_find_names() does. */
typedef void name_finder(struct container *all, size_t count);

/* Chooses what fits best, which may be nothing. Fails if the name is ambiguous. */
int cgroups_select(struct cgroups *c, const char *name, name_finder *find_names,
		   struct cgroup_selection *out, struct diag *d);

/* Chooses the pods and their containers that fit in the way that out->fit says. */
void cgroups_reselect(struct cgroups *c, const char *name, name_finder *find_names,
		      struct cgroup_selection *out);

/* Whether -j `word` takes in the cgroup at `path`. `full_name` is from container_add_full_name(),
 * or "". It asks the machine nothing, and accepts any way of fitting, not only the best. */
bool cgroup_answers_to(const char *path, const char *full_name, const char *word);

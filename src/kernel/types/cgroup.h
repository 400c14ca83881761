/* cgroup.h - control groups, and the nodes of their file system. */
#pragma once

#include "kernel/types/base.h"

/* Newer kernels have renamed `parent`. */
struct kernfs_node {
	__u64 id;
	const char *name;
	struct kernfs_node *parent, *__parent;
	void *priv;
} CORE;

struct cgroup_root {
	int hierarchy_id;
} CORE;

struct cgroup_subsys {
	const char *name;
} CORE;

/* A cgroup starts with its own state, so the parent of that is the parent cgroup. */
struct cgroup_subsys_state {
	struct cgroup *cgroup, *parent;
	struct cgroup_subsys *ss;
} CORE;

struct cgroup {
	struct kernfs_node *kn;
	struct cgroup_root *root;
	int level;
	struct cgroup *ancestors[]; /* by level, and last the cgroup itself */
} CORE;

struct css_set {
	struct cgroup *dfl_cgrp;
	struct cgroup_subsys_state *subsys[1];
} CORE;

enum cgroup_subsys_id {
	pids_cgrp_id,
	memory_cgrp_id,
	io_cgrp_id,
};

struct pids_cgroup {
	struct cgroup_subsys_state css;
	atomic64_t counter, limit;
} CORE;

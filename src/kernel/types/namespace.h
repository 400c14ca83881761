/* namespace.h - namespaces, and the numbers that processes have in them. */
#pragma once

#include "kernel/types/base.h"
#include "kernel/types/net.h"

#define INLINE_EXTENTS 5 /* a longer map of ids is kept elsewhere */

struct proc_ns_operations {
	int type;
} CORE;

/* Newer kernels keep the type here, and older ones in `ops`. */
struct ns_common {
	unsigned int inum;
	__u32 ns_type;
	struct proc_ns_operations *ops;
} CORE;

struct cgroup_namespace {
	struct ns_common ns;
} CORE;

struct ipc_namespace {
	struct ns_common ns;
} CORE;

struct mnt_namespace {
	struct ns_common ns;
	struct mount *root;
} CORE;

struct time_namespace {
	struct ns_common ns;
} CORE;

struct net {
	struct list_head list;
	struct ns_common ns;
	__u64 net_cookie;
	struct list_head dev_base_head;
	struct netns_core core;
	struct netns_ipv4 ipv4;
	struct netns_nf nf;
} CORE;

struct new_utsname {
	char nodename[65];
} CORE;

struct uts_namespace {
	struct new_utsname name;
	struct ns_common ns;
} CORE;

struct uid_gid_extent {
	__u32 first;
} CORE;

struct uid_gid_map {
	__u32 nr_extents;
	struct uid_gid_extent extent[INLINE_EXTENTS], *forward;
} CORE;

struct user_namespace {
	struct uid_gid_map uid_map, gid_map;
	struct user_namespace *parent;
	int level;
	struct ns_common ns;
	struct ucounts *ucounts;
	long ucount_max[1];
} CORE;

struct pid_namespace {
	struct idr idr;
	struct ns_common ns;
	unsigned int pid_allocated;
} CORE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} CORE;

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[];
} CORE;

struct nsproxy {
	struct cgroup_namespace *cgroup_ns;
	struct ipc_namespace *ipc_ns;
	struct mnt_namespace *mnt_ns;
	struct net *net_ns;
	struct pid_namespace *pid_ns_for_children;
	struct time_namespace *time_ns_for_children;
	struct uts_namespace *uts_ns;
} CORE;

struct ucounts {
	struct user_namespace *ns;
	kuid_t uid;
	atomic_long_t ucount[1], rlimit[1];
} CORE;

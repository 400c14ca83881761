/* security.h - credentials, and the checks that are made of them. */
#pragma once

#include "kernel/types/base.h"

/* Its members differ between kernels, but it is always one 64-bit set. */
typedef struct {
	__u64 bits;
} kernel_cap_t;

struct group_info {
	int ngroups;
	kgid_t gid[];
} CORE;

struct cred {
	kuid_t uid, euid, fsuid;
	kgid_t gid, egid, fsgid;
	kernel_cap_t cap_effective, cap_permitted;
	struct user_namespace *user_ns;
	struct group_info *group_info;
	struct ucounts *ucounts;
} CORE;

struct seccomp {
	int mode;
} CORE;

struct selinux_audit_data {
	__u32 denied;
	int result;
} CORE;

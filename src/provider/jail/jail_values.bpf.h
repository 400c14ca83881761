/* jail_values.bpf.h - the text that the jail probes offer: namespaces, cgroups and settings. */
#pragma once

#include "hook/call.bpf.h"
#include "hook/cgroup_path.bpf.h"
#include "provider/jail/jail.h"

#include <linux/sched.h>

#define MAX_VALUE 255

/* Without volatile, clang moves it to a section that the type information does not describe. */
static const volatile __u32 kind_flags[DW_NS_KINDS] = DW_NS_CLONE_FLAGS;
static const char kind_names[DW_NS_KINDS][8] = { "cgroup", "ipc",  "mnt",  "net",
						 "pid",	   "time", "user", "uts" };

#define ACTION_TEXT(name, text) text,
static const char action_names[JAIL_ACTION_COUNT][8] = { JAIL_ACTIONS(ACTION_TEXT) };

DW_ROUTINE long jail_action(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;
	return dw_add(out, 0,
		      action_names[dw_at_most(jail_payload(fire)->action, JAIL_ACTION_COUNT - 1)]);
}

DW_ROUTINE long jail_detail(struct dw_fire *fire, __u64 action)
{
	return fire && jail_payload(fire)->action == action ? (long)jail_payload(fire)->detail : 0;
}

/* dw_namespace() is too large to be repeated at each use. */
DW_ROUTINE long namespace_of(__u64 task, __u64 kind)
{
	return dw_namespace(task, kind);
}

DW_ROUTINE long add_namespace(struct dw_fire *fire, struct dw_str *out, __u64 at, __u64 kind)
{
	kind = dw_at_most(kind, DW_NS_KINDS - 1);
	if (!fire || !(jail_payload(fire)->kinds & kind_flags[kind]))
		return (long)at;

	__u64 number = jail_payload(fire)->numbers;

	if (number >> 32)
		number = namespace_of(number, kind);
	at = dw_add(out, dw_add(out, at, at ? " " : ""), kind_names[kind]);
	if (!number)
		return (long)at;
	return dw_add(out, dw_add_number(out, dw_add(out, at, ":["), number, 10), "]");
}

/* "mnt:[4026532200] pid:[4026532201]", as in /proc; only the kinds where there are no numbers. */
DW_ROUTINE long jail_namespaces(struct dw_fire *fire, struct dw_str *out)
{
	long at = dw_add(out, 0, "");

	for (int kind = 0; kind < DW_NS_KINDS; kind++)
		at = add_namespace(fire, out, at, kind);
	return at;
}

DW_ROUTINE long jail_hierarchy(struct dw_fire *fire)
{
	struct cgroup *cgroup = fire ? jail_payload(fire)->cgroup : NULL;

	return dw_cgroup_hierarchy(cgroup);
}

DW_ROUTINE long jail_cgroup(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;

	struct cgroup *cgroup = jail_payload(fire)->cgroup;

	return cgroup_path(out, (__u64)BPF_CORE_READ(cgroup, kn));
}

DW_INLINE struct file *written_file(const struct dw_fire *fire)
{
	enum jail_action action = jail_payload(fire)->action;

	return action == JAIL_MAP || action == JAIL_MOVE ? jail_payload(fire)->file : NULL;
}

/* What is being set: "root", "name", or the name of the file that was written. */
DW_ROUTINE long jail_setting(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;

	struct file *file = written_file(fire);
	enum jail_action action = jail_payload(fire)->action;

	if (file)
		return dw_add(out, 0, BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return action == JAIL_ROOT || action == JAIL_NAME ? jail_action(fire, out)
							  : dw_add(out, 0, "");
}

/* What it is being set to, without a last newline. */
DW_ROUTINE long jail_value(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;

	__u64 first = written_file(fire) != NULL;

	if (jail_payload(fire)->action == JAIL_ROOT)
		return dw_call_path(fire, out, 0);
	if (!first && jail_payload(fire)->action != JAIL_NAME)
		return dw_add(out, 0, "");

	__u64 given = dw_call_arg(fire, first + 1), length = dw_at_most(given, MAX_VALUE);

	if (bpf_probe_read_user(out->b, length, (void *)dw_call_arg(fire, first)))
		return dw_add(out, 0, "(unreadable)");
	if (length && out->b[dw_at_most(length - 1, MAX_VALUE)] == '\n')
		length--;
	return dw_add(out, length, given > MAX_VALUE ? "..." : "");
}

#define JAIL_VALUE_ROUTINES                                                                        \
	DW_KEEP(jail_action)                                                                       \
	DW_KEEP(jail_cgroup)                                                                       \
	DW_KEEP(jail_detail)                                                                       \
	DW_KEEP(jail_hierarchy)                                                                    \
	DW_KEEP(jail_namespaces)                                                                   \
	DW_KEEP(jail_setting)                                                                      \
	DW_KEEP(jail_value)

/* jail: who made, entered, asked about or ended a container.
 *
 * The subject of an event is a process that stands for the container: the new child, the process
 * that was moved, or the oldest one in the namespace. */
#include "hook/group_exit.bpf.h"
#include "provider/jail/jail_values.bpf.h"
#include "hook/current.bpf.h"
#include "hook/snapshot/snapshot.bpf.h"
#include "kernel/pid_tree.bpf.h"

#define NEW_NAMESPACES                                                                             \
	(CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID |              \
	 CLONE_NEWTIME | CLONE_NEWUSER | CLONE_NEWUTS)
#define NO_JID (-1)
#define NSFS_IOCTLS 0xb7
#define PIDFD_IOCTLS 0xff
#define PIDFD_LAST_NAMESPACE 10 /* its requests up to this one each return a namespace */
#define PIDFS_MAGIC 0x50494446

DW_SETTINGS(struct jail_settings, settings);

/* Takes the container from this task. It is the subject too, unless it is the actor or dwatch. */
DW_ROUTINE long set_target(struct dw_fire *fire, __u64 address)
{
	struct task_struct *task = (struct task_struct *)address;

	if (!fire)
		return 0;
	jail_payload(fire)->jid = task ? dw_member(address, DW_MEMBER_JID) : NO_JID;
	jail_payload(fire)->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	fire->subject =
		task && address != dw_current() && dw_matching_filters(address) >= 0 ? address : 0;
	return 0;
}

/* Returns 1, for the routines that return whether there is an event. */
DW_INLINE long set_event(struct dw_fire *fire, enum jail_probe probe, enum jail_action action,
			 __u64 kinds, __u64 numbers)
{
	fire->probe = probe;
	jail_payload(fire)->action = action;
	jail_payload(fire)->kinds = kinds;
	jail_payload(fire)->numbers = numbers;
	return 1;
}

/* The one that a task is in itself, rather than the one for its children. */
DW_INLINE __u32 own_namespace(struct task_struct *task, __u64 kind)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost = dw_upid(pid, BPF_CORE_READ(pid, level));

	return kind == DW_NS_PID ? BPF_CORE_READ(innermost, ns, ns.inum)
				 : namespace_of((__u64)task, kind);
}

struct member_search {
	struct task_struct *task;
	__u64 kind, number, found;
};

DW_CALLBACK long ancestor_step(__u32 i, struct member_search *s)
{
	struct task_struct *task = s->task;

	s->task = BPF_CORE_READ(task, real_parent);
	return !BPF_CORE_READ(task, pid);
}

DW_CALLBACK long member_step(__u32 i, struct member_search *s)
{
	struct task_struct *last = s->task;
	__u64 link = (__u64)BPF_CORE_READ(last, tasks.next);
	struct task_struct *task =
		(void *)(link - bpf_core_field_offset(struct task_struct, tasks));

	s->task = task;
	if (!BPF_CORE_READ(task, pid))
		return 1;
	if (own_namespace(task, s->kind) != s->number ||
	    BPF_CORE_READ(task, tgid) == bpf_get_current_pid_tgid() >> 32)
		return 0;
	s->found = (__u64)task;
	return 1;
}

/* A namespace does not know its processes. The list of all starts at the idle task, by age. */
DW_ROUTINE long oldest_member(__u64 kind, __u64 number)
{
	struct member_search s = { (struct task_struct *)dw_current(), kind, number };

	bpf_loop(DW_PID_LIMIT, ancestor_step, &s, 0);
	bpf_loop(DW_PID_LIMIT, member_step, &s, 0);
	return (long)s.found;
}

DW_ROUTINE long kind_of(__u64 flag)
{
	long kind = 0;

	while (kind < DW_NS_KINDS - 1 && kind_flags[kind] != flag)
		kind++;
	return kind;
}

/* Describes the namespace that a descriptor stands for. Returns 0 if it stands for none. */
DW_ROUTINE long set_namespace(struct dw_fire *fire, long fd)
{
	struct file *file = dw_own_file(fd);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (!fire || BPF_CORE_READ(inode, i_sb, s_magic) != NSFS_MAGIC)
		return 0;

	struct ns_common *ns = BPF_CORE_READ(inode, i_private);
	__u32 flag = bpf_core_field_exists(struct ns_common, ns_type)
			     ? BPF_CORE_READ(ns, ns_type)
			     : (__u32)BPF_CORE_READ(ns, ops, type);

	jail_payload(fire)->kinds = flag;
	jail_payload(fire)->numbers = BPF_CORE_READ(ns, inum);
	set_target(fire, oldest_member(kind_of(flag), jail_payload(fire)->numbers));
	return 1;
}

/* Whether a file has one of the short names that matter here. */
#define IS_NAMED(name, text) (!bpf_strncmp(name, sizeof(name), text))

/* The process behind a pidfd, which was an anonymous file before it had a file system; else 0. */
DW_ROUTINE long task_of_pidfd(long fd)
{
	struct file *file = dw_own_file(fd);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
	char name[8] = "";

	if (magic == PIDFS_MAGIC)
		return (long)thread_of_pid((__u64)BPF_CORE_READ(inode, i_private));
	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (magic != ANON_INODE_FS_MAGIC || !IS_NAMED(name, "[pidfd]"))
		return 0;
	return (long)thread_of_pid((__u64)BPF_CORE_READ(file, private_data));
}

/* setns(2) takes a namespace or a pidfd. */
DW_INLINE long entered(struct dw_fire *fire)
{
	long fd = dw_call_arg(fire, 0), task = task_of_pidfd(fd);

	set_event(fire, JAIL_ATTACH, JAIL_ENTER, dw_call_arg(fire, 1) & NEW_NAMESPACES,
		  fire->error ? task : dw_current());
	if (!set_namespace(fire, fd))
		set_target(fire, task);
	return 1;
}

DW_INLINE long asked(struct dw_fire *fire)
{
	__u32 request = dw_call_arg(fire, 1) & 0xffff;
	long task;

	if (request >> 8 != NSFS_IOCTLS &&
	    (request >> 8 != PIDFD_IOCTLS || (request & 0xff) > PIDFD_LAST_NAMESPACE))
		return 0;
	set_event(fire, JAIL_GET, JAIL_QUERY, 0, 0);
	jail_payload(fire)->detail = request;
	if (request >> 8 == NSFS_IOCTLS)
		return set_namespace(fire, dw_call_arg(fire, 0));
	task = task_of_pidfd(dw_call_arg(fire, 0));
	if (task) {
		set_namespace(fire, call_payload(fire)->result);
		set_target(fire, task);
	}
	return task != 0;
}

/* An id map is set, or a move between cgroups fails: one that succeeds has a tracepoint. */
DW_ROUTINE long wrote(struct dw_fire *fire)
{
	struct file *file = dw_own_file(dw_call_arg(fire, 0));
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
	char name[16] = "";

	if (!fire || (magic != PROC_SUPER_MAGIC && (!fire->error || (magic != CGROUP2_SUPER_MAGIC &&
								     magic != CGROUP_SUPER_MAGIC))))
		return 0;
	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	jail_payload(fire)->file = file;
	if (IS_NAMED(name, "cgroup.procs") || IS_NAMED(name, "cgroup.threads") ||
	    IS_NAMED(name, "tasks")) {
		struct inode *directory = BPF_CORE_READ(file, f_path.dentry, d_parent, d_inode);
		struct kernfs_node *node = BPF_CORE_READ(directory, i_private);

		jail_payload(fire)->jid = NO_JID;
		jail_payload(fire)->cgroup = BPF_CORE_READ(node, priv);
		return set_event(fire, JAIL_ATTACH, JAIL_MOVE, 0, 0);
	}
	if (!IS_NAMED(name, "uid_map") && !IS_NAMED(name, "gid_map") &&
	    !IS_NAMED(name, "projid_map") && !IS_NAMED(name, "setgroups"))
		return 0;

	struct proc_inode *entry =
		(void *)((__u64)inode - bpf_core_field_offset(struct proc_inode, vfs_inode));
	__u64 task = thread_of_pid((__u64)BPF_CORE_READ(entry, pid));

	set_target(fire, task);
	return set_event(fire, JAIL_SET, JAIL_MAP, CLONE_NEWUSER, task);
}

/* Only a failure: on_fork() sees the rest. The low byte of clone(2)'s flags is a signal. */
DW_INLINE long failed_to_clone(struct dw_fire *fire, enum call_decoder kind)
{
	__u64 first = dw_call_arg(fire, 0), flags = first & 0xffffff00;

	if (!fire->error)
		return 0;
	if (kind == DECODE_CLONE3)
		bpf_probe_read_user(&flags, sizeof(flags), (void *)first);
	jail_payload(fire)->jid = NO_JID;
	if (flags & NEW_NAMESPACES)
		return set_event(fire, JAIL_SET, JAIL_CLONE, flags & NEW_NAMESPACES, 0);
	return flags & CLONE_INTO_CGROUP && set_event(fire, JAIL_ATTACH, JAIL_MOVE, 0, 0);
}

DW_INLINE long unshared(struct dw_fire *fire)
{
	__u64 kinds = dw_call_arg(fire, 0) & NEW_NAMESPACES;

	if (!kinds)
		return 0;
	set_target(fire, dw_current());
	if (kinds & CLONE_NEWPID && !fire->error)
		jail_payload(fire)->jid = namespace_of(dw_current(), DW_NS_PID);
	return set_event(fire, JAIL_SET, JAIL_UNSHARE, kinds, fire->error ? 0 : dw_current());
}

/* Completes the firing for a call that has returned. Returns 0 if it concerns no container. */
DW_ROUTINE long describe_call(struct dw_fire *fire)
{
	if (!fire)
		return 0;

	enum call_decoder kind = dw_call_decoder(call_payload(fire)->call);

	switch (kind) {
	case DECODE_CLONE:
	case DECODE_CLONE3:
		return failed_to_clone(fire, kind);
	case DECODE_UNSHARE:
		return unshared(fire);
	case DECODE_WRITE:
		return wrote(fire);
	case DECODE_SETNS:
		return entered(fire);
	case DECODE_IOCTL:
		return asked(fire);
	default:
		break;
	}
	set_target(fire, dw_current());
	if (kind == DECODE_CHROOT || kind == DECODE_PIVOT_ROOT)
		return set_event(fire, JAIL_SET, JAIL_ROOT, CLONE_NEWNS, dw_current());
	if (kind == DECODE_SETHOSTNAME)
		return set_event(fire, JAIL_SET, JAIL_NAME, CLONE_NEWUTS, dw_current());
	return set_event(fire, JAIL_GET, JAIL_QUERY, 0, 0);
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs));

	if (!(settings.decoders >> dw_call_decoder(call) & 1))
		return 0;

	struct dw_fire fire = {};

	if (dw_call_returned(&fire, task, regs, call, (long)ctx[1]) && describe_call(&fire))
		dw_fire(ctx, &fire, task);
	return 0;
}

/* The kinds of namespace in which a new child differs from what its parent gives to children. */
DW_ROUTINE long new_kinds(__u64 child)
{
	long kinds = 0;

	for (int kind = 0; kind < DW_NS_KINDS; kind++)
		kinds |= kind_flags[kind] &
			 -(__u64)(namespace_of(child, kind) != namespace_of(dw_current(), kind));
	return kinds;
}

DW_HOOK("tp_btf/sched_process_fork") int on_fork(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf(), *child = (void *)ctx[1];
	bool has_namespaces =
		dw_address(task->nsproxy) != dw_address(child->nsproxy) ||
		dw_address(task->real_cred->user_ns) != dw_address(child->real_cred->user_ns);
	bool has_moved =
		dw_address(task->cgroups->dfl_cgrp) != dw_address(child->cgroups->dfl_cgrp);

	if (!has_namespaces && !has_moved)
		return 0;

	struct dw_fire fire = {};
	long kinds = new_kinds(dw_address(child));

	dw_call_in_progress(&fire);
	set_target(&fire, dw_address(child));
	if (kinds && set_event(&fire, JAIL_SET, JAIL_CLONE, kinds, dw_address(child)))
		dw_fire(ctx, &fire, task);
	if (has_moved && set_event(&fire, JAIL_ATTACH, JAIL_MOVE, 0, 0))
		dw_fire(ctx, &fire, task);
	return 0;
}

DW_HOOK("tp_btf/cgroup_attach_task") int on_move(__u64 *ctx)
{
	struct dw_fire fire = {};

	dw_call_in_progress(&fire);
	set_target(&fire, dw_address((void *)ctx[2]));
	jail_payload(&fire)->cgroup = dw_pointer((void *)ctx[0]);
	set_event(&fire, JAIL_ATTACH, JAIL_MOVE, 0, 0);
	dw_fire(ctx, &fire, bpf_get_current_task_btf());
	return 0;
}

/* The wait status, if the running task is the last of a pid namespace's init; else -1. */
DW_ROUTINE long status_of_init(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = task->group_leader->thread_pid;
	struct upid *innermost = dw_upid((struct pid *)dw_address(pid), pid->level);

	if (!pid->level || BPF_CORE_READ(innermost, nr) != 1 || !claim_group_exit())
		return -1;
	return group_exit_status();
}

DW_HOOK("tp_btf/sched_process_exit") int on_exit(__u64 *ctx)
{
	long status = status_of_init();

	if (status < 0)
		return 0;

	struct dw_fire fire = {};

	/* No call is described: the last thread to go need not be the one that asked for it. */
	fire.actor = dw_current();
	set_target(&fire, dw_current());
	set_event(&fire, JAIL_REMOVE, JAIL_END, CLONE_NEWPID, jail_payload(&fire)->jid);
	jail_payload(&fire)->detail = status;
	dw_fire(ctx, &fire, bpf_get_current_task_btf());
	return 0;
}

DW_ROUTINE long is_jailed(__u64 cgroup)
{
	return dw_config.jail.cgroup &&
	       (__u32)dw_cgroup_hierarchy((struct cgroup *)cgroup) == dw_config.jail.hierarchy &&
	       dw_cgroup_is_jailed((struct cgroup *)cgroup);
}

/* Whoever removes the cgroup of -j is outside it, so the subject is a marked copy of the actor. */
DW_HOOK("tp_btf/cgroup_rmdir") int on_rmdir(__u64 *ctx)
{
	struct dw_fire fire = {};
	__u64 cgroup = dw_address((void *)ctx[0]);
	struct dw_who *copy = is_jailed(cgroup) ? (struct dw_who *)dw_scratch() : NULL;

	if (copy) {
		dw_who(copy, dw_current());
		copy->marks |= DW_MARK_JAIL;
		fire.subject = dw_saved(copy);
	}
	dw_call_in_progress(&fire);
	jail_payload(&fire)->jid = NO_JID;
	jail_payload(&fire)->cgroup = (struct cgroup *)cgroup;
	set_event(&fire, JAIL_REMOVE, JAIL_RMDIR, 0, 0);
	dw_fire(ctx, &fire, bpf_get_current_task_btf());
	if (copy)
		dw_release((struct dw_str *)copy);
	return 0;
}

DW_PROVIDER(DW_KEEP(dw_call_failure) DW_CALL_ROUTINES JAIL_VALUE_ROUTINES);

/* proc_crash.bpf.h - tells user space of a process that is about to dump core, or to fail to. */
#pragma once

#include "hook/idmap.bpf.h"
#include "provider/proc/proc_kernel.bpf.h"

#define DUMPABLE_MASK 3
#define MNT_READONLY 0x40
#define SB_RDONLY 1
#define S_DEAD 0x10
#define OVERFLOW_ID 65534

_Static_assert(sizeof(struct proc_crash) <= sizeof(struct dw_str), "it is built in a frame");

/* The processes that user space has been told of, and waits to see the end of. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct proc_key));
	__uint(value_size, 1);
} crashes SEC(".maps");

DW_INLINE __u32 dumpable_of(struct task_struct *task)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (bpf_core_field_exists(task->exec_state))
		return BPF_CORE_READ(task, exec_state, dumpable);
	if (bpf_core_field_exists(mm->flags))
		return BPF_CORE_READ(mm, flags) & DUMPABLE_MASK;
	return dw_read64((__u64)mm + bpf_core_field_offset(struct mm_struct___bitmap, flags)) &
	       DUMPABLE_MASK;
}

/* Whether the process may have changed its ids since its exec, and changed them back. That takes a
 * privilege, and the kernel flags a thread that has used one. A fork clears the flag but passes on
 * being undumpable, so there the parent must be known to be dumpable. */
DW_INLINE bool may_have_changed_ids(struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct task_struct *parent = BPF_CORE_READ(leader, real_parent);
	__u32 flags = BPF_CORE_READ(leader, flags);

	if ((flags | BPF_CORE_READ(task, flags)) & PF_SUPERPRIV)
		return true;
	return flags & PF_FORKNOEXEC &&
	       (BPF_CORE_READ(parent, mm, exe_file) != BPF_CORE_READ(task, mm, exe_file) ||
		!dumpable_of(parent));
}

/* An id as the process sees it, like from_kuid_munged(): an unmapped one is the overflow id. */
DW_INLINE __u32 munged_id(long inside)
{
	return inside == UNMAPPED ? OVERFLOW_ID : inside;
}

DW_ROUTINE long gather_credentials(struct proc_crash *c)
{
	struct cred *cred = (void *)BPF_CORE_READ((struct task_struct *)dw_current(), real_cred);
	struct user_namespace *ns = BPF_CORE_READ(cred, user_ns);
	struct group_info *groups = BPF_CORE_READ(cred, group_info);

	if (!c)
		return 0;
	c->uid = BPF_CORE_READ(cred, uid.val);
	c->gid = BPF_CORE_READ(cred, gid.val);
	c->euid = BPF_CORE_READ(cred, euid.val);
	c->egid = BPF_CORE_READ(cred, egid.val);
	c->fsuid = BPF_CORE_READ(cred, fsuid.val);
	c->fsgid = BPF_CORE_READ(cred, fsgid.val);
	c->own_fsuid = munged_id(uid_inside(ns, c->fsuid));
	c->own_fsgid = munged_id(gid_inside(ns, c->fsgid));
	c->own_euid = munged_id(uid_inside(ns, c->euid));
	c->own_egid = munged_id(gid_inside(ns, c->egid));
	c->capabilities = dw_read64((__u64)&cred->cap_effective);
	c->permitted = dw_read64((__u64)&cred->cap_permitted);
	c->in_user_namespace = BPF_CORE_READ(ns, level) > 0;
	c->group_count = BPF_CORE_READ(groups, ngroups);
	return bpf_probe_read_kernel(c->groups, dw_at_most(c->group_count, CRASH_GROUPS) * 4,
				     &groups->gid);
}

/* Returns the size of the three paths. */
DW_ROUTINE long gather_places(struct proc_crash *c, struct dw_str *text)
{
	struct task_struct *task = (struct task_struct *)dw_current();
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct file *exe = BPF_CORE_READ(mm, exe_file);
	struct inode *inode = BPF_CORE_READ(exe, f_inode);

	if (!c || !text)
		return 0;
	c->exe_mode = BPF_CORE_READ(inode, i_mode);
	c->exe_uid = BPF_CORE_READ(inode, i_uid.val);
	c->exe_gid = BPF_CORE_READ(inode, i_gid.val);
	dw_dentry_name(text, (__u64)BPF_CORE_READ(exe, f_path.mnt),
		       (__u64)BPF_CORE_READ(exe, f_path.dentry), (__u64)task);
	dw_strfit(text, text, CRASH_PATH); /* keeps the file name, for %f */

	__u64 size =
		dw_at_most(bpf_probe_read_kernel_str(c->paths, CRASH_PATH, text->b), CRASH_PATH);
	struct vfsmount *mnt = BPF_CORE_READ(fs, root.mnt);
	struct dentry *dentry = BPF_CORE_READ(fs, root.dentry);

	c->root_mount = BPF_CORE_READ(dw_real_mount(mnt), mnt_id);
	c->root_inode = BPF_CORE_READ(dentry, d_inode, i_ino);
	dw_path(text, (__u64)mnt, (__u64)dentry, 0, DW_STR_MAX);
	size += dw_at_most(bpf_probe_read_kernel_str(c->paths + size, CRASH_PATH, text->b),
			   CRASH_PATH);

	mnt = BPF_CORE_READ(fs, pwd.mnt);
	dentry = BPF_CORE_READ(fs, pwd.dentry);
	inode = BPF_CORE_READ(dentry, d_inode);
	c->cwd_is_removed = BPF_CORE_READ(inode, i_flags) & S_DEAD;
	c->cwd_is_read_only = (BPF_CORE_READ(mnt, mnt_flags) & MNT_READONLY) |
			      (BPF_CORE_READ(inode, i_sb, s_flags) & SB_RDONLY);
	dw_path(text, (__u64)mnt, (__u64)dentry, (__u64)task, DW_STR_MAX);
	return size + bpf_probe_read_kernel_str(c->paths + size, DW_STR_MAX, text->b);
}

DW_ROUTINE long gather_process(struct proc_crash *c)
{
	struct task_struct *task = (struct task_struct *)dw_current();
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	struct nsproxy *spaces = BPF_CORE_READ(task, nsproxy);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (!c)
		return 0;
	dw_who(&c->target, (__u64)task);
	c->core_limit = BPF_CORE_READ(signal, rlim[RLIMIT_CORE].rlim_cur);
	c->file_limit = BPF_CORE_READ(signal, rlim[RLIMIT_FSIZE].rlim_cur);
	c->dumpable = dumpable_of(task);
	c->may_have_changed_ids = may_have_changed_ids(task);
	c->kernel_has_sockets = bpf_core_type_exists(enum coredump_type_t);
	c->kernel_has_cpu_specifier = bpf_core_field_exists(struct coredump_params, cpu);
	c->cpu = bpf_get_smp_processor_id();
	c->mount_namespace = dw_namespace((__u64)task, DW_NS_MNT);
	c->own_pid = innermost_number(BPF_CORE_READ(task, group_leader, thread_pid));
	c->own_tid = innermost_number(BPF_CORE_READ(task, thread_pid));
	c->global_tid = BPF_CORE_READ(task, pid);
	bpf_get_current_comm(c->thread_name, sizeof(c->thread_name));
	bpf_probe_read_kernel_str(c->host_name, sizeof(c->host_name),
				  &BPF_CORE_READ(spaces, uts_ns)->name.nodename);
	return bpf_probe_read_kernel(c->auxv, sizeof(c->auxv), &mm->saved_auxv);
}

/* For the running task. If several threads crash at once, only the first is reported. This is
 * inline because calls may nest only 8 deep. */
DW_INLINE void post_crash(struct proc_signal *s, __u64 signal)
{
	struct proc_key key = key_of(dw_current(), 0);
	char nothing = 0;
	int error = dw_insert(&crashes, &key, &nothing);

	if (error && error != -EEXIST)
		dw_lose(DW_LOSS_ENTRY);
	if (error)
		return;

	struct proc_crash *c = (struct proc_crash *)dw_scratch();

	if (!c)
		return;

	struct dw_str *text = dw_scratch();

	if (text) {
		c->key = key;
		c->key.signal = signal;
		bpf_probe_read_kernel(&c->signal, sizeof(*s), s);
		gather_process(c);
		gather_credentials(c);

		__u64 size = dw_at_most(gather_places(c, text), sizeof(c->paths));

		dw_release(text);
		dw_post(c, offsetof(struct proc_crash, paths) + size);
	}
	dw_release((struct dw_str *)c);
}

DW_ROUTINE long post_crash_end(__u64 status)
{
	struct proc_crash_end end = { .key = key_of(dw_current(), 0), .status = status };

	if (!bpf_map_delete_elem(&crashes, &end.key))
		dw_post(&end, sizeof(end));
	return 0;
}

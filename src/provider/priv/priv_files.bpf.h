/* priv_files.bpf.h - what is wrong with the file that a failed call was about.
 *
 * No tracepoint gives the inode, so the call's path is followed again through the name cache. */
#pragma once

#include "hook/call_file.bpf.h"
#include "hook/idmap.bpf.h"
#include "provider/priv/priv.h"
#include "hook/resolve.bpf.h"
#include "hook/current.bpf.h"

#define INODE_APPEND_ONLY 4
#define INODE_IMMUTABLE 8

/* Each is 0 if the call does not depend on it, or if it was not found. */
struct inodes {
	__u64 file, directory;
};

DW_INLINE __u64 inode_of(struct dentry *dentry)
{
	return (__u64)BPF_CORE_READ(dentry, d_inode);
}

DW_ROUTINE long follow_call_path(struct dw_fire *fire, struct dw_str *s, __u64 which, __u64 fully)
{
	if (!fire || !s || dw_call_path(fire, s, which) < 0)
		return 0;

	__u64 n = dw_call_of(call_payload(fire)->call)->dirfd[which & 1];

	if (!s->b[0] && !n)
		return 0;
	resolver_start(s, n ? (int)dw_call_arg(fire, n - 1) : DW_AT_FDCWD);
	resolver_of(s)->follows_last = fully;
	resolve(s);
	return (long)resolver_of(s)->has_arrived;
}

DW_ROUTINE long find_last_inode(struct dw_str *s)
{
	struct dw_str *where = s;

	return s ? (long)inode_of(find_child(&where)) : 0;
}

/* Making or removing a name depends on the directory. Anything else follows a last link. */
DW_ROUTINE long find_inodes(struct dw_fire *fire, struct inodes *out, __u64 which, __u64 removes)
{
	if (!fire || !out)
		return 0;

	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);

	*out = (struct inodes){};
	if (!c->path[which & 1] || (c->flags & DW_CALL_TEXT && !which)) {
		struct file *file = (struct file *)dw_call_find_file(fire, false);

		if (c->fd && !which && (long)file != DW_FILE_CLOSED)
			out->file = (__u64)BPF_CORE_READ(file, f_inode);
		return 0;
	}

	struct dw_str *s = dw_scratch();

	if (!s)
		return 0;
	resolver_of(s)->has_given_up = false;
	if (follow_call_path(fire, s, which, false)) {
		__u64 reached = inode_of(resolver_of(s)->dentry);

		out->file = resolver_of(s)->length ? find_last_inode(s) : reached;
		if (removes || !out->file)
			out->directory = reached;
		else
			out->file = follow_call_path(fire, s, which, true)
					    ? inode_of(resolver_of(s)->dentry)
					    : 0;
	}
	/* A file that was not found among too many is not known to be missing. */
	if (resolver_of(s)->has_given_up) {
		*out = (struct inodes){};
		dw_skipped();
	}
	dw_release(s);
	return 0;
}

DW_INLINE bool is_special(__u64 inode)
{
	return inode && (BPF_CORE_READ((struct inode *)inode, i_mode) & TYPE_MASK) != TYPE_REGULAR;
}

DW_INLINE bool blame(struct dw_fire *fire, __u64 inode, __u32 flags, enum priv_word how)
{
	flags &= BPF_CORE_READ((struct inode *)inode, i_flags);
	if (!flags)
		return false;
	priv_payload(fire)->by = flags & INODE_IMMUTABLE ? BY_IMMUTABLE : BY_APPEND_ONLY;
	priv_payload(fire)->how = how;
	return true;
}

/* Whether an attribute explains EPERM; it then says which. A directory that is append-only takes
 * new names. */
DW_ROUTINE long blame_attribute(struct dw_fire *fire, struct inodes *found)
{
	const __u32 both = INODE_IMMUTABLE | INODE_APPEND_ONLY;

	return fire && found &&
	       (blame(fire, found->directory, found->file ? both : INODE_IMMUTABLE,
		      HOW_DIRECTORY) ||
		blame(fire, found->file, both, HOW_FILE));
}

DW_ROUTINE long has_unmapped_owner(__u64 address)
{
	struct inode *inode = (void *)address;
	struct user_namespace *ns =
		BPF_CORE_READ((struct task_struct *)dw_current(), cred, user_ns);

	return inode && (uid_inside(ns, BPF_CORE_READ(inode, i_uid.val)) == UNMAPPED ||
			 gid_inside(ns, BPF_CORE_READ(inode, i_gid.val)) == UNMAPPED);
}

/* A capability in a user namespace counts only for the files whose owners that namespace maps. */
DW_INLINE bool blame_owner(const struct inodes *found)
{
	return has_unmapped_owner(found->directory) || has_unmapped_owner(found->file);
}

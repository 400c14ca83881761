/* inode.h - names a file of which only the inode is known. */
#pragma once

#include "bpf/string.h"

/* One of its dentries, or NULL if it has none in the cache. */
DW_INLINE struct dentry *dw_dentry_of(__u64 inode)
{
	__u64 link = (__u64)BPF_CORE_READ((struct inode *)inode, i_dentry.first);
	__u64 offset = bpf_core_field_exists(struct dentry, d_alias)
			       ? bpf_core_field_offset(struct dentry, d_alias)
			       : bpf_core_field_offset(struct dentry, d_u.d_alias);
	struct dentry *dentry = (struct dentry *)(link - offset);

	return link && (__u64)BPF_CORE_READ(dentry, d_inode) == inode ? dentry : NULL;
}

/* The last part of one of its paths, or "". */
DW_ROUTINE long dw_inode_basename(struct dw_str *out, __u64 inode)
{
	struct dentry *dentry = dw_dentry_of(inode);

	return dentry ? dw_add(out, 0, BPF_CORE_READ(dentry, d_name.name)) : dw_add(out, 0, "");
}

/* inode.h - names a file of which only the inode is known. */
#pragma once

#include "bpf/string.h"

struct hlist_node___inode {
	void *next;
} CORE;

struct hlist_head___inode {
	void *first;
} CORE;

struct inode___aliases {
	struct hlist_head___inode i_dentry;
} CORE;

struct dentry___alias {
	struct hlist_node___inode d_alias;
} CORE;

struct dentry___union {
	union {
		struct hlist_node___inode d_alias;
	} d_u;
} CORE;

/* One of its dentries, or NULL if it has none in the cache. */
DW_INLINE struct dentry *dw_dentry_of(__u64 inode)
{
	__u64 link = (__u64)BPF_CORE_READ((struct inode___aliases *)inode, i_dentry.first);
	__u64 offset = bpf_core_field_exists(struct dentry___alias, d_alias)
			       ? bpf_core_field_offset(struct dentry___alias, d_alias)
			       : bpf_core_field_offset(struct dentry___union, d_u.d_alias);
	struct dentry *dentry = (struct dentry *)(link - offset);

	return link && (__u64)BPF_CORE_READ(dentry, d_inode) == inode ? dentry : NULL;
}

/* The last part of one of its paths, or "". */
DW_ROUTINE long dw_inode_basename(struct dw_str *out, __u64 inode)
{
	struct dentry *dentry = dw_dentry_of(inode);

	return dentry ? dw_add(out, 0, BPF_CORE_READ(dentry, d_name.name)) : dw_add(out, 0, "");
}

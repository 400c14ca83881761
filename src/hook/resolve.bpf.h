/* resolve.bpf.h - follows a path through the kernel's name cache, as the kernel has just done.
 *
 * It crosses mounts and follows the symbolic links whose text is in the inode. Where it cannot go
 * on it stops, and says how much of the path is left. */
#pragma once

#include "bpf/provider.h"

#define MAX_STEPS 8192
#define MAX_CHILDREN 16384 /* that are searched, of one directory or one mount */
#define MAX_LINK 1023
#define CACHED_CHILDREN 4096

/* The lower half of the string buffer holds two names, and room for links to grow the text
 * backwards. */
#define WANTED 0
#define SEEN (DW_NAME_CHARS + 1)
#define LOWEST_TEXT (2 * SEEN)
#define END_OF_TEXT (2 * DW_STR_MAX - 1)

/* The state of a walk, kept in the string buffer's `work`. */
struct resolver {
	struct mount *mount, *root_mount;
	struct dentry *dentry, *root;
	__u64 at;	    /* where the rest of the text starts */
	__u64 follows_last; /* otherwise it ends in the directory of the last component */
	__u64 has_arrived;
	__u64 has_given_up;	 /* the last search of a directory ended at MAX_CHILDREN */
	__u64 may_be_covered;	 /* by a mount */
	__u64 length, hash;	 /* of the component at `at` */
	__u64 searched;		 /* the entries of directories that have been compared */
	__u64 head, node, found; /* for searching a list */
	__u64 moved[2]; /* name_start() of each name that the call has just given to a file, or 0 */
};

/* Dentries that were found before, by a hash of their parent and name. An entry may be stale, so it
 * is checked before use. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CACHED_CHILDREN);
	__type(key, __u32);
	__type(value, __u64);
} child_cache SEC(".maps");

DW_INLINE struct resolver *resolver_of(struct dw_str *s)
{
	return (struct resolver *)s->work;
}

DW_INLINE char *text_at(struct dw_str *s, __u64 at)
{
	return s->b + dw_at_most(at, END_OF_TEXT);
}

DW_CALLBACK long measure_step(__u32 i, struct dw_str **where)
{
	struct resolver *r = resolver_of(*where);
	char c = *text_at(*where, r->at + i);

	if (!c || c == '/')
		return 1;
	r->length++;
	r->hash = r->hash * 31 + c;
	return 0;
}

/* Whether a dentry is the live child that is wanted. */
DW_ROUTINE long is_wanted(struct dw_str *s, __u64 address)
{
	struct dentry *dentry = (struct dentry *)address;

	if (!s || BPF_CORE_READ(dentry, d_name.hash_len) >> 32 != resolver_of(s)->length)
		return 0;

	const __u64 *wanted = (__u64 *)(s->b + WANTED), *seen = (__u64 *)(s->b + SEEN);
	__u64 differs = 0;

	bpf_probe_read_kernel(s->b + SEEN, resolver_of(s)->length & DW_NAME_CHARS,
			      BPF_CORE_READ(dentry, d_name.name));
	for (int i = 0; i < SEEN / 8; i++)
		differs |= wanted[i] ^ seen[i];
	return !differs && BPF_CORE_READ(dentry, d_hash.pprev) &&
	       BPF_CORE_READ(dentry, d_parent) == resolver_of(s)->dentry;
}

/* Both kinds of list start each node with the address of the next. Returns 0 at the end. */
DW_INLINE __u64 next_node(struct resolver *r)
{
	r->node = dw_read64(r->node);
	return r->node == r->head ? 0 : r->node;
}

DW_CALLBACK long child_step(__u32 i, struct dw_str **where)
{
	struct resolver *r = resolver_of(*where);

	if (!next_node(r))
		return 1;

	__u64 child = r->node - (bpf_core_field_exists(struct dentry, d_sib)
					 ? bpf_core_field_offset(struct dentry, d_sib)
					 : bpf_core_field_offset(struct dentry, d_child));

	if (!is_wanted(*where, child))
		return 0;
	r->found = child;
	return 1;
}

DW_CALLBACK long mount_step(__u32 i, struct dw_str **where)
{
	struct resolver *r = resolver_of(*where);

	if (!next_node(r))
		return 1;

	__u64 mount = r->node - bpf_core_field_offset(struct mount, mnt_child);

	if (BPF_CORE_READ((struct mount *)mount, mnt_mountpoint) != r->dentry)
		return 0;
	r->found = mount;
	return 1;
}

DW_INLINE struct dentry *find_child(struct dw_str **where)
{
	struct dw_str *s = *where;
	struct resolver *r = resolver_of(s);
	__u32 slot = ((r->hash + (__u64)r->dentry) * 0x9e3779b97f4a7c15 >> 32) % CACHED_CHILDREN;
	__u64 *cached = bpf_map_lookup_elem(&child_cache, &slot);

	r->has_given_up = false;
	if (!cached || r->length > DW_NAME_CHARS)
		return NULL;
	__builtin_memset(__builtin_assume_aligned(s->b, 8), 0, LOWEST_TEXT);
	bpf_probe_read_kernel(s->b + WANTED, dw_at_most(r->length, DW_NAME_CHARS),
			      text_at(s, r->at));
	r->found = *cached;
	if (is_wanted(s, r->found))
		return (struct dentry *)r->found;
	r->found = 0;
	r->node = r->head =
		(__u64)r->dentry + (bpf_core_field_exists(struct dentry, d_children)
					    ? bpf_core_field_offset(struct dentry, d_children)
					    : bpf_core_field_offset(struct dentry, d_subdirs));

	long searched = bpf_loop(MAX_CHILDREN, child_step, where, 0);

	r->searched += searched;
	r->has_given_up = searched == MAX_CHILDREN;
	*cached = r->found;
	return (struct dentry *)r->found;
}

/* On kernels whose BTF does not have DCACHE_MOUNTED, it is one of these two bits. */
DW_INLINE bool may_be_mount_point(struct dentry *dentry)
{
	__u32 flag = 0x18000;

	if (bpf_core_enum_value_exists(enum dentry_flags, DCACHE_MOUNTED))
		flag = bpf_core_enum_value(enum dentry_flags, DCACHE_MOUNTED);
	return BPF_CORE_READ(dentry, d_flags) & flag;
}

/* The next three return 1 to stop. */
DW_INLINE long enter_mount(struct dw_str **where)
{
	struct resolver *r = resolver_of(*where);

	r->found = r->may_be_covered = 0;
	if (!may_be_mount_point(r->dentry))
		return 0;
	r->node = r->head = (__u64)r->mount + bpf_core_field_offset(struct mount, mnt_mounts);
	if (bpf_loop(MAX_CHILDREN, mount_step, where, 0) == MAX_CHILDREN)
		return 1;
	if (r->found) {
		struct mount *above = (struct mount *)r->found;

		r->mount = above;
		r->dentry = BPF_CORE_READ(above, mnt.mnt_root);
		r->may_be_covered = true;
	}
	return 0;
}

/* The first few bytes of a name, as a number. */
DW_INLINE __u64 name_start(const void *name)
{
	__u64 start = 0;

	bpf_probe_read_kernel_str(&start, sizeof(start), name);
	return start;
}

/* From a directory that the call has moved, ".." no longer leads where it did. The resolver is
 * then left without a dentry. */
DW_INLINE long go_up(struct resolver *r)
{
	struct mount *mount = r->mount;
	struct dentry *dentry = r->dentry;

	if (dentry != r->root || mount != r->root_mount) {
		if (dentry != BPF_CORE_READ(mount, mnt.mnt_root)) {
			__u64 name = name_start(BPF_CORE_READ(dentry, d_name.name));

			if (name == r->moved[0] || name == r->moved[1]) {
				r->dentry = NULL;
				return 1;
			}
			r->dentry = BPF_CORE_READ(dentry, d_parent);
			r->may_be_covered = true;
		} else if (BPF_CORE_READ(mount, mnt_parent) != mount) {
			r->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			r->mount = BPF_CORE_READ(mount, mnt_parent);
			return 0;
		}
	}
	r->at += 2;
	return 0;
}

/* Puts the link's text in place of its name. To learn its length, it is first copied to the unused
 * start of the buffer. */
DW_INLINE long follow_link(struct dw_str *s, struct inode *inode)
{
	struct resolver *r = resolver_of(s);
	const char *link = BPF_CORE_READ(inode, i_link);
	long length = bpf_probe_read_kernel_str(s->b, MAX_LINK, link) - 1;
	__u64 at = r->at + r->length - length;

	if (length < 1 || length >= MAX_LINK - 1 || at < MAX_LINK || at > END_OF_TEXT - MAX_LINK)
		return 1;
	bpf_probe_read_kernel(s->b + dw_at_most(at, END_OF_TEXT - MAX_LINK),
			      dw_at_most(length, MAX_LINK), s->b);
	r->at = at;
	if (s->b[0] == '/') {
		r->mount = r->root_mount;
		r->dentry = r->root;
	}
	return 0;
}

DW_CALLBACK long resolve_step(__u32 i, struct dw_str **where)
{
	struct dw_str *s = *where;
	struct resolver *r = resolver_of(s);

	if (r->may_be_covered)
		return enter_mount(where);
	r->length = r->hash = 0;
	bpf_loop(DW_NAME_CHARS + 1, measure_step, where, 0);

	const char *name = text_at(s, r->at);

	if (name[0] == '/' || (r->length == 1 && name[0] == '.')) {
		r->at++;
		return 0;
	}
	if (r->length == 2 && name[0] == '.' && name[1] == '.')
		return go_up(r);
	if (!r->length || (!r->follows_last && !*text_at(s, r->at + r->length))) {
		r->has_arrived = true;
		return 1;
	}

	struct dentry *child = find_child(where);
	struct inode *inode = BPF_CORE_READ(child, d_inode);

	if (!inode)
		return 1;
	if ((BPF_CORE_READ(inode, i_mode) & TYPE_MASK) == TYPE_LINK)
		return follow_link(s, inode);
	r->dentry = child;
	r->at += r->length;
	r->may_be_covered = true;
	return 0;
}

/* Starts where the running task would, given a directory's descriptor or AT_FDCWD. */
DW_INLINE void resolver_start(struct dw_str *s, int fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct resolver *r = resolver_of(s);

	r->root_mount = dw_real_mount((void *)dw_address(task->fs->root.mnt));
	r->root = (void *)dw_address(task->fs->root.dentry);
	r->moved[0] = r->moved[1] = 0;
	if (fd == DW_AT_FDCWD) {
		r->mount = dw_real_mount((void *)dw_address(task->fs->pwd.mnt));
		r->dentry = (void *)dw_address(task->fs->pwd.dentry);
	} else {
		struct file *file = dw_file_of((void *)dw_address(task), fd);

		r->mount = dw_real_mount(BPF_CORE_READ(file, f_path.mnt));
		r->dentry = BPF_CORE_READ(file, f_path.dentry);
	}
}

/* Readies the resolver for the path that `s` holds. */
DW_INLINE void resolver_take_text(struct dw_str *s)
{
	struct resolver *r = resolver_of(s);

	s->b[dw_at_most(dw_trim(s, dw_strlen(s), 1), DW_STR_MAX - 1)] = '\0';
	bpf_probe_read_kernel_str(s->b + DW_STR_MAX, DW_STR_MAX, s->b);
	r->at = DW_STR_MAX;
	r->has_arrived = r->has_given_up = r->may_be_covered = 0;
}

/* `s` holds the path, and its resolver says where to start and what the root is. */
DW_ROUTINE long resolve(struct dw_str *s)
{
	if (!s)
		return 0;

	struct resolver *r = resolver_of(s);
	struct dw_str *where = s;

	if (s->b[0] == '/') {
		r->mount = r->root_mount;
		r->dentry = r->root;
	}
	resolver_take_text(s);
	bpf_loop(MAX_STEPS, resolve_step, &where, 0);
	return 0;
}

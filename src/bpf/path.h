/* path.h - names for files: paths across mounts, and what is behind a descriptor. */
#pragma once

#include "bpf/inet.h"
#include "bpf/party.h"
#include "bpf/string.h"

#include <bpf/bpf_endian.h>
#include <linux/magic.h>

#define DW_AT_FDCWD (-100)
#define DW_NAME_CHARS 255
#define DW_DELETED " (deleted)"

/* The path is built backwards in the upper half of the window, and ends at DW_WALK_END. */
#define DW_WALK_END (DW_STR_MAX + DW_STR_CHARS + 4)

/* What is left of the longest string beside the "..." that marks a cut. */
#define DW_CUT_CHARS (DW_STR_CHARS - 3)

/* Cuts the start of a path of `length` bytes so that `more` will fit. Returns the new length. */
DW_ROUTINE long dw_make_room(struct dw_str *path, __u64 length, __u64 more)
{
	if (!path || length + more <= DW_STR_CHARS)
		return (long)length;

	__u64 kept = dw_at_most(DW_CUT_CHARS - more, DW_CUT_CHARS);

	bpf_probe_read_kernel(path->b + 3, kept, (void *)(dw_address(path->b) + length - kept));
	__builtin_memcpy(path->b, "...", 3);
	return (long)kept + 3;
}

/* Like dw_append() for text of a known size, but a path that grows too long loses its start, since
 * its last name matters most. */
DW_INLINE long dw_add_to_path(struct dw_str *path, __u64 length, __u64 from, __u64 size)
{
	__u64 more = length + size <= DW_STR_CHARS ? size : dw_at_most(size, DW_CUT_CHARS);

	return dw_append(path, dw_make_room(path, length, more), from + size - more, 0);
}

/* Adds a slash and then `size` bytes of names to a directory's path. */
DW_INLINE long dw_add_names(struct dw_str *path, __u64 length, __u64 names, __u64 size)
{
	length = dw_add_to_path(path, length == 1 ? 0 : length, dw_address("/"), 1);
	return dw_add_to_path(path, length, names, size);
}

struct dw_walk {
	struct dentry *dentry, *root;
	struct mount *mount, *root_mount;
	__u64 length, levels, complete;
};

DW_INLINE struct mount *dw_real_mount(struct vfsmount *mnt)
{
	return (struct mount *)((__u64)mnt - bpf_core_field_offset(struct mount, mnt));
}

DW_CALLBACK long dw_walk_step(__u32 i, struct dw_str **where)
{
	struct dw_str *out = *where;
	struct dw_walk *w = (struct dw_walk *)out->work;
	struct dentry *dentry = w->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = w->mount;

	w->complete = 1;
	if (dentry == w->root && mount == w->root_mount)
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		w->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		w->mount = BPF_CORE_READ(mount, mnt_parent);
		return w->mount == mount;
	}
	w->complete = dentry == parent;

	__u64 size = (BPF_CORE_READ(dentry, d_name.hash_len) >> 32) & DW_NAME_CHARS;
	__u64 length = w->length + size + 1;

	if (w->complete || !parent || length > DW_STR_CHARS || !w->levels)
		return 1;

	char *to = out->b + DW_STR_MAX + dw_at_most(DW_WALK_END - DW_STR_MAX - length, DW_STR_MAX);

	to[0] = '/';
	bpf_probe_read_kernel(to + 1, size, BPF_CORE_READ(dentry, d_name.name));
	w->length = length;
	w->levels--;
	w->dentry = parent;
	return 0;
}

/* Adds what the walk has gathered at offset `at`. */
DW_INLINE long dw_add_walked(struct dw_str *out, __u64 at)
{
	__u64 size = ((struct dw_walk *)out->work)->length;

	return dw_add_to_path(out, at, dw_address(out->b) + DW_WALK_END - size, size);
}

/* The absolute path as `task` sees it, and its length. Directories beyond the last `levels`, or
 * beyond the longest string, become "...". */
DW_ROUTINE long dw_path(struct dw_str *out, __u64 mnt, __u64 dentry, __u64 task, __u64 levels)
{
	if (!out)
		return -1;

	struct fs_struct *fs = BPF_CORE_READ((struct task_struct *)task, fs);
	struct dw_walk *w = (struct dw_walk *)out->work;
	struct dw_str *where = out;

	w->dentry = (struct dentry *)dentry;
	w->mount = dw_real_mount((struct vfsmount *)mnt);
	w->root = BPF_CORE_READ(fs, root.dentry);
	w->root_mount = dw_real_mount(BPF_CORE_READ(fs, root.mnt));
	w->length = 0;
	w->levels = levels;
	out->b[DW_WALK_END] = '\0';
	bpf_loop(DW_STR_MAX, dw_walk_step, &where, 0);

	return dw_add_walked(out, dw_add(out, 0, !w->complete ? "..." : w->length ? "" : "/"));
}

DW_INLINE struct file *dw_file_of(struct task_struct *task, int fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);

	if (fd < 0 || (unsigned int)fd >= BPF_CORE_READ(table, max_fds))
		return NULL;
	return (struct file *)dw_read64((__u64)BPF_CORE_READ(table, fd) + fd * sizeof(void *));
}

/* The same for the running task, which can be read directly. */
DW_INLINE struct file *dw_own_file(int fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;

	if ((unsigned int)fd >= table->max_fds)
		return NULL;
	return (struct file *)dw_read64(dw_address(table->fd) + fd * sizeof(void *));
}

/* Adds "ADDRESS:PORT" at offset `at`. `address` is where its 4 or 16 bytes are. */
DW_INLINE long dw_add_endpoint(struct dw_str *out, __u64 at, __u64 address, __u64 port, __u64 six)
{
	at = dw_add_inet(out, dw_add(out, at, six ? "[" : ""), address, six);
	return dw_add_number(out, dw_add(out, at, six ? "]:" : ":"), port, 10);
}

/* Adds the name of a Unix socket, with "@" before an abstract one. */
DW_INLINE long dw_add_unix_name(struct dw_str *out, long at, struct unix_sock *sock)
{
	struct unix_address *address = BPF_CORE_READ(sock, addr);
	struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(sock, peer);
	char *name = out->b + DW_STR_MAX;

	if (!address)
		address = BPF_CORE_READ(peer, addr);
	if (!address)
		return at;

	__u64 size = dw_at_most(BPF_CORE_READ(address, len) - 2, 108);

	bpf_probe_read_kernel(
		name, size, (char *)address + bpf_core_field_offset(struct unix_address, name) + 2);
	name[size] = '\0';
	if (!name[0])
		name[0] = '@';
	return dw_add(out, dw_add(out, at, " "), name);
}

/* Adds what a struct sock is connected to: " tcp 127.0.0.1:5000 -> 127.0.0.1:80". */
DW_INLINE long dw_add_socket(struct dw_str *out, __u64 at, __u64 address)
{
	struct sock *sk = (struct sock *)address;
	struct sock_common *c = (struct sock_common *)address;
	int family = BPF_CORE_READ(c, skc_family), protocol = BPF_CORE_READ(sk, sk_protocol);
	__u64 local = (__u64)&c->skc_rcv_saddr, remote = (__u64)&c->skc_daddr;

	if (!out)
		return -1;
	if (family == DW_AF_UNIX && bpf_core_type_exists(struct unix_sock))
		return dw_add_unix_name(out, dw_add(out, at, " unix"), (struct unix_sock *)sk);
	if (family == DW_AF_INET6 && bpf_core_field_exists(c->skc_v6_daddr)) {
		local = (__u64)&c->skc_v6_rcv_saddr;
		remote = (__u64)&c->skc_v6_daddr;
	} else if (family != DW_AF_INET) {
		return (long)at;
	}
	at = dw_add(out, at, protocol == 6 ? " tcp " : protocol == 17 ? " udp " : " ip ");
	at = dw_add_endpoint(out, at, local, BPF_CORE_READ(c, skc_num), family == DW_AF_INET6);

	__u16 port = bpf_ntohs(BPF_CORE_READ(c, skc_dport));

	if (!port)
		return (long)at;
	return dw_add_endpoint(out, dw_add(out, at, " -> "), remote, port, family == DW_AF_INET6);
}

/* "pipe:[N]" and "socket:[N]", as /proc and lsof write them. */
DW_INLINE long dw_inode_name(struct dw_str *out, const char *kind, __u64 inode)
{
	return dw_add(out, dw_add_number(out, dw_add(out, 0, kind), inode, 10), "]");
}

/* What a dentry on a mount is called: its path, or what stands for one. Returns the length. */
DW_ROUTINE long dw_dentry_name(struct dw_str *out, __u64 mnt, __u64 address, __u64 task)
{
	struct dentry *dentry = (struct dentry *)address;
	unsigned long magic = BPF_CORE_READ(dentry, d_sb, s_magic);
	bool alone = BPF_CORE_READ(dentry, d_parent) == dentry &&
		     dentry != BPF_CORE_READ((struct vfsmount *)mnt, mnt_root);

	if (alone) {
		long at = dw_add(out, 0, magic == ANON_INODE_FS_MAGIC ? "anon_inode:" : "");

		return dw_add(out, at, BPF_CORE_READ(dentry, d_name.name));
	}

	long length = dw_path(out, mnt, address, task, DW_STR_MAX);

	if (!BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry)
		return dw_add_to_path(out, length, dw_address(DW_DELETED), sizeof(DW_DELETED) - 1);
	return length;
}

/* What an open struct file is, as `task` sees it. Returns the length. */
DW_ROUTINE long dw_file_name(struct dw_str *out, __u64 address, __u64 task)
{
	struct file *file = (struct file *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);

	if (!file)
		return dw_add(out, 0, "");
	if (magic == PIPEFS_MAGIC)
		return dw_inode_name(out, "pipe:[", BPF_CORE_READ(inode, i_ino));
	if (magic == SOCKFS_MAGIC) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		return dw_add_socket(out,
				     dw_inode_name(out, "socket:[", BPF_CORE_READ(inode, i_ino)),
				     (__u64)BPF_CORE_READ(socket, sk));
	}
	return dw_dentry_name(out, (__u64)BPF_CORE_READ(file, f_path.mnt),
			      (__u64)BPF_CORE_READ(file, f_path.dentry), task);
}

/* The directory that a relative path starts from, given a descriptor or AT_FDCWD. */
DW_ROUTINE long dw_directory_name(struct dw_str *out, __u64 address, long fd)
{
	struct task_struct *task = (struct task_struct *)address;

	if ((int)fd != DW_AT_FDCWD)
		return dw_file_name(out, (__u64)dw_file_of(task, (int)fd), address);
	return dw_dentry_name(out, (__u64)BPF_CORE_READ(task, fs, pwd.mnt),
			      (__u64)BPF_CORE_READ(task, fs, pwd.dentry), address);
}

/* D's fdname(): what the party's descriptor is, or the empty string. */
DW_ROUTINE long dw_fdname(struct dw_str *out, __u64 party, long fd)
{
	struct task_struct *task = dw_task_of(party);

	return dw_file_name(out, (__u64)dw_file_of(task, (int)fd), (__u64)task);
}

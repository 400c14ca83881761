/* fs.h - files, file systems and file locks. */
#pragma once

#include "kernel/types/lock.h"

/* In an inode's i_mode: the kernel's S_IFMT, S_IFIFO, S_IFREG, S_IFLNK and S_IFSOCK. */
#define TYPE_MASK 0170000
#define TYPE_FIFO 0010000
#define TYPE_REGULAR 0100000
#define TYPE_LINK 0120000
#define TYPE_SOCKET 0140000

enum dentry_flags {
	DCACHE_MOUNTED
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
} CORE;

struct file_system_type {
	const char *name;
} CORE;

struct sb_writers {
	struct percpu_rw_semaphore rw_sem[3];
} CORE;

struct super_block {
	__u32 s_dev;
	unsigned long s_flags, s_magic;
	struct file_system_type *s_type;
	struct dentry *s_root;
	struct rw_semaphore s_umount;
	struct sb_writers s_writers;
	struct mutex s_vfs_rename_mutex;
	void *s_fs_info;
	long long s_maxbytes;
} CORE;

struct address_space {
	struct inode *host;
	struct rw_semaphore invalidate_lock, i_mmap_rwsem;
} CORE;

/* A kernel has one of the three forms of each time. */
struct inode {
	unsigned short i_mode;
	unsigned int i_flags;
	kuid_t i_uid;
	kgid_t i_gid;
	unsigned long i_ino;
	struct file_lock_context *i_flctx;
	long long i_size, i_mtime_sec, i_ctime_sec;
	__u32 i_mtime_nsec, i_ctime_nsec;
	struct timespec64 i_mtime, __i_mtime, i_ctime, __i_ctime;
	struct super_block *i_sb;
	struct address_space *i_mapping, i_data;
	struct spinlock i_lock;
	struct rw_semaphore i_rwsem;
	struct hlist_head i_dentry;
	char *i_link;
	void *i_private;
	__u32 i_rdev;
	unsigned int i_nlink;
	struct posix_acl *i_acl;
	struct pipe_inode_info *i_pipe;
} CORE;

/* Newer kernels have d_sib, d_children and d_alias in place of d_child, d_subdirs and d_u. */
struct dentry {
	unsigned int d_flags;
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
	struct hlist_node d_sib, d_alias;
	struct hlist_head d_children;
	struct list_head d_child, d_subdirs;
	union {
		struct hlist_node d_alias;
	} d_u;
} CORE;

struct vfsmount {
	struct dentry *mnt_root;
	int mnt_flags;
	void *mnt_userns, *mnt_idmap; /* the second has replaced the first */
} CORE;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct list_head mnt_mounts, mnt_child;
	int mnt_id;
} CORE;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} CORE;

struct file {
	struct opaque f_count, f_ref; /* the second has replaced the first */
	unsigned int f_mode;
	long long f_pos;
	struct path f_path;
	struct inode *f_inode;
	struct mutex f_pos_lock;
	void *private_data;
	struct callback_head f_task_work, f_rcuhead; /* the second was its name before Linux 6.8 */
} CORE;

struct fdtable {
	unsigned int max_fds;
	unsigned long *open_fds;
	struct file **fd;
} CORE;

struct files_struct {
	atomic_t count;
	struct fdtable *fdt;
	struct spinlock file_lock;
} CORE;

struct fs_struct {
	struct path root, pwd;
} CORE;

/* The name is a struct filename, which starts with the address of its text. */
struct nameidata {
	struct path path;
	void *name;
} CORE;

struct proc_inode {
	struct pid *pid;
	struct inode vfs_inode;
} CORE;

/* Newer kernels have moved these members from struct file_lock to its start. */
struct file_lock_core {
	void *flc_blocker, *flc_owner, *flc_file;
	int flc_pid;
	unsigned int flc_flags;
	unsigned char flc_type;
	struct list_head flc_list;
	struct wait_queue_head flc_wait;
} CORE;

struct file_lock {
	void *fl_blocker, *fl_owner, *fl_file;
	int fl_pid;
	unsigned int fl_flags;
	unsigned char fl_type;
	long long fl_start, fl_end;
	struct list_head fl_list;
	struct wait_queue_head fl_wait;
} CORE;

struct file_lock_context {
	struct list_head flc_flock, flc_posix;
} CORE;

struct poll_table_entry {
	struct file *filp;
	struct wait_queue_entry wait;
	unsigned int key;
} CORE;

struct poll_wqueues {
	struct task_struct *polling_task;
	int inline_index;
	struct poll_table_entry inline_entries[1];
	void *table;
} CORE;

struct posix_acl {
	unsigned int a_count;
	struct opaque a_entries[1];
} CORE;

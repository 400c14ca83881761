/* lockstat_name.bpf.h - what a lock is called, told from its address alone.
 *
 * To see whether a lock is, say, an inode's i_rwsem, we take it for one, as container_of() does,
 * and check a pointer that leads from every true inode back to itself. A lock that is in no known
 * structure is named after its static variable, or after its slab cache. */
#pragma once

#include "bpf/inode.h"
#include "provider/lockstat/lockstat.h"
#include "hook/slab.bpf.h"

#define SYMBOL_SEARCH_STEPS 24

DW_SETTINGS(struct lock_settings, lock_settings);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct lock_symbol));
} variables SEC(".maps");

/* The structure that would have this member at `address`. */
#define AROUND(address, type, member) ((address)-bpf_core_field_offset(struct type, member))

DW_ROUTINE long is_inode(__u64 address)
{
	return address && (__u64)BPF_CORE_READ((struct inode *)address, i_data.host) == address;
}

DW_ROUTINE long is_file(__u64 address)
{
	struct inode *inode = BPF_CORE_READ((struct file *)address, f_inode);

	return BPF_CORE_READ((struct file *)address, f_path.dentry, d_inode) == inode &&
	       is_inode((__u64)inode);
}

DW_ROUTINE long is_super_block(__u64 address)
{
	return (__u64)BPF_CORE_READ((struct super_block *)address, s_root, d_sb) == address;
}

DW_ROUTINE long is_mm(__u64 address)
{
	struct mm_struct *mm = (void *)address;

	return dw_address(bpf_get_current_task_btf()->mm) == address ||
	       (bpf_core_field_exists(mm->owner) && (__u64)BPF_CORE_READ(mm, owner, mm) == address);
}

DW_ROUTINE long is_task(__u64 address)
{
	struct task_struct *leader = BPF_CORE_READ((struct task_struct *)address, group_leader);

	if (!leader || BPF_CORE_READ(leader, group_leader) != leader)
		return 0;

	void *signal = BPF_CORE_READ((struct task_struct *)address, signal);

	return signal && BPF_CORE_READ(leader, signal) == signal;
}

DW_ROUTINE long is_run_queue(__u64 address)
{
	return (__u64)BPF_CORE_READ((struct rq *)address, cfs.rq) == address;
}

DW_ROUTINE long is_own_sighand(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return dw_address(task->sighand) == address;
}

DW_ROUTINE long is_own_files(__u64 address)
{
	return dw_address(bpf_get_current_task_btf()->files) == address;
}

/* clang-format off */
#define INODE_LOCKS(each) \
	each("i_rwsem", is_inode, inode, i_rwsem) \
	each("i_lock", is_inode, inode, i_lock) \
	each("invalidate_lock", is_inode, inode, i_data.invalidate_lock) \
	each("i_mmap_rwsem", is_inode, inode, i_data.i_mmap_rwsem)

#define OTHER_LOCKS(each) \
	each("mmap_lock", is_mm, mm_struct, mmap_lock) \
	each("page_table_lock", is_mm, mm_struct, page_table_lock) \
	each("siglock", is_own_sighand, sighand_struct, siglock) \
	each("file_lock", is_own_files, files_struct, file_lock) \
	each("rq_lock", is_run_queue, rq, __lock) \
	each("pi_lock", is_task, task_struct, pi_lock) \
	each("f_pos_lock", is_file, file, f_pos_lock) \
	each("s_umount", is_super_block, super_block, s_umount) \
	each("s_vfs_rename_mutex", is_super_block, super_block, s_vfs_rename_mutex) \
	each("sb_writers", is_super_block, super_block, s_writers.rw_sem[0]) \
	each("sb_pagefaults", is_super_block, super_block, s_writers.rw_sem[1]) \
	each("sb_internal", is_super_block, super_block, s_writers.rw_sem[2])
/* clang-format on */

#define RETURN_NAME(name, is_there, type, member)                                                  \
	if (is_there(AROUND(lock, type, member)))                                                  \
		return (long)dw_address(name);

#define RETURN_INODE(name, is_there, type, member)                                                 \
	if (is_there(AROUND(lock, type, member)))                                                  \
		return (long)AROUND(lock, type, member);

/* This and variable_name() return the address of a name, or 0. */
DW_ROUTINE long member_name(__u64 lock)
{
	INODE_LOCKS(RETURN_NAME)
	OTHER_LOCKS(RETURN_NAME)
	return 0;
}

DW_ROUTINE long starts_by(__u64 index, __u64 address)
{
	__u32 key = index;
	struct lock_symbol *s = bpf_map_lookup_elem(&variables, &key);

	return s && s->start <= address;
}

DW_ROUTINE long variable_name(__u64 lock)
{
	__u32 index = 0;

	/* Without a branch, so that the verifier has one path to follow. */
	for (int bit = SYMBOL_SEARCH_STEPS - 1; bit >= 0; bit--)
		index |= starts_by(index | 1U << bit, lock) << bit;

	struct lock_symbol *s = bpf_map_lookup_elem(&variables, &index);

	return s && lock - s->start < s->size ? (long)dw_address(s->name) : 0;
}

/* An address outside the kernel's direct map leads to no true page. A true cache is itself in a
 * slab, which tells the two apart.
 *
 * A merged cache has the name of whichever user came first, so only its size is told. */
DW_ROUTINE long name_after_cache(struct dw_str *out, __u64 lock)
{
	struct kmem_cache *cache = (struct kmem_cache *)cache_of(lock);
	char start[sizeof("kmalloc-")] = "";

	if (!cache || !cache_of((__u64)cache))
		return dw_add(out, 0, "unknown");

	const char *name = BPF_CORE_READ(cache, name);

	bpf_probe_read_kernel_str(start, sizeof(start), name);
	if (is_merged(cache) && bpf_strncmp(start, sizeof(start), "kmalloc-"))
		return dw_add_number(out, dw_add(out, 0, "slab-"), BPF_CORE_READ(cache, size), 10);
	return dw_append(out, 0, (__u64)name, 0);
}

DW_ROUTINE long lock_name(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;

	__u64 lock = lock_payload(fire)->address, name = member_name(lock);

	if (!name)
		name = variable_name(lock);
	return name ? dw_append(out, 0, name, 0) : name_after_cache(out, lock);
}

DW_ROUTINE long inode_of_lock(__u64 lock)
{
	__u64 file = AROUND(lock, file, f_pos_lock);

	INODE_LOCKS(RETURN_INODE)
	return is_file(file) ? (long)BPF_CORE_READ((struct file *)file, f_inode) : 0;
}

DW_ROUTINE long lock_file(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? dw_inode_basename(out, inode_of_lock(lock_payload(fire)->address)) : -1;
}

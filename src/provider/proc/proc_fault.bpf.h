/* proc_fault.bpf.h - what the address of a fault was. The running task is the one that faulted. */
#pragma once

#include "bpf/mapping.h"
#include "provider/proc/proc_kernel.bpf.h"

#define NULL_REACH (64 << 10)	 /* of a member behind a null pointer */
#define STACK_PROBE (64 << 10)	 /* how far below its pointer code touches the stack */
#define LARGEST_FRAME (64 << 20) /* in which an access may lie, above the pointer */
#define TREE_DEPTH 12
#define SHARED_AND_WRITABLE 0xa /* VM_SHARED and VM_WRITE */

DW_TASK_STORAGE(faults, struct proc_fault);

DW_INLINE struct proc_fault *own_fault(bool create)
{
	return dw_task_storage(&faults, bpf_get_current_task_btf()->group_leader, create);
}

/* The slot of a maple tree's node whose range holds the address. */
DW_ROUTINE long slot_for(__u64 node, __u64 address)
{
	__u64 slots = (node >> 3 & 15) == DW_MAPLE_WITH_GAPS ? DW_MAPLE_GAP_SLOTS : DW_MAPLE_SLOTS;
	__u64 index = 0;

	for (; index < slots - 1; index++) {
		__u64 last = dw_maple_slot(node, 1, index);

		if (last >= address || !last)
			break;
	}
	return (long)dw_maple_slot(node, slots, index);
}

/* The running task's mapping at this address, or 0. A signal is sent with interrupts off, where
 * bpf_find_vma() may refuse to take its lock. */
DW_ROUTINE long area_at(__u64 address)
{
	__u64 node = (__u64)BPF_CORE_READ(task_at(dw_current()), mm, mm_mt.ma_root);

	for (int depth = 0; depth < TREE_DEPTH && (node >> 3 & 15) > DW_MAPLE_LEAF; depth++)
		node = slot_for(node, address);

	struct vm_area_struct *area = (void *)slot_for(node, address);

	if (address < BPF_CORE_READ(area, vm_start) || address >= BPF_CORE_READ(area, vm_end))
		return 0;
	return (long)area;
}

/* Either the access is just below the stack pointer, or the pointer has itself left the stack. */
DW_INLINE bool is_stack_end(__u64 address)
{
	__u64 pointer = dw_user_sp(current_regs());
	char byte;

	if (address <= pointer)
		return pointer - address < STACK_PROBE;
	return address - pointer < LARGEST_FRAME && bpf_probe_read_user(&byte, 1, (void *)pointer);
}

DW_ROUTINE long name_fault_file(struct proc_fault *f, __u64 file)
{
	struct dw_str *name = dw_scratch();

	if (!name)
		return 0;
	dw_dentry_name(name, (__u64)BPF_CORE_READ((struct file *)file, f_path.mnt),
		       (__u64)BPF_CORE_READ((struct file *)file, f_path.dentry), dw_current());
	dw_strfit(name, name, sizeof(f->file));
	if (f)
		bpf_probe_read_kernel_str(f->file, sizeof(f->file), name->b);
	dw_release(name);
	return 0;
}

/* Why a page within the file may be missing. On a disk, only a write can lack space. */
DW_INLINE void find_lack(struct proc_fault *f, struct file *file, __u64 flags)
{
	struct super_block *sb = BPF_CORE_READ(file, f_inode, i_sb);
	struct shmem_sb_info *tmpfs = BPF_CORE_READ(sb, s_fs_info);
	unsigned long magic = BPF_CORE_READ(sb, s_magic);

	if (magic == HUGETLBFS_MAGIC)
		SET_WORD(f->lack, "huge-page");
	else if (magic == TMPFS_MAGIC && BPF_CORE_READ(tmpfs, max_blocks))
		SET_WORD(f->lack, "tmpfs");
	else if ((flags & SHARED_AND_WRITABLE) != SHARED_AND_WRITABLE)
		SET_WORD(f->lack, "read");
	else
		SET_WORD(f->lack, "space-or-read");
}

/* `address` is not one of data unless `is_access`. */
DW_ROUTINE long find_fault_place(__u64 address, __u64 is_access)
{
	struct proc_fault *f = own_fault(is_access);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!f)
		return 0;
	f->place[0] = '\0';
	if (!is_access)
		return 0;

	struct vm_area_struct *area = (void *)area_at(address);
	struct file *file = BPF_CORE_READ(area, vm_file);

	if (file) {
		SET_WORD(f->place, "file");
		f->file_offset = BPF_CORE_READ(area, vm_pgoff) * PAGE_BYTES + address -
				 BPF_CORE_READ(area, vm_start);
		f->size = BPF_CORE_READ(file, f_inode, i_size);
		find_lack(f, file, BPF_CORE_READ(area, vm_flags));
		name_fault_file(f, (__u64)file);
	} else if (address < NULL_REACH) {
		SET_WORD(f->place, "null");
	} else if (is_stack_end(address) && task->pid != task->tgid) {
		SET_WORD(f->place, "thread-stack");
	} else if (is_stack_end(address)) {
		SET_WORD(f->place, "stack");
		f->size = task->signal->rlim[RLIMIT_STACK].rlim_cur;
	}
	return 0;
}

/* The members of that, for D. They are those of the subject only if the signal is its fault. */
DW_ROUTINE long fault_number(struct dw_fire *fire, __u64 offset)
{
	return (long)dw_read64(dw_address(own_fault(false)) + offset);
}

DW_ROUTINE long fault_text(struct dw_fire *fire, struct dw_str *out, __u64 offset)
{
	const struct proc_fault *f = own_fault(false);

	return f ? dw_append(out, 0, dw_address(f) + offset, 0) : dw_add(out, 0, "");
}

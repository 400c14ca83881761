/* proc_fault.bpf.h - what the address of a fault was. The running task is the one that faulted. */
#pragma once

#include "provider/proc/proc_kernel.bpf.h"

#define NULL_REACH (64 << 10)	 /* of a member behind a null pointer */
#define STACK_PROBE (64 << 10)	 /* how far below its pointer code touches the stack */
#define LARGEST_FRAME (64 << 20) /* in which an access may lie, above the pointer */

DW_TASK_STORAGE(faults, struct proc_fault);

DW_INLINE struct proc_fault *own_fault(bool create)
{
	return dw_task_storage(&faults, bpf_get_current_task_btf()->group_leader, create);
}

struct fault_area {
	__u64 file, size, start, first_page;
};

DW_CALLBACK long note_area(struct task_struct *task, struct vm_area_struct *area,
			   struct fault_area *a)
{
	a->file = dw_address(area->vm_file);
	a->size = area->vm_file->f_inode->i_size;
	a->start = area->vm_start;
	a->first_page = area->vm_pgoff;
	return 0;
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

/* `address` is not one of data unless `is_access`. */
DW_ROUTINE long find_fault_place(__u64 address, __u64 is_access)
{
	struct proc_fault *f = own_fault(is_access);
	struct task_struct *task = bpf_get_current_task_btf();
	struct fault_area area = {};

	if (!f)
		return 0;
	f->place[0] = '\0';
	if (!is_access)
		return 0;
	bpf_find_vma(task, address, note_area, &area, 0);
	if (area.file) {
		SET_WORD(f->place, "file");
		f->file_offset = area.first_page * PAGE_BYTES + address - area.start;
		f->size = area.size;
		name_fault_file(f, area.file);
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

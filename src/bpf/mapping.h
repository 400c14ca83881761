/* mapping.h - which files the running process has mapped as code.
 *
 * /proc/PID/maps can block, and is gone when the process is. So the hook walks the kernel's tree of
 * mappings itself, without a lock, and sends the list ahead of the first stack that needs it. */
#pragma once

#include "bpf/inode.h"
#include "bpf/path.h"
#include "bpf/record.h"
#include "bpf/stack_abi.h"

#define DW_SENT_SLOTS 4096
#define DW_MAX_CODE_AREAS 480
#define DW_MAX_TREE_STEPS 32768
#define DW_FEW_AREAS 256
#define DW_AHEAD_NS 1000000 /* a message is dated back, to be read before the event is */

#define DW_VM_EXEC 4
#define DW_MAPLE_TAG 255ULL
#define DW_MAPLE_SLOTS 16
#define DW_MAPLE_GAP_SLOTS 10
#define DW_MAPLE_LEAF 1
#define DW_MAPLE_WITH_GAPS 3

/* What user space has been sent. One that is pushed out is only sent again. */
struct dw_sent {
	__u64 id;
	__u64 low, high; /* of a layout: the bounds of its libraries' code */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, DW_SENT_SLOTS);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct dw_sent));
} dw_sent_ids SEC(".maps");

struct dw_code_walk {
	struct dw_str text;
	struct dw_mapping message;
	__u64 root, node, slot;
	__u64 from, last; /* what is left of the node's range */
	__u64 digest, count;
	__u64 program, low, high;
	__u64 areas[DW_MAX_CODE_AREAS];
};

DW_INLINE __u64 dw_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

DW_INLINE struct dw_sent *dw_sent_slot(__u64 id)
{
	__u32 index = id % DW_SENT_SLOTS;

	return bpf_map_lookup_elem(&dw_sent_ids, &index);
}

DW_INLINE struct dw_header dw_ahead_of(struct dw_fire *fire, __u32 size, __u16 what)
{
	if (!fire->time)
		fire->time = bpf_ktime_get_ns();
	return (struct dw_header){ fire->time - DW_AHEAD_NS, size, DW_MESSAGE, what };
}

/* A node is its parent, the last address of each slot but one, and then the slots. */
DW_INLINE __u64 dw_maple_slot(__u64 node, __u64 slots, __u64 index)
{
	return dw_read64((node & ~DW_MAPLE_TAG) + (slots + index) * sizeof(__u64));
}

DW_ROUTINE long dw_descend(struct dw_code_walk *w, __u64 slots)
{
	__u64 index = 0;

	if (!w)
		return 0;
	for (; index < DW_MAPLE_SLOTS - 1 && index < slots - 1; index++) {
		__u64 last = dw_maple_slot(w->node, 1, index);

		if (last >= w->from)
			w->last = last;
		if (last >= w->from || !last)
			break;
	}
	w->node = dw_maple_slot(w->node, slots, index);
	return 0;
}

DW_INLINE void dw_visit_area(struct dw_code_walk *w, struct vm_area_struct *area)
{
	if (!area || !(BPF_CORE_READ(area, vm_flags) & DW_VM_EXEC))
		return;

	__u64 start = BPF_CORE_READ(area, vm_start), count = w->count;
	__u64 inode = BPF_CORE_READ(area, vm_file, f_inode, i_ino);

	if (!inode || start < w->from || start > w->last || count >= DW_MAX_CODE_AREAS)
		return;
	w->areas[dw_at_most(count, DW_MAX_CODE_AREAS - 1)] = (__u64)area;

	__u64 end = BPF_CORE_READ(area, vm_end);

	if (w->program < start || w->program >= end) {
		w->low = w->low ? w->low : start;
		w->high = end;
	}
	w->count++;
	w->digest = dw_mix(dw_mix(w->digest, start), inode);
}

/* One level down, one slot of a leaf, or back to the root for the next leaf. */
DW_CALLBACK long dw_tree_step(__u32 i, struct dw_code_walk **where)
{
	struct dw_code_walk *w = *where;
	__u64 type = w->node >> 3 & 15;

	if (!type || type > DW_MAPLE_WITH_GAPS)
		return 1;
	if (type != DW_MAPLE_LEAF) {
		dw_descend(w, type == DW_MAPLE_WITH_GAPS ? DW_MAPLE_GAP_SLOTS : DW_MAPLE_SLOTS);
		return 0;
	}
	if (w->slot < DW_MAPLE_SLOTS) {
		dw_visit_area(w, (void *)dw_maple_slot(w->node, DW_MAPLE_SLOTS, w->slot++));
		return 0;
	}
	w->from = w->last + 1;
	w->last = ~0ULL;
	w->node = w->root;
	w->slot = 0;
	return !w->from;
}

DW_INLINE __u64 dw_modified(struct inode *inode)
{
	const __u64 second = 1000000000;

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * second +
		       BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(inode->__i_mtime))
		return BPF_CORE_READ(inode, __i_mtime.tv_sec) * second +
		       BPF_CORE_READ(inode, __i_mtime.tv_nsec);
	return BPF_CORE_READ(inode, i_mtime.tv_sec) * second +
	       BPF_CORE_READ(inode, i_mtime.tv_nsec);
}

/* Older kernels give a mapping on overlayfs the overlay's path but the lower file's inode. */
DW_INLINE __u64 dw_real_dentry(struct file *file, struct inode *inode)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	if ((__u64)BPF_CORE_READ(dentry, d_inode) != (__u64)inode)
		dentry = dw_dentry_of((__u64)inode);
	return (__u64)dentry;
}

/* Returns 0 if it was sent. */
DW_ROUTINE long dw_send_mapping(struct dw_code_walk *w, __u64 index)
{
	if (!w)
		return -1;

	struct vm_area_struct *area = (void *)w->areas[dw_at_most(index, DW_MAX_CODE_AREAS - 1)];
	struct file *file = BPF_CORE_READ(area, vm_file);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	struct dw_mapping *m = &w->message;

	m->start = BPF_CORE_READ(area, vm_start);
	m->end = BPF_CORE_READ(area, vm_end);
	m->offset = BPF_CORE_READ(area, vm_pgoff) * PAGE_BYTES;
	m->file.inode = BPF_CORE_READ(inode, i_ino);
	m->file.size = BPF_CORE_READ(inode, i_size);
	m->file.modified = dw_modified(inode);
	m->file.device = BPF_CORE_READ(inode, i_sb, s_dev);
	dw_dentry_name(&w->text, (__u64)BPF_CORE_READ(file, f_path.mnt),
		       (__u64)BPF_CORE_READ(file, f_path.dentry), dw_current());
	bpf_probe_read_kernel_str(m->path, sizeof(m->path), w->text.b);
	dw_path(&w->text, 0, dw_real_dentry(file, inode), 0, DW_STR_MAX);
	bpf_probe_read_kernel_str(m->inside, sizeof(m->inside), w->text.b);
	return dw_output(&dw_ring, m, sizeof(*m));
}

DW_INLINE bool dw_was_sent(__u64 id)
{
	const struct dw_sent *sent = dw_sent_slot(id);

	return sent && sent->id == id;
}

/* Names the layout in the message, and returns whether its areas have to be sent.
 *
 * The id changes with the amount of code that is mapped. One library can take the place of another
 * of its size, so with `careful` a small tree is walked each time, and the id is of what is found.
 */
DW_ROUTINE long dw_find_code(struct dw_code_walk *w, __u64 careful)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;
	struct dw_code_walk *where = w;

	if (!w)
		return 0;
	w->digest = dw_mix(
		dw_mix(dw_mix(task->group_leader->start_boottime, task->tgid), task->self_exec_id),
		mm->exec_vm ^ dw_address(mm) << 16);
	w->message.layout = w->digest;
	careful = careful && mm->map_count <= DW_FEW_AREAS;
	if (!careful && dw_was_sent(w->digest))
		return 0;
	w->node = w->root =
		dw_read64(dw_address(mm) + bpf_core_field_offset(struct mm_struct, mm_mt.ma_root));
	w->program = mm->start_code;
	w->from = w->slot = w->count = w->low = w->high = 0;
	w->last = ~0ULL;
	bpf_loop(DW_MAX_TREE_STEPS, dw_tree_step, &where, 0);
	if (careful)
		w->message.layout = w->digest;
	if (dw_was_sent(w->message.layout))
		return 0;
	w->message.pid = (__s32)dw_pid_number(dw_address(task->group_leader->thread_pid));
	w->message.parent = (__s32)dw_pid_number(dw_address(task->real_parent->thread_pid));
	return 1;
}

/* The id of the running process's layout. This is inline since calls nest only 8 deep. */
DW_INLINE __u64 dw_code_layout(struct dw_code_walk *w, struct dw_fire *fire, bool careful)
{
	if (!dw_find_code(w, careful))
		return w->message.layout;
	w->message.header = dw_ahead_of(fire, sizeof(w->message), DW_MAPPING_MESSAGE);
	for (__u32 i = 0; i < DW_MAX_CODE_AREAS && i < w->count; i++)
		if (dw_send_mapping(w, i))
			return w->message.layout;

	struct dw_sent *sent = dw_sent_slot(w->message.layout);

	if (sent)
		*sent = (struct dw_sent){ w->message.layout, w->low, w->high };
	return w->message.layout;
}

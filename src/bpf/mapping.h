/* mapping.h - which files a process has mapped as code.
 *
 * /proc/PID/maps can block, and is gone when the process is. So the hook walks the kernel's tree of
 * mappings itself, without a lock, and sends the list ahead of the first stack that needs it. */
#pragma once

#include "bpf/inode.h"
#include "bpf/path.h"
#include "bpf/record.h"
#include "bpf/stack_abi.h"
#include "kernel/types/user_code.h"

#define DW_MAX_CODE_AREAS 480
#define DW_MAX_TREE_STEPS 32768
#define DW_FEW_AREAS 256
#define DW_BACKDATE_NS 1000000 /* a message is dated back, to be read before the event is */

#define DW_VM_EXEC 4
#define DW_I_CTIME_QUERIED (1U << 31) /* a flag among the nanoseconds, since Linux 6.13 */
#define DW_MAPLE_TAG 255ULL
#define DW_MAPLE_SLOTS 16
#define DW_MAPLE_GAP_SLOTS 10
#define DW_MAPLE_LEAF 1
#define DW_MAPLE_WITH_GAPS 3

/* A direct-mapped cache of the ids that user space has been sent; one that is evicted is simply
 * sent again. The same slots remember the layout that each process had at its last walk. */
struct dw_sent {
	__u64 id;
	__u64 low, high;    /* of a layout: the bounds of its libraries' code */
	__u64 has_python;   /* of a layout */
	__u64 walk, layout; /* see dw_find_code() */
	__u64 python_state; /* see dw_python_stack() */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* DW_SENT_SLOTS in a run that takes stacks */
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct dw_sent));
} dw_sent_ids SEC(".maps");

/* Where a large process had code at its last full walk. A 0 ends the list. */
struct dw_starts {
	__u64 process;
	__u64 at[DW_MAX_CODE_AREAS + 1];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* DW_LARGE_LAYOUTS in a run that names user code */
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct dw_starts));
} dw_code_starts SEC(".maps");

struct dw_code_walk {
	union {
		struct dw_starts starts; /* during the walk */
		struct dw_str text;	 /* afterwards */
	};
	struct dw_mapping message;
	__u64 root, node, slot;
	__u64 from, last; /* what is left of the node's range */
	__u64 digest, count;
	__u64 task;
	__u64 program, vdso, low, high;
	__u64 has_python;
	__u64 skips; /* the leaves before the next of `starts` */
	__u64 areas[DW_MAX_CODE_AREAS];
};

DW_INLINE struct dw_sent *dw_sent_slot(__u64 id)
{
	__u32 index = id % DW_SENT_SLOTS;

	return bpf_map_lookup_elem(&dw_sent_ids, &index);
}

DW_INLINE __u64 dw_message_time(struct dw_fire *fire)
{
	if (!fire->time)
		fire->time = bpf_ktime_get_ns();
	return fire->time - DW_BACKDATE_NS;
}

/* Takes a message whose time is filled in. Returns the id, which stands for it in variables and
 * keys. */
DW_INLINE long dw_send_once(struct dw_stack_head *head, __u64 most)
{
	__u64 size = dw_at_most(sizeof(*head) + head->size, most);
	struct dw_sent *sent = dw_sent_slot(head->id);

	if (sent && sent->id != head->id) {
		head->header =
			(struct dw_header){ head->header.time, size, DW_MESSAGE, DW_STACK_MESSAGE };
		if (!dw_output(&dw_ring, head, size))
			sent->id = head->id;
	}
	return (long)head->id;
}

/* A maple tree node holds its parent pointer, then its pivots, which are one fewer than its slots,
 * and then the slots. */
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

DW_INLINE __u64 dw_changed(struct inode *inode)
{
	const __u64 second = 1000000000;

	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec) * second +
		       (BPF_CORE_READ(inode, i_ctime_nsec) & ~DW_I_CTIME_QUERIED);
	if (bpf_core_field_exists(inode->__i_ctime))
		return BPF_CORE_READ(inode, __i_ctime.tv_sec) * second +
		       BPF_CORE_READ(inode, __i_ctime.tv_nsec);
	return BPF_CORE_READ(inode, i_ctime.tv_sec) * second +
	       BPF_CORE_READ(inode, i_ctime.tv_nsec);
}

DW_INLINE void dw_visit_area(struct dw_code_walk *w, struct vm_area_struct *area)
{
	if (!area || !(BPF_CORE_READ(area, vm_flags) & DW_VM_EXEC))
		return;

	__u64 start = BPF_CORE_READ(area, vm_start), count = w->count;
	struct inode *inode = BPF_CORE_READ(area, vm_file, f_inode);

	if ((!inode && start != w->vdso) || start < w->from || start > w->last ||
	    count >= DW_MAX_CODE_AREAS)
		return;
	w->areas[dw_at_most(count, DW_MAX_CODE_AREAS - 1)] = (__u64)area;
	w->starts.at[dw_at_most(count, DW_MAX_CODE_AREAS - 1)] = start;

	__u64 end = BPF_CORE_READ(area, vm_end);

	if (w->program < start || w->program >= end) {
		w->low = w->low ? w->low : start;
		w->high = end;
	}
	w->count++;
	w->digest = dw_mix(dw_mix(dw_mix(w->digest, start), BPF_CORE_READ(inode, i_ino)),
			   dw_changed(inode));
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
	if (!w->from || !w->skips)
		return !w->from;

	__u64 next = w->starts.at[dw_at_most(w->count, DW_MAX_CODE_AREAS)];

	if (next > w->from)
		w->from = next;
	return !next;
}

/* Older kernels give a mapping on overlayfs the overlay's path but the lower file's inode. */
DW_INLINE __u64 dw_real_dentry(struct file *file, struct inode *inode)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	if ((__u64)BPF_CORE_READ(dentry, d_inode) != (__u64)inode)
		dentry = dw_dentry_of((__u64)inode);
	return (__u64)dentry;
}

/* Whether the file's name begins with "python" or "libpython". */
DW_INLINE bool dw_is_python(struct file *file)
{
	const __u64 python = 0x6e6f68747970, lib = 0x62696c;
	__u64 start = dw_read64((__u64)BPF_CORE_READ(file, f_path.dentry, d_name.name));

	return start << 16 == python << 16 || start == (python << 24 | lib);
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

	w->has_python |= dw_is_python(file);
	m->start = BPF_CORE_READ(area, vm_start);
	m->end = BPF_CORE_READ(area, vm_end);
	m->offset = BPF_CORE_READ(area, vm_pgoff) * PAGE_BYTES;
	m->file.inode = BPF_CORE_READ(inode, i_ino);
	m->file.size = BPF_CORE_READ(inode, i_size);
	m->file.modified = dw_modified(inode);
	m->file.changed = dw_changed(inode);
	m->file.device = BPF_CORE_READ(inode, i_sb, s_dev);
	dw_dentry_name(&w->text, (__u64)BPF_CORE_READ(file, f_path.mnt),
		       (__u64)BPF_CORE_READ(file, f_path.dentry), w->task);
	bpf_probe_read_kernel_str(m->path, sizeof(m->path), w->text.b);
	dw_path(&w->text, 0, dw_real_dentry(file, inode), 0, DW_STR_MAX);
	bpf_probe_read_kernel_str(m->inside, sizeof(m->inside), w->text.b);
	if (!file) {
		__builtin_memcpy(m->path, DW_VDSO, sizeof(DW_VDSO));
		m->offset = 0;
	}
	return dw_output(&dw_ring, m, sizeof(*m));
}

DW_INLINE bool dw_was_sent(__u64 id)
{
	const struct dw_sent *sent = dw_sent_slot(id);

	return sent && sent->id == id;
}

/* A number that changes whenever code is unmapped. Before Linux 6.4 only x86 has one, its count of
 * TLB flushes. */
DW_INLINE __u64 dw_mappings_version(struct mm_struct *mm)
{
	struct mm_struct___counted *newer = (void *)mm;
	__u32 sequence = 0;

	if (bpf_core_field_exists(mm->mm_lock_seq))
		bpf_core_read(&sequence, sizeof(sequence), &mm->mm_lock_seq);
	else if (bpf_core_field_exists(newer->mm_lock_seq))
		bpf_core_read(&sequence, sizeof(sequence), &newer->mm_lock_seq);
	else if (bpf_core_field_exists(mm->context.tlb_gen))
		return BPF_CORE_READ(mm, context.tlb_gen.counter);
	else
		return bpf_ktime_get_ns();
	return sequence;
}

/* Only that of a 64-bit process is like ours. */
DW_INLINE __u64 dw_vdso_of(struct mm_struct *mm)
{
	__u64 address = (__u64)BPF_CORE_READ((struct mm_struct___vdso *)mm, context.vdso);

	return address >> 32 ? address : 0;
}

/* Leaves the id of the layout in `digest`, and returns whether user space knows that one. */
DW_INLINE bool dw_walk_code(struct dw_code_walk *w, struct mm_struct *mm, __u64 process, bool skips)
{
	struct dw_code_walk *where = w;

	w->node = w->root =
		dw_read64((__u64)mm + bpf_core_field_offset(struct mm_struct, mm_mt.ma_root));
	w->digest = process;
	w->skips = skips;
	w->program = BPF_CORE_READ(mm, start_code);
	w->vdso = dw_vdso_of(mm);
	w->from = w->slot = w->count = w->low = w->high = 0;
	w->last = ~0ULL;
	bpf_loop(DW_MAX_TREE_STEPS, dw_tree_step, &where, 0);
	return dw_was_sent(w->digest);
}

/* With as much code mapped as before, a change must have removed one of the known areas. So in a
 * large tree it is enough to visit the leaves that hold those. */
DW_INLINE bool dw_walk_changed_code(struct dw_code_walk *w, struct mm_struct *mm, __u64 process)
{
	__u32 index = process % DW_LARGE_LAYOUTS;
	struct dw_starts *known = BPF_CORE_READ(mm, map_count) > DW_FEW_AREAS
					  ? bpf_map_lookup_elem(&dw_code_starts, &index)
					  : NULL;

	if (known && known->process == process &&
	    !bpf_probe_read_kernel(&w->starts, sizeof(*known), known) &&
	    dw_walk_code(w, mm, process, true))
		return true;

	bool was_sent = dw_walk_code(w, mm, process, false);

	w->starts.process = process;
	w->starts.at[dw_at_most(w->count, DW_MAX_CODE_AREAS)] = 0;
	if (known)
		bpf_probe_read_kernel(known, sizeof(*known), &w->starts);
	return was_sent;
}

/* Names the layout in the message, and returns whether its areas have to be sent.
 *
 * One library can take the place of another of its size, so the id is of the areas themselves. The
 * tree is walked again only when the mappings have changed. The memo of the last walk has its
 * layout mixed into its key, so that one which two CPUs have written at once matches nothing. */
DW_ROUTINE long dw_find_code(struct dw_code_walk *w)
{
	if (!w)
		return 0;

	struct task_struct *task = (struct task_struct *)w->task;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 started = BPF_CORE_READ(leader, start_time);
	__u64 process =
		dw_mix(dw_mix(dw_mix(started, (__u64)leader), BPF_CORE_READ(task, self_exec_id)),
		       BPF_CORE_READ(mm, exec_vm) ^ (__u64)mm << 16);
	__u64 version = dw_mix(process, dw_mappings_version(mm));
	struct dw_sent *memo = dw_sent_slot(process);

	if (!memo)
		return 0;
	w->message.layout = *(volatile __u64 *)&memo->layout;
	if (memo->walk == dw_mix(version, w->message.layout) && dw_was_sent(w->message.layout))
		return 0;

	bool was_sent = dw_walk_changed_code(w, mm, process);

	memo->layout = w->message.layout = w->digest;
	memo->walk = dw_mix(version, w->digest);
	if (was_sent)
		return 0;

	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct upid *innermost = dw_upid(pid, BPF_CORE_READ(pid, level));

	w->message.pid = (__s32)dw_pid_number((__u64)pid);
	w->message.parent =
		(__s32)dw_pid_number((__u64)BPF_CORE_READ(task, real_parent, thread_pid));
	w->message.own_pid = BPF_CORE_READ(innermost, nr);
	w->message.uid = BPF_CORE_READ(task, cred, euid.val);
	w->message.started = started;
	w->has_python = false;
	return 1;
}

/* The id of the layout of this task's process. This is inline since calls nest only 8 deep. */
DW_INLINE __u64 dw_code_layout(struct dw_code_walk *w, struct dw_fire *fire, __u64 task)
{
	w->task = task;
	if (!dw_find_code(w))
		return w->message.layout;
	w->message.header = (struct dw_header){ dw_message_time(fire), sizeof(w->message),
						DW_MESSAGE, DW_MAPPING_MESSAGE };
	for (__u32 i = 0; i < DW_MAX_CODE_AREAS && i < w->count; i++)
		if (dw_send_mapping(w, i))
			return w->message.layout;

	struct dw_sent *sent = dw_sent_slot(w->message.layout);

	if (sent) {
		sent->id = w->message.layout;
		sent->low = w->low;
		sent->high = w->high;
		sent->has_python = w->has_python;
	}
	return w->message.layout;
}

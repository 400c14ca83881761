/* limits.bpf.h - what a failing process has used of the things that are limited. */
#pragma once

#include "hook/cgroup_path.bpf.h"
#include "hook/snapshot/parts.bpf.h"

#include <asm-generic/resource.h>

#define MOST_DESCRIPTORS 65536
#define MOST_CHILD_TASKS 65536
#define MOST_LEVELS 32 /* of cgroups */
#define MOST_USER_NAMESPACES 4
#define MOST_ARGUMENT_PIECES (1 << 20)
#define EXIT_ZOMBIE 0x20
#define PIDNS_ADDING (1U << 31)
#define SOCKET_STREAM 1

DW_INLINE enum dw_descriptor_kind socket_kind(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);
	__u32 family = BPF_CORE_READ(sk, __sk_common.skc_family);

	if (family == DW_AF_UNIX)
		return DW_FD_UNIX;
	if ((family != DW_AF_INET && family != DW_AF_INET6) ||
	    BPF_CORE_READ(sk, sk_type) != SOCKET_STREAM)
		return DW_FD_OTHER_SOCKET;
	switch (BPF_CORE_READ(sk, __sk_common.skc_state)) {
	case BPF_TCP_ESTABLISHED:
		return DW_FD_TCP_ESTABLISHED;
	case BPF_TCP_CLOSE_WAIT:
		return DW_FD_TCP_CLOSE_WAIT;
	case BPF_TCP_LISTEN:
		return DW_FD_TCP_LISTEN;
	case BPF_TCP_CLOSE:
		return DW_FD_TCP_CLOSED;
	default:
		return DW_FD_TCP_OTHER;
	}
}

DW_ROUTINE long descriptor_kind(__u64 address)
{
	struct file *file = (struct file *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (BPF_CORE_READ(inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC)
		return DW_FD_ANONYMOUS;
	switch (BPF_CORE_READ(inode, i_mode) >> 12) {
	case 01:
		return DW_FD_PIPE;
	case 02:
	case 06:
		return DW_FD_DEVICE;
	case 04:
		return DW_FD_DIRECTORY;
	case 010:
		return BPF_CORE_READ(inode, i_nlink) ? DW_FD_FILE : DW_FD_DELETED_FILE;
	case 014:
		return socket_kind(file);
	default:
		return DW_FD_ANONYMOUS;
	}
}

DW_CALLBACK long descriptor_step(__u32 fd, struct dw_str **where)
{
	struct dw_descriptors *d = (struct dw_descriptors *)(*where)->work;
	__u64 file = (__u64)dw_own_file((int)fd);

	if (!file)
		return 0;

	__u64 kind = dw_at_most(descriptor_kind(file), DW_FD_KINDS - 1);

	d->of_kind[kind]++;
	if (kind <= DW_FD_DELETED_FILE)
		d->last_file = file;
	return 0;
}

/* Returns the last regular file among them. */
DW_ROUTINE long count_descriptors(struct dw_str *m)
{
	if (!m)
		return 0;

	struct dw_descriptors *d = NEW_PART(m, struct dw_descriptors);
	struct dw_str *where = m;

	d->looked_at = dw_at_most(snapshot_of(m)->rlimits[RLIMIT_NOFILE], MOST_DESCRIPTORS);
	*steps_taken(m) += 2 * bpf_loop(d->looked_at, descriptor_step, &where, 0);

	long file = (long)d->last_file;

	d->last_file = 0;
	ADD_PART(m, DW_PART_DESCRIPTORS, d);
	return file;
}

DW_INLINE void add_descriptors(struct dw_str *m, struct dw_str *s)
{
	struct file *file = (struct file *)count_descriptors(m);

	if (!file)
		return;
	dw_path(s, (__u64)BPF_CORE_READ(file, f_path.mnt),
		(__u64)BPF_CORE_READ(file, f_path.dentry), dw_current(), DW_STR_MAX);
	add_text(m, s->b);
}

struct task_count {
	struct dw_tasks part;
	__u64 head, node;
};

DW_CALLBACK long child_count_step(__u32 i, struct dw_str **where)
{
	struct task_count *c = (struct task_count *)(*where)->work;

	c->node = dw_read64(c->node);
	if (!c->node || c->node == c->head)
		return 1;

	struct task_struct *child =
		(void *)(c->node - bpf_core_field_offset(struct task_struct, sibling));

	c->part.children++;
	c->part.zombies += (BPF_CORE_READ(child, exit_state) & EXIT_ZOMBIE) / EXIT_ZOMBIE;
	return 0;
}

/* Stops at the first cgroup on the way up that has no room for one more. */
DW_CALLBACK long pids_step(__u32 i, struct dw_str **where)
{
	struct task_count *c = (struct task_count *)(*where)->work;
	struct pids_cgroup *pids = (struct pids_cgroup *)c->node;

	if (!pids)
		return 1;
	c->part.cgroup_count = BPF_CORE_READ(pids, counter.counter);
	c->part.cgroup_limit = BPF_CORE_READ(pids, limit.counter);
	if (BPF_CORE_READ(pids, css.parent) && c->part.cgroup_count >= c->part.cgroup_limit)
		return 1;
	c->node = (__u64)BPF_CORE_READ(pids, css.parent);
	return 0;
}

DW_ROUTINE long add_tasks(struct dw_str *m, struct dw_str *s)
{
	if (!m || !s)
		return 0;

	struct task_count *c = NEW_PART(m, struct task_count);
	struct task_struct *task = failing_task();
	struct dw_str *where = m;

	c->part.threads = BPF_CORE_READ(task, signal, nr_threads);
	c->part.init_has_ended =
		!(BPF_CORE_READ(task, nsproxy, pid_ns_for_children, pid_allocated) & PIDNS_ADDING);
	c->node = c->head = (__u64)&task->children;
	*steps_taken(m) += bpf_loop(MOST_CHILD_TASKS, child_count_step, &where, 0);
	c->node = 0;
	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id)) {
		c->node = dw_read64((__u64)BPF_CORE_READ(task, cgroups) +
				    bpf_core_field_offset(struct css_set, subsys) +
				    bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id) *
					    sizeof(void *));
		bpf_loop(MOST_LEVELS, pids_step, &where, 0);
	}

	struct cgroup_subsys_state *full = (struct cgroup_subsys_state *)c->node;

	ADD_PART(m, DW_PART_TASKS, &c->part);
	cgroup_path(s, (__u64)BPF_CORE_READ(full, cgroup, kn));
	add_text(m, s->b);
	return 0;
}

DW_ROUTINE long add_ucounts(struct dw_str *m)
{
	struct ucounts *counts = BPF_CORE_READ(failing_task(), cred, ucounts);

#pragma nounroll
	for (int i = 0; m && counts && i < MOST_USER_NAMESPACES; i++) {
		struct dw_ucounts *u = (struct dw_ucounts *)m->work;
		struct user_namespace *ns = BPF_CORE_READ(counts, ns);

		bpf_core_read(u->counts, sizeof(u->counts), &counts->ucount);
		bpf_core_read(u->limits, sizeof(u->limits), &ns->ucount_max);
		bpf_core_read(&u->tasks, sizeof(u->tasks), &counts->rlimit);
		BPF_CORE_READ_INTO(&u->uid, counts, uid.val);
		BPF_CORE_READ_INTO(&u->level, ns, level);
		ADD_PART(m, DW_PART_UCOUNTS, u);
		counts = BPF_CORE_READ(ns, ucounts);
	}
	return 0;
}

DW_ROUTINE long add_memory(struct dw_str *m)
{
	if (!m)
		return 0;

	struct dw_memory *memory = NEW_PART(m, struct dw_memory);
	struct mm_struct *mm = BPF_CORE_READ(failing_task(), mm);

	memory->mapped = BPF_CORE_READ(mm, total_vm) * PAGE_BYTES;
	memory->data = BPF_CORE_READ(mm, data_vm) * PAGE_BYTES;
	memory->locked = BPF_CORE_READ(mm, locked_vm) * PAGE_BYTES;
	memory->mappings = BPF_CORE_READ(mm, map_count);
	return ADD_PART(m, DW_PART_MEMORY, memory);
}

/* Strings are measured a piece at a time. */
struct argument_count {
	struct dw_arguments part;
	__u64 lists[2], list, word_size;
	__u64 at, length; /* in the string at hand; `at` is 0 between two */
	__u64 is_whole;
};

struct argument_frames {
	struct dw_str *m, *s;
};

DW_CALLBACK long argument_step(__u32 i, struct argument_frames *frames)
{
	struct argument_count *c = (struct argument_count *)frames->m->work;
	__u64 list = c->list & 1;

	if (!c->at && c->lists[list] &&
	    bpf_probe_read_user(&c->at, dw_at_most(c->word_size, sizeof(c->at)),
				(void *)(c->lists[list] + c->part.counts[list] * c->word_size)))
		return 1;
	if (!c->at) {
		c->is_whole = c->list++;
		return list != 0;
	}

	long size = bpf_probe_read_user_str(frames->s->b, DW_STR_MAX, (void *)c->at);

	if (size == DW_STR_MAX) {
		c->at += size - 1;
		c->length += size - 1;
		return 0;
	}
	c->length += size > 0 ? size : 1;
	if (c->length > c->part.longest) {
		c->part.longest = c->length;
		c->part.longest_list = list;
		c->part.longest_index = c->part.counts[list];
	}
	c->part.bytes[list] += c->length;
	c->part.counts[list]++;
	c->at = c->length = 0;
	return 0;
}

DW_ROUTINE long add_arguments(struct dw_fire *fire, struct dw_str *m, struct dw_str *s)
{
	if (!fire || !m || !s)
		return 0;

	struct argument_count *c = NEW_PART(m, struct argument_count);
	struct argument_frames frames = { m, s };
	__u64 after_path = dw_call_of(call_payload(fire)->call)->path[0];

	c->lists[0] = dw_call_arg(fire, after_path);
	c->lists[1] = dw_call_arg(fire, after_path + 1);
	c->word_size = 8 - 4 * snapshot_of(m)->is_compat;
	*steps_taken(m) += bpf_loop(MOST_ARGUMENT_PIECES, argument_step, &frames, 0);
	return c->is_whole ? ADD_PART(m, DW_PART_ARGUMENTS, &c->part) : 0;
}

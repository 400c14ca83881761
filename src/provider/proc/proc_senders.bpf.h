/* proc_senders.bpf.h - who sent the signals that a process has yet to take, or has just taken.
 *
 * The records are in the storage of the target's first thread, so there is room for any number of
 * targets, and the kernel frees them with the process. */
#pragma once

#include "provider/proc/proc_kernel.bpf.h"

#define SLOTS 10 /* different signals to one process; this many fit in 2 KB */

/* When all slots are in use, the record whose state comes first here is replaced. */
enum signal_state {
	UNUSED,
	SURVIVED,
	BLOCKED, /* pending, and already reported as blocked */
	PENDING,
	KILLING,
};

struct received {
	struct proc_signal slots[SLOTS];
};

DW_TASK_STORAGE(signals, struct received);

/* A preallocated table for when task storage cannot be allocated, as when the OOM killer sends its
 * signal. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct proc_key));
	__uint(value_size, sizeof(struct received));
} spare_signals SEC(".maps");

/* Set under -R, and for a script that reads a parent at a signal probe. */
DW_SETTINGS(bool, keeps_ancestors);

/* The key is the sender, so that one entry serves however many processes it signals. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct dw_image));
	__uint(value_size, sizeof(struct proc_ancestors));
} ancestors SEC(".maps");

static const union {
	struct received received;
	struct proc_ancestors ancestors;
} blank;

/* For a signal that was sent before the watch, or made up by a debugger. */
static const struct proc_signal unknown_signal = {
	.state = PENDING,
	.origin.cause = "unknown",
	.sender.who = { .pid = -1, .tid = -1, .uid = -1, .gid = -1, .name = "unknown" },
};

/* The records of a task's process. `task` must be a pointer that the kernel gave. */
DW_STATIC_ROUTINE struct received *received_by(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;
	struct received *r = dw_task_storage(&signals, leader, false);

	if (r)
		return r;

	struct proc_key key = key_of(dw_address(task), 0);

	r = bpf_map_lookup_elem(&spare_signals, &key);
	if (!r)
		r = dw_task_storage_try(&signals, leader, true);
	if (r)
		return r;
	dw_insert(&spare_signals, &key, &blank);
	r = bpf_map_lookup_elem(&spare_signals, &key);
	if (!r)
		dw_lose(DW_LOSS_ENTRY);
	return r;
}

/* For the end of the running task's process. */
DW_ROUTINE long forget_spare_signals(void)
{
	struct proc_key key = key_of(dw_current(), 0);

	return bpf_map_delete_elem(&spare_signals, &key);
}

/* The index of the signal's record. If there is none, a slot is cleared for it. */
DW_ROUTINE long find_slot(struct received *r, __u64 signal)
{
	if (!r)
		return 0;
	for (int i = 0; i < SLOTS; i++)
		if (r->slots[i].number == signal)
			return i;
	for (__u32 state = UNUSED; state <= KILLING; state++) {
		for (int i = 0; i < SLOTS; i++) {
			if (r->slots[i].state != state)
				continue;
			if (state > SURVIVED)
				dw_lose(DW_LOSS_ENTRY);
			r->slots[i].state = UNUSED;
			return i;
		}
	}
	return 0;
}

DW_INLINE struct proc_signal *record_of(struct received *r, __u64 signal)
{
	return &r->slots[dw_at_most(find_slot(r, signal), SLOTS - 1)];
}

/* The record of a signal that the running task is taking now. */
DW_INLINE struct proc_signal *take_signal(__u32 signal)
{
	struct received *r = received_by(bpf_get_current_task_btf());

	if (!r)
		return NULL;

	struct proc_signal *s = record_of(r, signal);

	if (s->state <= SURVIVED) {
		bpf_probe_read_kernel(s, sizeof(*s), &unknown_signal);
		s->number = signal;
	}
	return s;
}

DW_ROUTINE long save_sender(struct proc_signal *s, __u64 party)
{
	if (!s)
		return 0;

	__u64 ancestor = keeps_ancestors ? dw_member(party, DW_MEMBER_PARENT) : 0;

	dw_save_with_parent(&s->sender, party, ancestor ? DW_PARENT_FOLLOWS : 0);
	if (!ancestor)
		return 0;

	struct dw_image key = s->sender.who.image;
	struct proc_ancestors *all = bpf_map_lookup_elem(&ancestors, &key);

	if (!all) {
		dw_insert(&ancestors, &key, &blank);
		all = bpf_map_lookup_elem(&ancestors, &key);
	}
	for (__u64 i = 0; all && ancestor && i < PROC_ANCESTORS; i++) {
		__u64 next = i + 1 < PROC_ANCESTORS ? dw_member(ancestor, DW_MEMBER_PARENT) : 0;

		dw_save_with_parent(&all->chain[i], ancestor, next ? DW_PARENT_FOLLOWS : 0);
		ancestor = next;
	}
	return 0;
}

/* The sender as a party, with its ancestors if they were saved. */
DW_ROUTINE long sender_of(struct proc_signal *s)
{
	if (!s || !s->sender.who.pid)
		return 0;
	if (s->sender.parent) {
		struct dw_image key = s->sender.who.image;
		struct proc_ancestors *all = bpf_map_lookup_elem(&ancestors, &key);

		s->sender.parent =
			all ? dw_saved(&all->chain[0].who) : dw_saved(&unknown_signal.sender.who);
		if (!all)
			dw_lose(DW_LOSS_ENTRY);
	}
	return (long)dw_saved(&s->sender.who);
}

/* awaited.bpf.h - finds the channel that a sleeping thread waits on, also among those that it
 * polls. Its own memory is never read. */
#pragma once

#include "track/thread/channel.bpf.h"

#define POLLED_AT_WAKEUP 8 /* interrupts are off then */
#define INLINE_POLL_ENTRIES 9
#define RANK_OWED 32
#define RANK_READY 64

DW_ROUTINE long consider_file(struct wait_view *v, __u64 file, __u64 events, __u64 is_ready)
{
	if (!v || file == v->last_file)
		return 0;

	struct channel *c = &v->candidate;

	describe_channel(c, file, events & (WANTS_INPUT | WANTS_OUTPUT));
	c->is_ready = v->end && (is_ready || (c->is_ready && events & WANTS_INPUT) ||
				 (c->id && c->id == (v->sender ^ 1)));
	v->last_file = file;
	v->files++;
	v->plain_files += c->kind == WAIT_PIPE_READ || c->kind == WAIT_SOCKET;
	v->clients += c->kind == WAIT_CLIENT;
	v->serves |= c->kind == WAIT_ACCEPT || v->clients > 1;

	__u64 rank = 1 + c->kind + c->is_owed * RANK_OWED + c->is_ready * RANK_READY;

	/* Of two requests, the older. */
	if (rank > v->rank || (rank == v->rank && c->asked_at < v->channel.asked_at)) {
		v->rank = rank;
		v->channel = *c;
	}
	return 0;
}

DW_CALLBACK long polled_step(__u32 i, struct wait_view **where)
{
	struct poll_table_entry *entry =
		(void *)((*where)->nodes[0] + i * bpf_core_type_size(struct poll_table_entry));

	return consider_file(*where, (__u64)BPF_CORE_READ(entry, filp), BPF_CORE_READ(entry, key),
			     false) != 0;
}

DW_INLINE void consider_polled(struct wait_view *v, __u64 task)
{
	struct poll_wqueues *p = (struct poll_wqueues *)find_poll(task);

	v->nodes[0] = (__u64)p + OFFSET(struct poll_wqueues, inline_entries);
	v->serves = BPF_CORE_READ(p, table) != NULL;
	bpf_loop(dw_at_most(BPF_CORE_READ(p, inline_index), INLINE_POLL_ENTRIES), polled_step, &v,
		 0);
}

DW_INLINE void consider_epoll_item(struct wait_view *v, __u64 item, bool is_ready)
{
	consider_file(v, dw_read64(item + OFFSET(struct epitem, ffd)),
		      dw_read64(item + OFFSET(struct epitem, event)), is_ready);
}

DW_INLINE void queue_node(struct wait_view *v, struct rb_node *node)
{
	if (node && v->queued++ < MOST_POLLED)
		v->nodes[(v->queued - 1) % MOST_POLLED] = (__u64)node;
}

/* The tree of items is walked breadth first. */
DW_CALLBACK long epoll_step(__u32 i, struct wait_view **where)
{
	struct wait_view *v = *where;
	struct rb_node *node = (struct rb_node *)v->nodes[i % MOST_POLLED];

	if (i >= v->queued)
		return 1;
	consider_epoll_item(v, (__u64)node - OFFSET(struct epitem, rbn), false);
	queue_node(v, BPF_CORE_READ(node, rb_left));
	queue_node(v, BPF_CORE_READ(node, rb_right));
	return 0;
}

/* At a wake-up, the item that causes it has just joined the list of those that are ready. */
DW_INLINE void consider_epoll(struct wait_view *v, struct file *file)
{
	struct eventpoll *poll = BPF_CORE_READ(file, private_data);
	__u64 ready = (__u64)poll + OFFSET(struct eventpoll, rdllist);
	__u64 most = v->end ? POLLED_AT_WAKEUP : MOST_POLLED;

	queue_node(v, BPF_CORE_READ(poll, rbr.rb_root.rb_node));
	bpf_loop(most, epoll_step, &v, 0);
	v->serves |= v->queued > most;
	if (!v->end || !poll || previous_of(ready) == ready)
		return;
	v->rank = v->last_file = v->clients = 0;
	consider_epoll_item(v, previous_of(ready) - OFFSET(struct epitem, rdllink), true);
}

/* An event loop has pipes of its own, for signals or to see its parent die. So a pipe that has not
 * spoken counts only if the thread polls nothing else. */
DW_INLINE void find_polled(struct wait_view *v, struct dw_fire *fire, __u64 task, int fd)
{
	if (fd < 0)
		consider_polled(v, task);
	else
		consider_epoll(v, dw_file_of((struct task_struct *)task, fd));

	bool is_woken = v->end == WAIT_WOKEN || v->end == WAIT_INTERRUPT;
	bool is_vague = v->channel.kind <= WAIT_SOCKET && v->channel.kind != WAIT_ACCEPT &&
			v->channel.kind != WAIT_TERMINAL && v->plain_files < v->files;

	if (!v->files)
		v->channel.kind = fd < 0 && !is_woken ? WAIT_TIMER : WAIT_EVENTS;
	else if (!v->channel.kind || (is_vague && !v->channel.is_ready && v->files > 1))
		v->channel = (struct channel){ .kind = WAIT_EVENTS };
}

/* A call on a path has only its look-up. */
DW_INLINE void find_fuse(struct wait_view *v, struct task_struct *task)
{
	struct file *file = (struct file *)v->channel.file;
	struct dentry *at = BPF_CORE_READ(task, nameidata, path.dentry);

	if (!at)
		at = BPF_CORE_READ(file, f_path.dentry);
	v->channel.id = fuse_id_of_mount(BPF_CORE_READ(at, d_sb));
	v->channel.is_owed = v->channel.id != 0;
	if (v->channel.id)
		v->channel.kind = WAIT_FUSE;
}

/* Fills in v->channel and v->serves. */
DW_ROUTINE long find_awaited(struct wait_view *v, struct dw_fire *fire)
{
	if (!v || !fire)
		return 0;

	__u64 task = fire->actor, call = call_payload(fire)->call;
	__u64 classes = dw_call_class(fire);
	bool has_fd = classes && dw_call_of(call)->fd && !(call & DW_CALL_INDIRECT);

	if (classes & CALL_POLLS) {
		find_polled(v, fire, task, has_fd ? dw_call_fd(fire, false) : -1);
		return 0;
	}
	if (call_payload(fire)->regs && dw_call_decoder(call) == DECODE_IO_URING_ENTER) {
		v->channel.kind = WAIT_EVENTS;
		v->serves = true;
	} else if (has_fd) {
		describe_channel(&v->channel, dw_call_find_sleepers_file(fire, task, false),
				 classes & (CALL_WRITES | CALL_SENDS) ? BLOCKS_OUTPUT
								      : WANTS_INPUT);
		/* A copy that has something to copy waits for the other file. */
		if (classes & CALL_COPIES && (!v->channel.kind || v->channel.is_ready))
			describe_channel(&v->channel, dw_call_find_sleepers_file(fire, task, true),
					 BLOCKS_OUTPUT);
		if (classes & CALL_CONNECTS)
			v->channel = (struct channel){ v->channel.file, 0, WAIT_CONNECT,
						       .is_owed = true };
		v->files = 1;
	}
	/* In that state it waits for a lock within the kernel, and not for the other end. */
	if (sleep_payload(fire)->state == 'D')
		v->channel = (struct channel){ v->channel.file };
	if (!v->channel.kind)
		find_fuse(v, (struct task_struct *)task);
	return 0;
}

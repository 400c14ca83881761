/* sleep_object.bpf.h - the file, futex or child that a sleeping thread waits for. Its own memory is
 * out of reach, so only what the kernel holds can be named. */
#pragma once

#include "hook/call_file.bpf.h"
#include "track/thread/child.bpf.h"
#include "track/thread/lock_request.bpf.h"

#define FILE_TYPE_BITS 0170000
#define FILE_TYPE_DIRECTORY 0040000
#define FILE_TYPE_BLOCK 0060000
#define FILE_TYPE_REGULAR 0100000

DW_INLINE long file_type_of(__u64 file)
{
	return BPF_CORE_READ((struct file *)file, f_inode, i_mode) & FILE_TYPE_BITS;
}

/* The S_IFMT bits of the call's first or second file; 0 if that is not known. Most sleeps are on
 * pipes and sockets, and for those the costly check that the descriptor is unchanged is left out.
 */
DW_INLINE long file_type_at(struct dw_fire *fire, bool second)
{
	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	__u64 task = thread_of(fire);
	long type =
		c->fd ? file_type_of((__u64)dw_file_of((void *)task, dw_call_fd(fire, second))) : 0;

	if (type == FILE_TYPE_REGULAR || type == FILE_TYPE_DIRECTORY || type == FILE_TYPE_BLOCK)
		return dw_call_find_sleepers_file(fire, task, second) ? type : 0;
	return type;
}

/* The type of the file that a thread is opening, or 0. Its look-up stands at a directory until it
 * has found the file, and stays at the file while the driver or the FIFO makes it wait. */
DW_INLINE long opened_file_type(__u64 task)
{
	long type =
		BPF_CORE_READ((struct task_struct *)task, nameidata, path.dentry, d_inode, i_mode) &
		FILE_TYPE_BITS;

	return type == FILE_TYPE_DIRECTORY ? 0 : type;
}

/* A copy from a file to a pipe or a socket counts as a wait for the latter. */
DW_ROUTINE long sleep_file_type(struct dw_fire *fire)
{
	if (!fire || !call_payload(fire)->regs)
		return 0;
	if (dw_call_in(call_payload(fire)->call, CALL_OPENS))
		return opened_file_type(thread_of(fire));

	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	long from = file_type_at(fire, false);

	return c->to_fd && from == FILE_TYPE_REGULAR ? file_type_at(fire, true) : from;
}

DW_INLINE long name_child(struct dw_str *out, __u64 child)
{
	if (child == ANY_CHILD)
		return dw_add(out, 0, "any child");
	return dw_add_number(out, dw_add(out, 0, "child "), dw_member(child, DW_MEMBER_PID), 10);
}

/* The struct poll_wqueues of poll(2) or select(2), if `word` is its pointer to the thread. */
DW_ROUTINE long poll_at(__u64 word, __u64 task)
{
	struct poll_wqueues *p = (void *)(word - OFFSET(struct poll_wqueues, polling_task));
	__u64 node = (__u64)&p->inline_entries[0].wait.entry;

	if (BPF_CORE_READ(p, inline_entries[0].wait.private) != p || !is_linked(node))
		return 0;
	return (long)p;
}

DW_ROUTINE long find_poll(__u64 task)
{
	return (long)FIND_RECORD(task, poll_at);
}

/* The first of the files that the thread polls. A file can take more than one entry. */
DW_INLINE long name_polled(struct dw_str *out, struct poll_wqueues *p, __u64 task)
{
	__u64 entries = (__u64)p + OFFSET(struct poll_wqueues, inline_entries) +
			OFFSET(struct poll_table_entry, filp);
	__u64 last = BPF_CORE_READ(p, inline_index) - 1, first = dw_read64(entries);
	long length = dw_file_name(out, first, task);

	if (first == dw_read64(entries + last * bpf_core_type_size(struct poll_table_entry)))
		return length;
	return dw_add(out, length, " and others");
}

DW_ROUTINE long sleep_object(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;

	__u64 task = thread_of(fire), call = call_payload(fire)->call;
	void *looked_up = BPF_CORE_READ((struct task_struct *)task, nameidata, name);

	if (!call_payload(fire)->regs || call & DW_CALL_INDIRECT)
		return dw_add(out, 0, "");
	if (looked_up)
		return dw_append(out, 0, dw_read64((__u64)looked_up), 0);
	if (dw_call_of(call)->fd) {
		/* The request for a lock still has its file if the descriptor has been replaced. */
		bool is_replaced = !dw_call_find_sleepers_file(fire, task, false);
		__u64 locked = is_replaced ? file_to_lock(task) : 0;

		return locked ? dw_file_name(out, locked, task)
			      : dw_call_name_sleepers_files(fire, out, task);
	}
	if (dw_call_decoder(call) == DECODE_FUTEX || dw_call_decoder(call) == DECODE_FUTEX_WAIT)
		return dw_add_number(out, dw_add(out, 0, "futex 0x"), dw_call_arg(fire, 0), 16);

	__u64 child = awaited_child(task);

	if (child != NO_CHILD_WAIT)
		return name_child(out, child);

	struct poll_wqueues *polled = (struct poll_wqueues *)find_poll(task);

	return polled ? name_polled(out, polled, task) : dw_add(out, 0, "");
}

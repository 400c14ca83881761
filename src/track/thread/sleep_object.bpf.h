/* sleep_object.bpf.h - the file, futex or child that a sleeping thread waits for. Its own memory is
 * out of reach, so only what the kernel holds can be named. */
#pragma once

#include "hook/call.bpf.h"
#include "track/thread/child.bpf.h"
#include "track/thread/stack_search.bpf.h"

#define FILE_TYPE_BITS 0170000
#define FILE_TYPE_DIRECTORY 0040000
#define FILE_TYPE_REGULAR 0100000
#define FILE_FLAGS 3ULL /* The low bits of a held file's address. */

/* The S_IFMT bits of the descriptor in argument `n`, counted from 1; 0 for none. */
DW_INLINE long file_type_at(struct dw_fire *fire, __u64 n)
{
	if (!n)
		return 0;

	struct file *file = dw_file_of((void *)thread_of(fire), (int)dw_call_arg(fire, n - 1));

	return BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_BITS;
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
	long from = file_type_at(fire, c->fd);

	return c->to_fd && from == FILE_TYPE_REGULAR ? file_type_at(fire, c->to_fd) : from;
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

struct file_search {
	__u64 at, file, data;
};

DW_CALLBACK long file_step(__u32 i, struct file_search *s)
{
	__u64 word = dw_read64(s->at + i * sizeof(word));

	return word && ((word & ~FILE_FLAGS) == s->file || word == s->data);
}

/* The file behind a descriptor of the call, or 0. Another thread may have closed that since and got
 * its number again, so the file or its socket must also be on the sleeper's stack. */
DW_ROUTINE long file_in_use(__u64 task, long fd, __u64 stack_end)
{
	struct file *file = dw_file_of((struct task_struct *)task, (int)fd);
	struct file_search s = { dw_stack_pointer(task), (__u64)file,
				 (__u64)BPF_CORE_READ(file, private_data) };
	long words = (long)(dw_at_most(stack_end - s.at, stack_size()) / sizeof(__u64));

	if (!file || is_single_threaded(task))
		return (long)file;
	return bpf_loop(words, file_step, &s, 0) < words ? (long)file : 0;
}

/* This is inline and does without dw_fdname(), because naming a socket takes most of the eight
 * frames that Linux 6 allows. */
DW_INLINE long name_descriptor(struct dw_str *out, struct dw_fire *fire, __u64 task, __u64 argument)
{
	int fd = (int)dw_call_arg(fire, argument);
	__u64 file = file_in_use(task, fd, call_payload(fire)->regs);

	if (file)
		return dw_file_name(out, file, task);
	return dw_add_number(out, dw_add(out, 0, "descriptor "), fd, 10);
}

/* A copy may wait for either of its ends. */
DW_INLINE long name_descriptors(struct dw_str *out, struct dw_fire *fire, __u64 task)
{
	__u64 call = call_payload(fire)->call, second = dw_call_of(call)->to_fd;
	long length = name_descriptor(out, fire, task, dw_call_of(call)->fd - 1);

	if (!second)
		return length;
	length = dw_add(out, length, " or ");

	struct dw_str *other = dw_scratch();

	if (!other)
		return dw_add(out, length, "another");
	name_descriptor(other, fire, task, second - 1);
	length = dw_add(out, length, other);
	dw_release(other);
	return length;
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
	if (dw_call_of(call)->fd)
		return name_descriptors(out, fire, task);
	if (dw_call_decoder(call) == DECODE_FUTEX || dw_call_decoder(call) == DECODE_FUTEX_WAIT)
		return dw_add_number(out, dw_add(out, 0, "futex 0x"), dw_call_arg(fire, 0), 16);

	__u64 child = awaited_child(task);

	if (child != NO_CHILD_WAIT)
		return name_child(out, child);

	struct poll_wqueues *polled = (struct poll_wqueues *)find_poll(task);

	return polled ? name_polled(out, polled, task) : dw_add(out, 0, "");
}

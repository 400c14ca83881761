/* holder.bpf.h - who holds what a sleeping thread waits for.
 *
 * No hook need have seen the thread go to sleep. It has left a record on its kernel stack that
 * points to itself and is linked to what it waits for. A stack holds stale words too, so a record
 * is believed only if its links lead back to it. */
#pragma once

#include "kernel/lock_wait.bpf.h"
#include "provider/sleep/mutex.bpf.h"

#define MAX_BLOCKERS 128
#define MAX_DESCRIPTORS 1024
#define MAX_CYCLE 16

#define FILE_LOCK(member)                                                                          \
	(bpf_core_type_exists(struct file_lock_core)                                               \
		 ? bpf_core_field_offset(struct file_lock_core, flc_##member)                      \
		 : bpf_core_field_offset(struct file_lock, fl_##member))

struct hold {
	__u64 kind, holder;
};

DW_INLINE bool is_alone(__u64 task)
{
	return BPF_CORE_READ((struct task_struct *)task, signal, nr_threads) == 1;
}

/* The address itself if a live thread is there, else 0. */
DW_ROUTINE long live_thread(__u64 address)
{
	__u64 pid = (__u64)BPF_CORE_READ((struct task_struct *)address, thread_pid);

	return thread_of_pid(pid) == address ? (long)address : 0;
}

/* What a stack is searched for. The next two functions take the address of a word that points to
 * the thread, and return 0 if that is no part of their record. */
enum record {
	RECORD_FILE_LOCK,
	RECORD_POLL,
};

/* The request for a file lock. */
DW_INLINE __u64 file_lock_at(__u64 word, __u64 task)
{
	__u64 node = word - OFFSET(struct wait_queue_entry, private) +
		     OFFSET(struct wait_queue_entry, entry);
	__u64 request = next_of(node) - OFFSET(struct wait_queue_head, head) - FILE_LOCK(wait);
	__u64 blocker = dw_read64(request + FILE_LOCK(blocker));
	struct file *own = (struct file *)dw_read64(request + FILE_LOCK(file));
	struct file *other = (struct file *)dw_read64(blocker + FILE_LOCK(file));
	int pid = (int)dw_read64(request + FILE_LOCK(pid));

	if (!is_linked(node) || pid != BPF_CORE_READ((struct task_struct *)task, tgid))
		return 0;

	struct inode *inode = BPF_CORE_READ(own, f_inode);

	return inode && inode == BPF_CORE_READ(other, f_inode) ? request : 0;
}

/* The struct poll_wqueues of poll(2) or select(2). */
DW_INLINE __u64 poll_at(__u64 word)
{
	struct poll_wqueues *p = (void *)(word - OFFSET(struct poll_wqueues, polling_task));
	__u64 node = (__u64)&p->inline_entries[0].wait.entry;

	if (BPF_CORE_READ(p, inline_entries[0].wait.private) != p || !is_linked(node))
		return 0;
	return (__u64)p;
}

/* Returns the record, or 0 if none is at this word. */
DW_ROUTINE long record_at(__u64 at, __u64 task, __u64 record)
{
	if (dw_read64(at) != task)
		return 0;
	return (long)(record == RECORD_FILE_LOCK ? file_lock_at(at, task) : poll_at(at));
}

/* The loops in this file branch only to leave: Linux 6.1 would verify every way through them. */
DW_ROUTINE long find_record(__u64 task, __u64 record)
{
	__u64 at = dw_stack_pointer(task), end = stack_end_of(task);
	long found = 0;

	for (__u64 i = 0; i < STACK_WORDS && at < end && !found; i++, at += sizeof(at))
		found = record_at(at, task, record);
	return found;
}

DW_ROUTINE long find_kernel_lock(struct hold *h, __u64 task)
{
	struct lock_wait w;

	find_lock_wait(&w, task);
	if (!h || !w.kind)
		return false;
	if (w.owner == OWNED_BY_READERS) {
		h->kind = HOLD_RWSEM_READERS;
		return true;
	}
	h->holder = live_thread(w.owner);
	/* What a stack shows may be stale. An owner that lives is the proof that it is not. */
	if (!h->holder && w.kind != LOCK_KIND_RTMUTEX)
		return false;
	h->kind = w.kind == LOCK_KIND_MUTEX   ? HOLD_MUTEX
		  : w.kind == LOCK_KIND_RWSEM ? HOLD_RWSEM
					      : HOLD_PI_LOCK;
	return true;
}

/* A POSIX lock belongs to a table of descriptors, and any other to an open file. */
DW_ROUTINE long has_file_lock(__u64 address, __u64 lock)
{
	struct task_struct *task = (struct task_struct *)address;
	__u64 owner = dw_read64(lock + FILE_LOCK(owner));
	__u64 slots = (__u64)BPF_CORE_READ(task, files, fdt, fd);
	__u32 count = BPF_CORE_READ(task, files, fdt, max_fds);

	if (owner != dw_read64(lock + FILE_LOCK(file)))
		return owner && owner == (__u64)BPF_CORE_READ(task, files);
	for (__u64 fd = 0; fd < MAX_DESCRIPTORS && fd < count; fd++)
		if (dw_read64(slots + fd * sizeof(void *)) == owner)
			return true;
	return false;
}

struct process_search {
	__u64 lock, first, at;
};

/* The list of all processes is a ring. */
DW_CALLBACK long process_step(__u32 i, struct process_search *s)
{
	__u64 next = next_of(s->at + OFFSET(struct task_struct, tasks));

	s->at = next ? next - OFFSET(struct task_struct, tasks) : s->first;
	return s->at == s->first || has_file_lock(s->at, s->lock);
}

/* A request may queue behind other requests; the lock itself has no blocker. The process that took
 * it may be gone, and have left it to a child with the descriptor, as flock(1) does in a script. */
DW_ROUTINE long file_lock_holder(__u64 lock, __u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct upid *outermost = dw_upid(BPF_CORE_READ(task, thread_pid), 0);
	__u64 blocker;

	for (__u64 i = 0; i < MAX_BLOCKERS && (blocker = dw_read64(lock + FILE_LOCK(blocker))); i++)
		lock = blocker;
	if (blocker)
		return 0;

	struct process_search s = { lock, (__u64)BPF_CORE_READ(task, group_leader) };

	s.at = thread_by_number((__u64)BPF_CORE_READ(outermost, ns),
				(__u32)dw_read64(lock + FILE_LOCK(pid)));
	if (s.at && has_file_lock(s.at, lock))
		return (long)s.at;
	s.at = s.first;
	bpf_loop(DW_PID_LIMIT, process_step, &s, 0);
	return has_file_lock(s.at, lock) ? (long)s.at : 0;
}

/* The struct wait_opts of a thread in wait4(2) or waitid(2), or 0. */
DW_ROUTINE long find_child_wait(__u64 task)
{
	__u64 head = (__u64)&BPF_CORE_READ((struct task_struct *)task, signal)->wait_chldexit.head;
	__u64 node = next_of(head);

	for (__u64 i = 0; i < MAX_BLOCKERS && node && node != head; i++, node = next_of(node)) {
		__u64 entry = node - OFFSET(struct wait_queue_entry, entry);

		if (dw_read64(entry + OFFSET(struct wait_queue_entry, private)) == task)
			return (long)(entry - OFFSET(struct wait_opts, child_wait));
	}
	return 0;
}

/* A wait for any child has a holder only if there is just one. vfork(2) waits for the youngest. */
DW_ROUTINE long find_child(struct hold *h, __u64 task)
{
	struct wait_opts *wait = (struct wait_opts *)find_child_wait(task);
	__u64 children = task + OFFSET(struct task_struct, children), last = previous_of(children);
	__u64 youngest = last == children ? 0 : last - OFFSET(struct task_struct, sibling);

	if (!h)
		return false;
	if (!wait &&
	    !is_on_stack((__u64)BPF_CORE_READ((struct task_struct *)youngest, vfork_done), task))
		return false;
	h->kind = HOLD_CHILD;
	if (wait && BPF_CORE_READ(wait, wo_type) == PIDTYPE_PID)
		h->holder = thread_of_pid((__u64)BPF_CORE_READ(wait, wo_pid));
	else if (!wait || (is_alone(task) && next_of(children) == last))
		h->holder = youngest;
	return true;
}

/* Fills in what kind of thing a sleeping thread waits for, and its holder or 0. */
DW_ROUTINE long find_hold(struct hold *h, __u64 task)
{
	if (!h)
		return 0;
	h->holder = mutex_holder(task);
	h->kind = h->holder ? HOLD_USER_MUTEX : HOLD_NONE;
	if (h->holder || find_kernel_lock(h, task) || find_child(h, task))
		return 0;

	__u64 request = find_record(task, RECORD_FILE_LOCK);

	if (request) {
		h->kind = HOLD_FILE_LOCK;
		h->holder = file_lock_holder(request, task);
	}
	return 0;
}

/* The one thread that can end this one's sleep, or 0. Any thread of a process can give up its file
 * lock, or end it. */
DW_ROUTINE long sole_holder(__u64 task, __u64 kind, __u64 holder)
{
	if (!BPF_CORE_READ((struct task_struct *)task, __state))
		return 0;
	return (kind == HOLD_FILE_LOCK || kind == HOLD_CHILD) && !is_alone(holder) ? 0
										   : (long)holder;
}

DW_ROUTINE long add_link(struct dw_str *out, __u64 at, __u64 task)
{
	long tid = dw_member(task, DW_MEMBER_TID);

	at = dw_add(out, at, at ? " -> " : "");
	return tid < 0 ? dw_add(out, at, "?") : dw_add_number(out, at, tid, 10);
}

/* "640 -> 641 -> 640" if the holders lead back to the thread, else "". */
DW_ROUTINE long sleep_cycle(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;

	struct hold *h = (struct hold *)&out->work[8];
	__u64 first = thread_of(fire), task = first;
	long length = add_link(out, 0, first);

	for (__u64 i = 0; i < MAX_CYCLE; i++) {
		find_hold(h, task);
		task = sole_holder(task, h->kind, h->holder);
		if (!task)
			break;
		length = add_link(out, length, task);
		if (task == first)
			return 0;
	}
	return dw_add(out, 0, "");
}

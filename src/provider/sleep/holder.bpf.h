/* holder.bpf.h - who holds what a sleeping thread waits for.
 *
 * No hook need have seen the thread go to sleep. It has left a record on its kernel stack that
 * points to itself and is linked to what it waits for. A stack holds stale words too, so a record
 * is believed only if its links lead back to it. */
#pragma once

#include "provider/sleep/mutex.bpf.h"

#define STACK_WORDS 256 /* from the top: the deepest record is that of poll(2) */
#define STACK_REACH (16 << 10)
#define MAX_WAITERS 4096
#define MAX_BLOCKERS 128
#define MAX_DESCRIPTORS 1024
#define MAX_CYCLE 16

#define TASK_FREEZABLE 0x2000
#define OWNER_FLAGS 7ULL
#define RWSEM_READER_OWNED 1

#define FILE_LOCK(member)                                                                          \
	(bpf_core_type_exists(struct file_lock_core)                                               \
		 ? bpf_core_field_offset(struct file_lock_core, flc_##member)                      \
		 : bpf_core_field_offset(struct file_lock, fl_##member))

struct hold {
	__u64 kind, holder;
};

#define OFFSET(type, member) bpf_core_field_offset(type, member)

DW_INLINE __u64 next_of(__u64 node)
{
	return dw_read64(node + OFFSET(struct list_head, next));
}

DW_INLINE __u64 previous_of(__u64 node)
{
	return dw_read64(node + OFFSET(struct list_head, prev));
}

DW_INLINE bool is_linked(__u64 node)
{
	return previous_of(next_of(node)) == node;
}

DW_INLINE bool is_on_stack(__u64 address, __u64 task)
{
	__u64 stack = (__u64)BPF_CORE_READ((struct task_struct *)task, stack);

	return stack && address - stack < STACK_REACH;
}

/* Unlike the head of its list, a lock's waiter is on its own thread's stack. */
DW_INLINE bool is_waiter(__u64 node)
{
	return is_on_stack(node, dw_read64(node - OFFSET(struct mutex_waiter, list) +
					   OFFSET(struct mutex_waiter, task)));
}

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

/* What a stack is searched for. The next three functions take the address of a word that points to
 * the thread, and return 0 if that is no part of their record. */
enum record {
	RECORD_FILE_LOCK,
	RECORD_LOCK_WAITER,
	RECORD_POLL,
	RECORD_MUTEX,
	RECORD_RWSEM,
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

/* The node on a mutex's or a rwsem's list of waiters. */
DW_INLINE __u64 lock_waiter_at(__u64 word)
{
	__u64 node = word - OFFSET(struct mutex_waiter, task) + OFFSET(struct mutex_waiter, list);

	return is_linked(node) ? node : 0;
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

/* The lock that a word points to, if its ring of waiters, which has no head, includes `node`. */
DW_INLINE __u64 lock_at(__u64 lock, __u64 first_waiter, __u64 node)
{
	__u64 first = dw_read64(lock + first_waiter) + OFFSET(struct mutex_waiter, list);

	if (!is_waiter(first))
		return 0;
	for (__u64 i = 0; i < MAX_BLOCKERS; i++, first = next_of(first))
		if (first == node)
			return lock;
	return 0;
}

/* Returns the record, or 0 if none is at this word. */
DW_ROUTINE long record_at(__u64 at, __u64 task, __u64 record, __u64 node)
{
	__u64 word = dw_read64(at);

	if (bpf_core_field_exists(struct mutex, first_waiter) && record == RECORD_MUTEX)
		return is_on_stack(word, task)
			       ? 0
			       : (long)lock_at(word, OFFSET(struct mutex, first_waiter), node);
	if (bpf_core_field_exists(struct rw_semaphore, first_waiter) && record == RECORD_RWSEM)
		return is_on_stack(word, task)
			       ? 0
			       : (long)lock_at(word, OFFSET(struct rw_semaphore, first_waiter),
					       node);
	if (word != task)
		return 0;
	if (record == RECORD_FILE_LOCK)
		return (long)file_lock_at(at, task);
	if (record == RECORD_POLL)
		return (long)poll_at(at);
	return record == RECORD_LOCK_WAITER ? (long)lock_waiter_at(at) : 0;
}

/* Where the saved registers begin, which is at the same place in every stack. A read past a stack's
 * end faults, and costs more than all those before it. */
DW_INLINE __u64 stack_end_of(__u64 task)
{
	struct task_struct *self = bpf_get_current_task_btf();
	__u64 stack = (__u64)BPF_CORE_READ((struct task_struct *)task, stack);
	__u64 size = dw_address((void *)bpf_task_pt_regs(self)) - dw_address(self->stack);

	return stack ? stack + size : 0;
}

/* The loops in this file branch only to leave: Linux 6.1 would verify every way through them. */
DW_ROUTINE long find_record(__u64 task, __u64 record, __u64 node)
{
	__u64 at = dw_stack_pointer(task), end = stack_end_of(task);
	long found = 0;

	for (__u64 i = 0; i < STACK_WORDS && at < end && !found; i++, at += sizeof(at))
		found = record_at(at, task, record, node);
	return found;
}

DW_ROUTINE long hold_of_code(__u64 address)
{
	for (__u64 i = 0; i < SLEEP_LOCK_FUNCTIONS; i++)
		if (dw_return_offset(address, settings.lock_functions[i].start) <
		    settings.lock_functions[i].size)
			return (long)settings.lock_functions[i].hold;
	return HOLD_NONE;
}

/* Which kind of lock a waiter is for: the function whose frame holds it has called another. */
DW_ROUTINE long hold_of_waiter(__u64 node, __u64 task)
{
	__u64 top = dw_stack_pointer(task);

	for (__u64 i = 0; i < STACK_WORDS && node > top; i++) {
		long hold = hold_of_code(dw_read64(node -= sizeof(__u64)));

		if (hold)
			return hold;
	}
	return HOLD_NONE;
}

DW_CALLBACK long head_step(__u32 i, __u64 *node)
{
	*node = previous_of(*node);
	return !is_waiter(*node);
}

DW_INLINE __u64 head_of(__u64 node)
{
	return bpf_loop(MAX_WAITERS, head_step, &node, 0) < MAX_WAITERS ? node : 0;
}

/* The mutex or rwsem, or 0. It holds the head of its waiters' list, or points to the first. */
DW_INLINE __u64 kernel_lock_of(struct hold *h, __u64 task)
{
	__u64 node = find_record(task, RECORD_LOCK_WAITER, 0), offset;

	h->kind = node ? hold_of_waiter(node, task) : HOLD_NONE;
	if (!h->kind)
		return 0;
	if (h->kind == HOLD_MUTEX && bpf_core_field_exists(struct mutex, wait_list))
		offset = OFFSET(struct mutex, wait_list);
	else if (h->kind == HOLD_RWSEM && bpf_core_field_exists(struct rw_semaphore, wait_list))
		offset = OFFSET(struct rw_semaphore, wait_list);
	else
		return find_record(task, h->kind == HOLD_MUTEX ? RECORD_MUTEX : RECORD_RWSEM, node);
	node = head_of(node);
	return node ? node - offset : 0;
}

/* A rwsem keeps only the reader that came last, who may have left; so no reader is named. */
DW_ROUTINE long find_kernel_lock(struct hold *h, __u64 task)
{
	/* A futex's waiter looks like a lock's, but only it sleeps in this way. */
	if (!h || BPF_CORE_READ((struct task_struct *)task, __state) & TASK_FREEZABLE)
		return false;

	__u64 lock = kernel_lock_of(h, task);

	if (!lock) {
		h->kind = HOLD_NONE;
		return false;
	}

	__u64 owner =
		dw_read64(lock + (h->kind == HOLD_MUTEX ? OFFSET(struct mutex, owner)
							: OFFSET(struct rw_semaphore, owner)));

	if (h->kind == HOLD_RWSEM && owner & RWSEM_READER_OWNED)
		h->kind = HOLD_RWSEM_READERS;
	else
		h->holder = live_thread(owner & ~OWNER_FLAGS);
	if (h->kind != HOLD_RWSEM_READERS && !h->holder)
		h->kind = HOLD_NONE;
	return h->kind != HOLD_NONE;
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
	struct rt_mutex_waiter *inheriting =
		BPF_CORE_READ((struct task_struct *)task, pi_blocked_on);

	if (!h)
		return 0;
	h->holder = mutex_holder(task);
	h->kind = h->holder ? HOLD_USER_MUTEX : HOLD_NONE;
	if (h->holder)
		return 0;
	if (inheriting) {
		h->kind = HOLD_PI_LOCK;
		h->holder =
			live_thread((__u64)BPF_CORE_READ(inheriting, lock, owner) & ~OWNER_FLAGS);
		return 0;
	}
	if (find_kernel_lock(h, task) || find_child(h, task))
		return 0;

	__u64 request = find_record(task, RECORD_FILE_LOCK, 0);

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

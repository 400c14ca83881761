/* mutex.bpf.h - who holds a pthread mutex. The kernel does not know, but glibc notes it in the
 * mutex.
 *
 * Reading another's memory can sleep, which a scan must not. So a scan only asks for that, and the
 * C half runs read_mutexes() before the next one. */
#pragma once

#include "provider/sleep/sleep.h"
#include "track/thread/threads.bpf.h"

#define FUTEX_WAIT_PRIVATE 128
#define MUTEX_CONTENDED 2
#define MUTEX_KIND_BITS 0x303 /* its type, and whether it may be elided */

DW_SETTINGS(struct sleep_settings, settings);

/* The start of a 64-bit pthread_mutex_t. */
struct user_mutex {
	__u32 lock, count, owner, users, kind;
};

/* Not 0 if a scan has met a thread that may wait for a mutex. The C half clears it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} mutexes_wanted SEC(".maps");

/* The address that a thread waits on as pthread_mutex_lock() and some other locks do; else 0. */
DW_ROUTINE long awaited_mutex(struct dw_fire *fire)
{
	if (!fire || call_payload(fire)->call & DW_CALL_COMPAT ||
	    dw_call_decoder(call_payload(fire)->call) != DECODE_FUTEX ||
	    (__u32)dw_call_arg(fire, 1) != FUTEX_WAIT_PRIVATE ||
	    (__u32)dw_call_arg(fire, 2) != MUTEX_CONTENDED || dw_call_arg(fire, 3))
		return 0;
	return dw_wanted(fire) ? dw_call_arg(fire, 0) : 0;
}

/* Has the mutex read before the next scan. Returns true the first time in a sleep. */
DW_INLINE bool ask_for_mutex(struct thread_note *note)
{
	bool is_new = note->mutex_absence != note->absence;
	__u32 zero = 0;
	__u64 *wanted = bpf_map_lookup_elem(&mutexes_wanted, &zero);

	if (wanted)
		*wanted = true;
	if (is_new)
		note->mutex_owner = 0;
	note->mutex_absence = note->absence;
	return is_new;
}

DW_INLINE void read_mutex(struct thread_note *note, struct task_struct *task, __u64 address)
{
	struct user_mutex m = {};

	bpf_copy_from_user_task(&m, sizeof(m), (void *)address, task, 0);
	note->mutex_owner =
		m.lock == MUTEX_CONTENDED && m.users && !(m.kind & ~MUTEX_KIND_BITS) ? m.owner : 0;
}

/* The thread of the same process that had the mutex when it was last read, or 0. */
DW_ROUTINE long mutex_holder(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct thread_note *note = find_note(address);
	struct task_struct *t = (struct task_struct *)address;

	if (!note || !note->mutex_owner || note->mutex_absence != absence_at(t))
		return 0;

	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost = dw_upid(pid, BPF_CORE_READ(pid, level));
	struct task_struct *owner =
		(void *)thread_by_number((__u64)BPF_CORE_READ(innermost, ns), note->mutex_owner);

	return BPF_CORE_READ(owner, tgid) == BPF_CORE_READ(task, tgid) ? (long)owner : 0;
}

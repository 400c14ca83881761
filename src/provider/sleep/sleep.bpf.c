/* sched:::wakeup and scan:::asleep: for how long a thread has slept, and on what. */
#include <linux/types.h>

struct thread_note {
	__u64 absence, since;
	__u64 at_least; /* the start was not seen, and may be earlier */
	__u64 reported;
	__u64 mutex_absence, mutex_owner; /* a thread's id, as its own process knows it */
};

#include "provider/sleep/holder.bpf.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define FILE_TYPE_BITS 0170000
#define FILE_TYPE_REGULAR 0100000
#define PF_IO_WORKER 0x10
#define FILE_FLAGS 3ULL

/* When the last scan began, or 0 during the first. The C half sets it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} last_scan SEC(".maps");

/* A letter as in ps(1), with F for frozen; or 0 for a thread that is not held up by anything.
 * Kernel threads and io_uring's workers wait for work in all but a true D state. */
DW_INLINE char state_of(struct task_struct *t)
{
	unsigned int state = t->__state;

	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
	    state & TASK_RTLOCK_WAIT)
		return 'D';
	if (t->flags & (PF_KTHREAD | PF_IO_WORKER))
		return 0;
	if (state & (TASK_STOPPED | TASK_TRACED))
		return state & TASK_STOPPED ? 'T' : 't';
	if (!(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_FROZEN)))
		return 0;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): within libbpf's macro */
	return state & TASK_FROZEN || BPF_CORE_READ_BITFIELD(t, frozen) ? 'F' : 'S';
}

/* A stopped or frozen thread has left its call, though the registers still tell of it. */
DW_INLINE void describe(struct dw_fire *fire, struct task_struct *t, __u8 state)
{
	struct task_struct *task = (struct task_struct *)t;
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	int number = dw_call_number(regs);

	fire->arg[SLEEP_ARG_NS] = -1;
	fire->arg[SLEEP_ARG_STATE] = state;
	fire->arg[SLEEP_ARG_HOLD] = HOLD_UNEXAMINED;
	if (number < 0 || t->flags & (PF_KTHREAD | PF_IO_WORKER) || (state != 'S' && state != 'D'))
		return;
	call_payload(fire)->call = dw_call_identify(task, regs, number);
	call_payload(fire)->regs = dw_address(regs);
}

DW_INLINE void begin_sleep(struct thread_note *note, struct task_struct *t, __u64 since,
			   bool at_least)
{
	note->since = since;
	note->at_least = at_least;
	note->reported = false;
	note->absence = absence_of(t);
}

DW_HOOK("tp_btf/sched_switch") int on_sleep(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[1];

	if (stays_runnable(ctx) || !state_of(t))
		return 0;

	struct thread_note *note = find_note(dw_address(t));

	if (!note) {
		note = add_note(dw_address(t));
		dw_remember_args(); /* it may be gone soon after it wakes */
	}
	if (note)
		begin_sleep(note, t, bpf_ktime_get_ns(), false);
	return 0;
}

/* Here the waker is the running task. A thread that is still on its CPU has not slept at all. */
DW_HOOK("tp_btf/sched_waking") int on_waking(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[0];
	struct dw_fire fire = { .probe = SLEEP_WAKEUP, .subject = dw_address(t) };

	if (bpf_get_current_task_btf()->pid)
		fire.actor = dw_actor();
	describe(&fire, t, state_of(t));
	if (settings.times_sleeps && !is_on_cpu(t)) {
		struct thread_note *note = find_note(fire.subject);

		if (note && note->absence == absence_of(t)) {
			fire.time = bpf_ktime_get_ns();
			fire.arg[SLEEP_ARG_NS] = fire.time - note->since;
			fire.arg[SLEEP_ARG_AT_LEAST] = note->at_least;
		}
	}
	dw_fire(ctx, &fire, (struct task_struct *)t);
	return 0;
}

/* At least this long ago the thread last ran. The scheduler notes that on a clock of its CPU that
 * leaves out stolen time, and stands still while the CPU idles; our own CPU's clock is fresh. */
DW_INLINE __u64 least_age(struct task_struct *t)
{
	struct rq *queue = t->se.cfs_rq->rq;
	__u64 now = bpf_get_current_task_btf()->se.cfs_rq->rq->clock;
	__s64 age = (__s64)(now - queue->clock + queue->clock_task - t->se.exec_start);

	/* A thread that was moved has the time of another CPU, or none. */
	if (bpf_core_field_exists(t->sched_info.last_arrival) &&
	    age > (__s64)(now - t->sched_info.last_arrival))
		return 0;
	return t->se.exec_start && age > 0 ? age : 0;
}

/* For a sleep that no hook has seen. One that began after the last scan is no older than that. */
DW_INLINE void discover_sleep(struct thread_note *note, struct task_struct *t, __u64 now)
{
	__u32 zero = 0;
	__u64 *last = bpf_map_lookup_elem(&last_scan, &zero);
	__u64 age = least_age(t), earliest = last ? *last : 0;

	begin_sleep(note, t, age < now - earliest ? now - age : earliest, !earliest);
}

/* Runs once at the start, to time the sleeps under way, and again and again for scan:::asleep. */
DW_HOOK("iter/task") int on_scan(struct bpf_iter__task *ctx)
{
	struct task_struct *t = ctx->task;
	char state = t ? state_of(t) : 0;

	if (!state || is_on_cpu(t))
		return 0;

	struct thread_note *note = find_note(dw_address(t));

	if (!note)
		note = add_note(dw_address(t));
	if (!note)
		return 0;

	bool is_told = note->reported && note->absence == absence_of(t);

	if (is_told && !dw_enabled(SLEEP_WAITING))
		return 0;

	struct dw_fire fire = { .probe = SLEEP_ASLEEP, .time = bpf_ktime_get_ns() };

	if (note->absence != absence_of(t))
		discover_sleep(note, t, fire.time);
	describe(&fire, t, state);
	fire.actor = dw_address(t);
	fire.arg[SLEEP_ARG_NS] = fire.time > note->since ? fire.time - note->since : 0;
	fire.arg[SLEEP_ARG_AT_LEAST] = note->at_least;

	if (settings.finds_holders && awaited_mutex(&fire) && ask_for_mutex(note))
		return 0;

	__u64 absence = note->absence;

	if (!is_told) {
		dw_fire(ctx, &fire, (struct task_struct *)t);
		if (note->absence == absence)
			note->reported = fire.reported;
	}
	fire.probe = SLEEP_WAITING;
	if (dw_enabled(SLEEP_WAITING))
		dw_fire(ctx, &fire, (struct task_struct *)t);
	return 0;
}

/* A mutex can change hands while its waiter sleeps on, so it is read anew for each scan. */
DW_HOOK("iter.s/task") int read_mutexes(struct bpf_iter__task *ctx)
{
	struct task_struct *t = ctx->task;
	struct thread_note *note = t ? find_note(dw_address(t)) : NULL;

	if (!note || note->mutex_absence != absence_of(t))
		return 0;

	struct dw_fire fire = { .actor = dw_address(t) };

	describe(&fire, t, state_of(t));

	__u64 address = awaited_mutex(&fire);

	if (address)
		read_mutex(note, (struct task_struct *)t, address);
	return 0;
}

DW_INLINE long site_of(struct task_struct *task)
{
	return task && !is_on_cpu(task) ? (long)wait_site(task) : 0;
}

DW_STATIC_ROUTINE long woken_site(__u64 *ctx)
{
	return site_of((struct task_struct *)ctx[0]);
}

DW_STATIC_ROUTINE long scanned_site(struct bpf_iter__task *ctx)
{
	return site_of(ctx->task);
}

DW_ROUTINE long sleep_call(struct dw_fire *fire, struct dw_str *out)
{
	return fire && call_payload(fire)->regs ? dw_call_name(fire, out) : dw_add(out, 0, "");
}

/* The S_IFMT bits of the descriptor in argument `n`, counted from 1; 0 for none. */
DW_INLINE long file_type_at(struct dw_fire *fire, __u64 n)
{
	if (!n)
		return 0;

	struct file *file = dw_file_of((void *)thread_of(fire), (int)dw_call_arg(fire, n - 1));

	return BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_BITS;
}

/* A copy from a file to a pipe or a socket counts as a wait for the latter. */
DW_ROUTINE long sleep_file_type(struct dw_fire *fire)
{
	if (!fire || !call_payload(fire)->regs)
		return 0;

	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	long from = file_type_at(fire, c->fd);

	return c->to_fd && from == FILE_TYPE_REGULAR ? file_type_at(fire, c->to_fd) : from;
}

DW_ROUTINE long sleep_has_terminal(struct dw_fire *fire)
{
	struct task_struct *task = fire ? (void *)thread_of(fire) : NULL;

	return BPF_CORE_READ(task, signal, tty) != NULL;
}

DW_ROUTINE long sleep_finding(struct dw_fire *fire, __u64 which)
{
	if (!fire)
		return 0;
	if ((long)fire->arg[SLEEP_ARG_HOLD] == HOLD_UNEXAMINED)
		find_hold((struct hold *)&fire->arg[SLEEP_ARG_HOLD], thread_of(fire));
	return (long)(which == SLEEP_ARG_HOLD ? fire->arg[SLEEP_ARG_HOLD]
					      : fire->arg[SLEEP_ARG_HOLDER]);
}

DW_INLINE long name_child(struct dw_str *out, __u64 child)
{
	if (!child)
		return dw_add(out, 0, "any child");
	return dw_add_number(out, dw_add(out, 0, "child "), dw_member(child, DW_MEMBER_PID), 10);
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

/* The low bits of a held file's address are flags. */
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

	if (!file || is_alone(task))
		return (long)file;
	return bpf_loop(words, file_step, &s, 0) < words ? (long)file : 0;
}

/* Inline, and not by dw_fdname(): naming a socket takes most of the eight frames of Linux 6. */
DW_INLINE long name_descriptor(struct dw_str *out, struct dw_fire *fire, __u64 task, __u64 argument)
{
	int fd = (int)dw_call_arg(fire, argument);
	__u64 file = file_in_use(task, fd, call_payload(fire)->regs);

	if (file)
		return dw_file_name(out, file, task);
	return dw_add_number(out, dw_add(out, 0, "descriptor "), fd, 10);
}

/* A transfer may wait for either of its ends. */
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

/* The sleeper's own memory is out of reach, so only what the kernel holds can be named. */
DW_ROUTINE long sleep_object(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !out)
		return -1;

	__u64 task = thread_of(fire), call = call_payload(fire)->call;
	void *looked_up = BPF_CORE_READ((struct task_struct *)task, nameidata, name);
	struct hold *child = (struct hold *)&out->work[8];

	if (!call_payload(fire)->regs || call & DW_CALL_INDIRECT)
		return dw_add(out, 0, "");
	if (looked_up)
		return dw_append(out, 0, dw_read64((__u64)looked_up), 0);
	if (dw_call_of(call)->fd)
		return name_descriptors(out, fire, task);
	if (dw_call_decoder(call) == DECODE_FUTEX || dw_call_decoder(call) == DECODE_FUTEX_WAIT)
		return dw_add_number(out, dw_add(out, 0, "futex 0x"), dw_call_arg(fire, 0), 16);
	child->holder = 0;
	if (find_child(child, task))
		return name_child(out, child->holder);

	struct poll_wqueues *polled = (struct poll_wqueues *)find_record(task, RECORD_POLL);

	return polled ? name_polled(out, polled, task) : dw_add(out, 0, "");
}

/* clang-format off */
DW_PROVIDER(
	DW_KEEP(dw_call_class)
	DW_KEEP(dw_interrupt_cause)
	DW_KEEP(scanned_site)
	DW_KEEP(sleep_call)
	DW_KEEP(sleep_cycle)
	DW_KEEP(sleep_file_type)
	DW_KEEP(sleep_finding)
	DW_KEEP(sleep_has_terminal)
	DW_KEEP(sleep_object)
	DW_KEEP(subject_priority)
	DW_KEEP(woken_site));
/* clang-format on */

/* proc_signal.bpf.h - follows a signal from its sender to what becomes of it.
 *
 * Sending proves nothing: the target may block the signal, be stopped, or change its handler. So
 * the sender is remembered, and a death is reported when the process ends, by the status that it
 * has.
 */
#pragma once

#include "provider/proc/proc_crash.bpf.h"
#include "provider/proc/proc_origin.bpf.h"
#include "provider/proc/proc_senders.bpf.h"

#define MAX_QUEUED 1024

/* The last argument of signal_generate. */
enum {
	QUEUED,
	IGNORED,
	ALREADY_PENDING,
	OVERFLOWED,
};

/* The signals whose senders a probe may ask for later. */
DW_INLINE __u64 followed_signals(void)
{
	if (dw_enabled(PROC_SIGNAL_CLEAR))
		return ~0ULL;
	if (dw_enabled(PROC_SIGNAL_OUTCOME))
		return ~HARMLESS_SIGNALS;
	return follows_crashes() ? CORE_SIGNALS : 0;
}

DW_INLINE void describe_signal(struct dw_fire *fire, struct proc_signal *s, __u64 target,
			       __u32 signal)
{
	fire->subject = signal_payload(fire)->thread = signal_payload(fire)->target = target;
	signal_payload(fire)->number = signal;
	signal_payload(fire)->origin = dw_pointer(&s->origin);
}

struct list_walk {
	__u64 head;
	__u64 signal;
	struct dw_str *state; /* work[0] is the node at hand, and work[1] counts */
};

DW_INLINE __u64 walk_on(struct list_walk *w)
{
	w->state->work[0] = dw_read64(w->state->work[0]);
	return w->state->work[0] == w->head ? 0 : w->state->work[0];
}

DW_INLINE bool blocks(struct task_struct *task, __u64 signal)
{
	return (BPF_CORE_READ(task, blocked.sig[0]) | BPF_CORE_READ(task, real_blocked.sig[0])) &
	       BIT_OF(signal);
}

DW_CALLBACK long count_takers(__u32 i, struct list_walk *w)
{
	__u64 node = walk_on(w);
	__u64 task = node - bpf_core_field_offset(struct task_struct, thread_node);

	if (!node)
		return 1;
	w->state->work[1] = !blocks(task_at(task), w->signal) &&
			    !(BPF_CORE_READ((struct task_struct *)task, flags) & PF_EXITING);
	return w->state->work[1] != 0;
}

DW_CALLBACK long count_queued(__u32 i, struct list_walk *w)
{
	__u64 node = walk_on(w);
	__u64 info = node - bpf_core_field_offset(struct sigqueue, list) +
		     bpf_core_field_offset(struct sigqueue, info);

	if (!node)
		return 1;
	w->state->work[1] += (__u32)dw_read64(info) == w->signal;
	return w->state->work[1] > 1;
}

/* Whether no thread that could take the signal will do so now. */
DW_ROUTINE long is_blocked(struct dw_str *scratch, __u64 target, __u64 signal, __u64 to_group)
{
	struct list_walk w = { (__u64)&BPF_CORE_READ(task_at(target), signal)->thread_head, signal,
			       scratch };

	if (!scratch || !blocks(task_at(target), signal))
		return 0;
	scratch->work[0] = w.head;
	scratch->work[1] = 0;
	if (to_group)
		bpf_loop(DW_PID_LIMIT, count_takers, &w, 0);
	return !scratch->work[1];
}

/* Real-time signals queue up, and it is the first that will kill. In a queue too long to search,
 * this one is taken not to be the first: its sender is then unknown, and never wrong. */
DW_ROUTINE long is_queued_behind_another(struct dw_str *scratch, __u64 target, __u64 signal,
					 __u64 to_group)
{
	struct task_struct *task = task_at(target);
	struct list_walk w = { (__u64)&task->pending.list, signal, scratch };

	if (!scratch || signal < SIGRTMIN)
		return 0;
	if (to_group)
		w.head = (__u64)&BPF_CORE_READ(task, signal)->shared_pending.list;
	scratch->work[0] = w.head;
	scratch->work[1] = 0;
	return bpf_loop(MAX_QUEUED, count_queued, &w, 0) == MAX_QUEUED || scratch->work[1] > 1;
}

/* No hook sees sigwait(3) or a signalfd take a blocked signal. It is gone if it is not in the other
 * of the two queues, since the new one has found its own queue free. */
DW_ROUTINE long was_taken(__u64 state, __u64 target, __u64 signal, __u64 to_group)
{
	struct task_struct *task = (void *)target;
	__u64 other = to_group ? BPF_CORE_READ(task, pending.signal.sig[0])
			       : BPF_CORE_READ(task, signal, shared_pending.signal.sig[0]);

	return state == SURVIVED || (state == BLOCKED && !(other & BIT_OF(signal)));
}

/* Many programs catch a signal, tidy up or print a backtrace, and die by sending it to themselves.
 * What matters then is where the first one came from. */
DW_ROUTINE long link_earlier_signal(struct proc_signal *s, struct proc_signal *old, __u64 target)
{
	if (!s || !old || s->sender.who.image.tgid != target)
		return 0;

	const struct dw_who *who = &old->sender.who;

	if (who->pid < 0 || who->marks & DW_MARK_OURS)
		return 0;
	if (who->pid && who->image.tgid != target) {
		s->origin.earlier = who->pid;
		__builtin_memcpy(s->origin.earlier_name, who->name, DW_NAME_MAX);
	} else if (IS_TEXT(s->origin.cause, "call") && !IS_TEXT(old->origin.cause, "call")) {
		s->origin = old->origin;
		s->origin.is_raised_again = true;
	} else if (old->origin.earlier) { /* Go raises it twice */
		s->origin.earlier = old->origin.earlier;
		__builtin_memcpy(s->origin.earlier_name, old->origin.earlier_name, DW_NAME_MAX);
	}
	return 0;
}

/* `s` has the signal's state and origin. */
DW_ROUTINE long remember_signal(struct dw_fire *fire, struct proc_signal *s, struct received *r,
				__u64 to_group)
{
	if (!fire || !s || !r)
		return 0;

	__u32 signal = signal_payload(fire)->number;
	__u64 target = fire->subject;
	struct proc_signal *old = record_of(r, signal);

	if (old->state == KILLING)
		return 0;
	s->number = signal;
	save_sender(s, fire->actor);
	if (was_taken(old->state, target, signal, to_group))
		link_earlier_signal(s, old, BPF_CORE_READ(task_at(target), tgid));
	if (fire->actor)
		dw_remember_args();
	return bpf_probe_read_kernel(old, sizeof(*old), s);
}

DW_INLINE __u64 handler_of(__u64 target, __u64 signal)
{
	struct k_sigaction *action =
		(void *)((__u64)BPF_CORE_READ(task_at(target), sighand) +
			 bpf_core_field_offset(struct sighand_struct, action) +
			 (signal - 1) * bpf_core_type_size(struct k_sigaction));

	return (__u64)BPF_CORE_READ(action, sa.sa_handler);
}

/* Returns the address of a word if the sending already shows that the target lives on; else 0. */
DW_INLINE long outcome_of_sending(struct dw_fire *fire, struct dw_str *scratch,
				  struct task_struct *task, __u64 result, __u64 to_group)
{
	__u64 target = fire->subject, signal = signal_payload(fire)->number;
	__u32 flags = BPF_CORE_READ(task_at(target), signal, flags);

	if (result == IGNORED && flags & SIGNAL_GROUP_EXIT)
		return (long)dw_address("exiting");
	if (result == IGNORED && flags & SIGNAL_UNKILLABLE && !handler_of(target, signal))
		return (long)dw_address("init");
	if (result == IGNORED)
		return (long)dw_address("ignored");
	if (result == OVERFLOWED)
		return (long)dw_address("overflow");
	if (result == ALREADY_PENDING)
		return (long)dw_address("pending");

	bool has_killed = flags & SIGNAL_GROUP_EXIT;

	if (!has_killed && is_queued_behind_another(scratch, target, signal, to_group))
		return (long)dw_address("pending");

	struct proc_signal *s = (struct proc_signal *)scratch;

	s->state = !has_killed && is_blocked(scratch, target, signal, to_group) ? BLOCKED : PENDING;
	remember_signal(fire, s, received_by(task), to_group);
	return s->state == BLOCKED ? (long)dw_address("blocked") : 0;
}

DW_INLINE void fire_probe(void *ctx, struct dw_fire *fire, __u32 probe)
{
	fire->probe = probe;
	dw_fire(ctx, fire, bpf_get_current_task_btf());
}

DW_INLINE void fire_survival(void *ctx, struct dw_fire *fire, __u64 bit)
{
	if (bit & ~HARMLESS_SIGNALS)
		fire_probe(ctx, fire, PROC_SIGNAL_OUTCOME);
	if (!dw_enabled(PROC_COREDUMP) || !(bit & CORE_SIGNALS))
		return;

	struct task_struct *target = task_at(fire->subject);

	signal_payload(fire)->core_limit =
		BPF_CORE_READ(target, signal, rlim[RLIMIT_CORE].rlim_cur);
	fire_probe(ctx, fire, PROC_COREDUMP);
}

DW_HOOK("tp_btf/signal_generate") int on_send(__u64 *ctx)
{
	__u32 signal = ctx[0], result = ctx[4];
	__u64 target = dw_address((void *)ctx[2]);
	bool is_followed = BIT_OF(signal) & followed_signals();

	if (!is_followed && !dw_enabled(PROC_SIGNAL_SEND) && !dw_enabled(PROC_SIGNAL_DISCARD))
		return 0;

	struct dw_str *scratch = dw_scratch();
	struct proc_signal *s = (struct proc_signal *)scratch;
	struct dw_fire fire = {};

	if (!scratch)
		return 0;
	describe_signal(&fire, s, target, signal);
	fire.actor = find_origin(&s->origin, signal, dw_address((void *)ctx[1]), target);
	fire_probe(ctx, &fire, PROC_SIGNAL_SEND);
	if (result == IGNORED || result == OVERFLOWED)
		fire_probe(ctx, &fire, PROC_SIGNAL_DISCARD);
	if (is_followed)
		signal_payload(&fire)->outcome = (const char *)outcome_of_sending(
			&fire, scratch, (struct task_struct *)ctx[2], result, (__u32)ctx[3]);
	if (signal_payload(&fire)->outcome)
		fire_survival(ctx, &fire, BIT_OF(signal));
	dw_release(scratch);
	return 0;
}

/* The same as the running task takes the signal. */
DW_INLINE const char *outcome_of_delivery(struct dw_fire *fire, struct proc_signal *s)
{
	__u64 signal = signal_payload(fire)->number, handler = handler_of(dw_current(), signal);
	__u32 flags = BPF_CORE_READ(task_at(dw_current()), signal, flags);
	bool was_reported = s->state == BLOCKED;

	if (!handler && !(flags & SIGNAL_UNKILLABLE) && BIT_OF(signal) & ~HARMLESS_SIGNALS) {
		s->state = KILLING;
		if (BIT_OF(signal) & CORE_SIGNALS && dw_state.live && follows_crashes() &&
		    dw_wanted(fire))
			post_crash(s, signal);
		return NULL;
	}
	s->state = SURVIVED;
	if (was_reported)
		return NULL;
	if (!handler)
		return dw_pointer("init");
	return handler == DW_SIG_IGN ? dw_pointer("ignored") : dw_pointer("caught");
}

/* Every thread of a process that is being killed takes a SIGKILL here, whatever was sent. That is
 * the last chance to read its command line. */
DW_HOOK("tp_btf/signal_deliver") int on_delivery(__u64 *ctx)
{
	__u32 signal = ctx[0];

	dw_remember_args();
	if (signal == SIGKILL || !(BIT_OF(signal) & followed_signals()))
		return 0;

	struct proc_signal *s = take_signal(signal);
	struct dw_fire fire = {};

	if (!s)
		return 0;
	describe_signal(&fire, s, dw_current(), signal);
	fire.actor = sender_of(s);
	signal_payload(&fire)->outcome = outcome_of_delivery(&fire, s);
	if (signal_payload(&fire)->outcome)
		fire_survival(ctx, &fire, BIT_OF(signal));
	return 0;
}

/* Two causes show only afterwards: the OOM killer marks its victim once it has sent the signal,
 * and seccomp can end a thread as if by a signal without sending one. */
DW_INLINE void amend_origin(struct proc_signal *s, __u32 signal)
{
	struct task_struct *self = bpf_get_current_task_btf();
	bool is_marked = signal == SIGKILL && BPF_CORE_READ(task_at(dw_current()), signal, oom_mm);

	if (is_marked && IS_TEXT(s->origin.cause, "kernel"))
		SET_WORD(s->origin.cause, "oom");
	if (seccomp_mode_of(self) == SECCOMP_MODE_DEAD && IS_TEXT(s->origin.cause, "unknown")) {
		struct pt_regs *regs = current_regs();

		SET_WORD(s->origin.cause, "seccomp");
		s->origin.call = dw_call_identify(self, regs, dw_call_number(regs)) + 1;
		dw_who(&s->sender.who, dw_current());
	}
}

/* Describes the signal that the running task's process has died of. Returns 0 if it cannot. */
DW_ROUTINE long describe_death(struct dw_fire *fire, __u64 status)
{
	__u32 signal = status & PROC_SIGNAL_MASK;
	struct proc_signal *s = take_signal(signal);

	if (!s || !fire)
		return 0;
	amend_origin(s, signal);
	describe_signal(fire, s, dw_current(), signal);
	fire->actor = sender_of(s);
	signal_payload(fire)->outcome = dw_pointer("died");
	signal_payload(fire)->status = status;
	return 1;
}

/* Describes a signal that the running task has taken with sigtimedwait(2) or from a signalfd. */
DW_ROUTINE long describe_clearing(struct dw_fire *fire, __u64 signal)
{
	struct proc_signal *s = take_signal(signal);

	if (!s || !fire)
		return 0;
	s->state = SURVIVED;
	describe_signal(fire, s, sender_of(s), signal);
	fire->actor = dw_current();
	signal_payload(fire)->cleared = signal;
	return 1;
}

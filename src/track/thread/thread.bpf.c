/* The hooks that follow each thread from running to asleep to runnable, and the sched probes that
 * fire in them: FreeBSD's, each at Linux's nearest event. */
#include "track/thread/runner.bpf.h"
#include "track/thread/wait_done.bpf.h"

DW_SETTINGS(struct thread_settings, settings);

/* At sched_switch. A preempted thread can carry a sleeping state, and so can one whose sleep a
 * signal has cancelled. */
DW_INLINE bool stays_runnable(__u64 *ctx)
{
	return (bool)ctx[0] || !(__u32)ctx[3] || !((struct task_struct *)ctx[1])->__state;
}

DW_INLINE void begin_wait(struct task_struct *t, __u64 now, bool preempted)
{
	struct thread_state *state = find_or_add_state(t);

	/* One that was preempted on its way to sleep gets a wake-up while it waits already. */
	if (!state || is_in_phase(state, t, PHASE_RUNNABLE))
		return;
	begin_phase(state, t, PHASE_RUNNABLE, now);
	state->preempted = preempted;
	state->moved = now;
	state->longest.start = state->longest.end = 0;
	note_quotas(state, t, settings.wants & THREAD_QUOTAS);
}

/* `now` is 0 if the clock has not been read. */
DW_INLINE void leave_cpu(__u64 *ctx, __u64 now)
{
	struct task_struct *t = (struct task_struct *)ctx[1];

	if (stays_runnable(ctx)) {
		if (settings.wants & THREAD_WAITS && t->pid)
			begin_wait(t, now, true);
		return;
	}
	if (!(settings.wants & THREAD_SLEEPS) || !sleep_state_of(t))
		return;

	struct thread_state *state = find_or_add_state(t);

	if (!state)
		return;
	if (!state->has_slept)
		dw_remember_args(); /* The process may be gone soon after it wakes. */
	begin_sleep(state, t, settings.wants & THREAD_WAITS ? now : bpf_ktime_get_ns(), false);
}

DW_INLINE void fire_probe(void *ctx, struct dw_fire *fire, __u32 probe, __u64 actor, __u64 subject,
			  bool at_head)
{
	if (!dw_enabled(probe))
		return;
	*fire = (struct dw_fire){ .probe = probe, .actor = actor, .subject = subject };
	enqueue_payload(fire)->at_head = at_head;
	dw_fire(ctx, fire, NULL);
}

/* The probes of a switch other than on-cpu. They need no state. */
DW_INLINE void fire_switch_out(__u64 *ctx, struct dw_fire *fire)
{
	__u64 prev = party_of((struct task_struct *)ctx[1]);
	__u64 next = party_of((struct task_struct *)ctx[2]);

	if (prev && stays_runnable(ctx)) {
		fire_probe(ctx, fire, THREAD_SURRENDER, next, prev, false);
		fire_probe(ctx, fire, THREAD_PREEMPT, prev, prev, false);
		fire_probe(ctx, fire, THREAD_ENQUEUE, prev, prev, true);
	} else if (prev && !(ctx[3] & TASK_DEAD)) {
		fire_probe(ctx, fire, THREAD_SLEEP, prev, prev, false);
	}
	if (next)
		fire_probe(ctx, fire, THREAD_DEQUEUE, prev, next, false);
	if (prev)
		fire_probe(ctx, fire, THREAD_OFF_CPU, prev, next, false);
}

DW_HOOK("tp_btf/sched_switch") int on_switch(__u64 *ctx)
{
	struct task_struct *next = (struct task_struct *)ctx[2];
	bool times_waits = settings.wants & THREAD_WAITS;
	struct dw_fire fire;

	if (settings.fires_switch_out)
		fire_switch_out(ctx, &fire);

	__u64 now = times_waits ? bpf_ktime_get_ns() : 0;

	if (settings.wants & THREAD_RUNNERS)
		end_slice(now);
	leave_cpu(ctx, now);
	if ((!times_waits && !dw_enabled(THREAD_ON_CPU)) || !next->pid)
		return 0;

	struct thread_state *state = times_waits ? find_state(dw_address(next)) : NULL;

	fire = (struct dw_fire){ .probe = THREAD_ON_CPU, .time = now };
	fire.actor = fire.subject = dw_address(next);
	queue_payload(&fire)->ns = -1;
	if (state && is_in_phase(state, next, PHASE_RUNNABLE)) {
		queue_payload(&fire)->ns = now > state->since ? now - state->since : 0;
		queue_payload(&fire)->preempted = state->preempted;
		state->phase = PHASE_RUNNING;
		state->since = now;
	}
	dw_fire(ctx, &fire, next);
	return 0;
}

/* Here the waker is the running task. A thread that is still on its CPU has not slept at all. */
DW_HOOK("tp_btf/sched_waking") int on_waking(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[0];
	struct dw_fire fire = { .probe = THREAD_WAKEUP, .subject = dw_address(t) };
	struct thread_state *state = NULL;

	if ((dw_enabled(THREAD_WAKEUP) || settings.wants & THREAD_WAKERS) &&
	    bpf_get_current_task_btf()->pid)
		fire.actor = dw_actor();
	describe_sleep(&fire, t, sleep_state_of(t));
	if (settings.wants & (THREAD_SLEEPS | THREAD_WAKERS) && !is_on_cpu(t))
		state = find_state(fire.subject);
	if (state && is_in_phase(state, t, PHASE_ASLEEP)) {
		fire.time = bpf_ktime_get_ns();
		time_sleep(&fire, state);
	}

	bool is_timed = fire.time;

	dw_fire(ctx, &fire, t);
	if (state && settings.wants & THREAD_WAKERS) {
		state->waker = fire.actor;
		state->wake_cause = dw_interrupt_cause();
		state->woken_at = fire.time ? fire.time : bpf_ktime_get_ns();
	}
	if (settings.wants & THREAD_ACCOUNTS && state && is_timed && !state->account.is_outside &&
	    account_wakeup(&fire, state, t))
		fire_wait_done(ctx, &fire, state, t);
	return 0;
}

DW_HOOK("tp_btf/sched_process_fork") int account_birth(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[1];
	struct thread_state *state = find_or_add_state(t);

	if (!state)
		return 0;
	open_account(state, t, t->start_time);
	state->account.creator =
		(__s32)dw_pid_number(dw_address(bpf_get_current_task_btf()->thread_pid));
	return 0;
}

/* The last report covers the time since the thread's last wait. */
DW_HOOK("tp_btf/sched_process_exit") int account_exit(__u64 *ctx)
{
	struct task_struct *t = bpf_get_current_task_btf();
	struct thread_state *state = find_state(dw_address(t));
	struct dw_fire fire = { .time = bpf_ktime_get_ns() };

	sleep_payload(&fire)->state = 'X';

	struct wait_view *v = view_of(&fire);

	if (!state || !v || dies_in_crowd(t))
		return 0;
	begin_view(v, state, t, fire.time, fire.time);
	v->end = t->signal->group_exit_code & EXIT_SIGNAL_BITS ? WAIT_SIGNAL : WAIT_INTERRUPT;
	fire_wait_done(ctx, &fire, state, t);
	return 0;
}

DW_INLINE int became_runnable(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[0];
	struct dw_fire fire;

	if (!t->pid || is_on_cpu(t))
		return 0;
	if (settings.wants & THREAD_WAITS)
		begin_wait(t, bpf_ktime_get_ns(), false);
	if (dw_enabled(THREAD_ENQUEUE))
		fire_probe(ctx, &fire, THREAD_ENQUEUE, dw_actor(), dw_address(t), false);
	return 0;
}

DW_HOOK("tp_btf/sched_wakeup") int on_wakeup(__u64 *ctx)
{
	return became_runnable(ctx);
}

DW_HOOK("tp_btf/sched_wakeup_new") int on_wakeup_new(__u64 *ctx)
{
	return became_runnable(ctx);
}

DW_HOOK("tp_btf/sched_migrate_task") int on_migration(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[0];
	struct thread_state *state = find_state(dw_address(t));

	if (state && is_in_phase(state, t, PHASE_RUNNABLE))
		end_rq_wait(state, dw_address(t->se.cfs_rq->rq), bpf_ktime_get_ns());
	return 0;
}

DW_HOOK("tp_btf/sched_process_exit") int note_pids(__u64 *ctx)
{
	struct task_struct *t = bpf_get_current_task_btf();
	struct thread_state *state = find_or_add_state(t);

	if (!state)
		return 0;
	state->waits_for_mutex = false;
	state->exited.pid = (__s32)dw_pid_number(dw_address(t->group_leader->thread_pid));
	state->exited.tid = (__s32)dw_pid_number(dw_address(t->thread_pid));
	return 0;
}

/* A thread still switches after sched_process_exit, so its state stays until it is freed. */
DW_HOOK("tp_btf/sched_process_free") int on_thread_free(__u64 *ctx)
{
	__u64 task = dw_address((void *)ctx[0]);

	bpf_map_delete_elem(&thread_states, &task);
	return 0;
}

/* Runs once, at the start, to time the sleeps and waits that are under way. It also gives every
 * thread its state: a wake-up of thousands at once, with interrupts off, could not allocate so
 * many. */
DW_HOOK("iter/task") int seed_state(struct bpf_iter__task *ctx)
{
	struct task_struct *t = ctx->task;
	struct thread_state *state = t && !(t->__state & TASK_DEAD) ? find_or_add_state(t) : NULL;

	if (state && settings.wants & THREAD_ACCOUNTS && !state->account.told_at)
		open_account(state, t, bpf_ktime_get_ns());
	if (!state || is_on_cpu(t))
		return 0;
	if (settings.wants & THREAD_SLEEPS && sleep_state_of(t))
		discover_sleep(state, t, bpf_ktime_get_ns(), 0);
	else if (settings.wants & THREAD_WAITS && !t->__state && state->seq != switch_seq(t))
		begin_phase(state, t, PHASE_FOUND_RUNNABLE, bpf_ktime_get_ns());
	return 0;
}

DW_STATIC_ROUTINE long woken_site(__u64 *ctx)
{
	return site_of((struct task_struct *)ctx[0]);
}

/* clang-format off */
DW_PROVIDER(
	SLEEP_ROUTINES
	WAIT_ROUTINES
	DW_KEEP(dw_interrupt_cause)
	DW_KEEP(queue_cgroup)
	DW_KEEP(queue_value)
	DW_KEEP(queue_throttled)
	DW_KEEP(subject_priority)
	DW_KEEP(woken_site));
/* clang-format on */

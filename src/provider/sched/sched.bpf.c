/* FreeBSD's sched probes, each at Linux's nearest event. Those at context switches and wake-ups are
 * the thread tracker's. */
#include "hook/call.bpf.h"
#include "provider/sched/sched.h"
#include "track/thread/task.bpf.h"

#define PRIO_PROCESS 0

DW_SETTINGS(struct sched_settings, settings);

/* A thread whose priority a call in progress may change. */
struct change {
	__u64 target;
	int priority;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct change);
} changes SEC(".maps");

/* The switch_seq() of the thread that last called the scheduler on this CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} entry_seqs SEC(".maps");

DW_INLINE struct task_struct *running_thread(void)
{
	return bpf_get_current_task_btf();
}

DW_INLINE void fire_probe(void *ctx, __u32 probe, __u64 actor, __u64 subject)
{
	struct dw_fire fire = { .probe = probe, .actor = actor, .subject = subject };

	dw_fire(ctx, &fire, NULL);
}

DW_INLINE void fire_priority(void *ctx, __u32 probe, __u64 subject, int old, int new)
{
	struct dw_fire fire = { .probe = probe, .actor = dw_actor(), .subject = subject };

	sched_payload(&fire)->old_priority = old;
	sched_payload(&fire)->new_priority = new;
	dw_fire(ctx, &fire, NULL);
}

DW_HOOK("tp_btf/sched_update_nr_running_tp") int on_load(__u64 *ctx)
{
	struct rq *queue = (struct rq *)ctx[0];
	struct dw_fire fire = { .probe = SCHED_LOAD_CHANGE };

	fire.actor = fire.subject = dw_interrupt() ? 0 : party_of(running_thread());
	sched_payload(&fire)->cpu = queue->cpu;
	sched_payload(&fire)->length = queue->nr_running;
	dw_fire(ctx, &fire, NULL);
	return 0;
}

/* Priority inheritance. With no donor, the thread goes back to its own priority. */
DW_HOOK("tp_btf/sched_pi_setprio") int on_pi_setprio(__u64 *ctx)
{
	struct task_struct *t = (struct task_struct *)ctx[0],
			   *donor = (struct task_struct *)dw_address((void *)ctx[1]);
	int own = t->normal_prio, lent = donor ? BPF_CORE_READ(donor, prio) : own;

	fire_priority(ctx, SCHED_LEND_PRI, dw_address(t), t->prio, lent < own ? lent : own);
	return 0;
}

DW_HOOK("tp_btf/hrtimer_expire_entry") int on_timer(__u64 *ctx)
{
	__u64 running = party_of(running_thread());

	if (running &&
	    (__u64)BPF_CORE_READ((struct hrtimer *)ctx[0], function) == settings.tick_function)
		fire_probe(ctx, SCHED_TICK, 0, running);
	return 0;
}

DW_INLINE int fire_remain(void *ctx)
{
	__u64 running = party_of(running_thread());

	if (running)
		fire_probe(ctx, SCHED_REMAIN_CPU, running, running);
	return 0;
}

DW_HOOK("tp_btf/sched_exit_tp") int on_sched_exit(__u64 *ctx)
{
	return (bool)ctx[0] ? 0 : fire_remain(ctx);
}

/* Older kernels lack sched_exit_tp. There a thread has kept its CPU if its count of switches is the
 * same when schedule() or sched_yield(2) returns as when it was called. */
DW_INLINE int enter_scheduler(void)
{
	__u32 zero = 0;
	__u64 *entry_seq = bpf_map_lookup_elem(&entry_seqs, &zero);

	if (entry_seq)
		*entry_seq = switch_seq(running_thread());
	return 0;
}

DW_INLINE int leave_scheduler(void *ctx)
{
	__u32 zero = 0;
	__u64 *entry_seq = bpf_map_lookup_elem(&entry_seqs, &zero);

	return entry_seq && *entry_seq == switch_seq(running_thread()) ? fire_remain(ctx) : 0;
}

DW_HOOK("fentry/schedule") int on_schedule(__u64 *ctx)
{
	return enter_scheduler();
}

DW_HOOK("fexit/schedule") int on_scheduled(__u64 *ctx)
{
	return leave_scheduler(ctx);
}

DW_INLINE __u64 call_at(__u64 *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)ctx[0];

	return dw_call_identify(bpf_get_current_task_btf(), regs, dw_call_number(regs));
}

DW_HOOK("tp_btf/sys_enter") int on_yield(__u64 *ctx)
{
	return dw_call_decoder(call_at(ctx)) == DECODE_SCHED_YIELD ? enter_scheduler() : 0;
}

DW_HOOK("tp_btf/sys_exit") int on_yielded(__u64 *ctx)
{
	return dw_call_decoder(call_at(ctx)) == DECODE_SCHED_YIELD ? leave_scheduler(ctx) : 0;
}

/* The thread whose priority a call sets. For a whole process group or user, it is the caller. */
DW_INLINE __u64 target_of(__u64 call, __u64 regs)
{
	struct pid *pid = bpf_get_current_task_btf()->thread_pid;
	struct upid *innermost = dw_upid((struct pid *)dw_address(pid), pid->level);
	enum call_decoder decoder = dw_call_decoder(call);
	__u64 compat = call & DW_CALL_COMPAT;
	__u32 number = decoder == DECODE_NICE ? 0 : dw_register_arg(regs, 0, compat);

	if (decoder == DECODE_SETPRIORITY)
		number = number == PRIO_PROCESS ? dw_register_arg(regs, 1, compat) : 0;
	return number ? thread_by_number((__u64)BPF_CORE_READ(innermost, ns), number)
		      : dw_current();
}

DW_HOOK("tp_btf/sys_enter") int on_call_entry(__u64 *ctx)
{
	__u64 call = call_at(ctx);

	if (!dw_call_in(call, CALL_SETS_PRIORITY))
		return 0;

	struct change *c = bpf_task_storage_get(&changes, bpf_get_current_task_btf(), NULL,
						BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!c) {
		dw_skipped();
		return 0;
	}

	__u64 target = target_of(call, dw_address((void *)ctx[0]));

	c->target = target;
	c->priority = BPF_CORE_READ((struct task_struct *)target, normal_prio);
	return 0;
}

DW_HOOK("tp_btf/sys_exit") int on_call_return(__u64 *ctx)
{
	if (!dw_call_in(call_at(ctx), CALL_SETS_PRIORITY))
		return 0;

	struct change *c = bpf_task_storage_get(&changes, bpf_get_current_task_btf(), NULL, 0);

	if (!c || !c->target)
		return 0;

	__u64 target = c->target;
	int priority = BPF_CORE_READ((struct task_struct *)target, normal_prio);

	c->target = 0;
	if (!ctx[1] && priority != c->priority)
		fire_priority(ctx, SCHED_CHANGE_PRI, target, c->priority, priority);
	return 0;
}

DW_PROVIDER(DW_KEEP(subject_priority));

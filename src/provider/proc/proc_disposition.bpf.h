/* proc_disposition.bpf.h - why a signal that is sent will not take its default action. */
#pragma once

#include "provider/proc/proc_signal.bpf.h"

/* The signals that a program had blocked and ignored before its first instruction. */
struct inherited_signals {
	__u64 start, blocked, ignored; /* `start` tells the process from others of its pid */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__uint(value_size, sizeof(struct inherited_signals));
} inherited_signals SEC(".maps");

DW_CALLBACK long ignored_step(__u32 i, struct inherited_signals *s)
{
	s->ignored |= (__u64)(handler_of(dw_current(), i + 1) == DW_SIG_IGN) << (i & 63);
	return 0;
}

DW_HOOK("tp_btf/sched_process_exec") int on_inheriting(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* dw_read64(0) is a zero that the verifier does not follow through each step of the loop.
	 */
	struct inherited_signals s = { task->start_time, task->blocked.sig[0], dw_read64(0) };
	__u32 tgid = task->tgid;

	bpf_loop(64, ignored_step, &s, 0);
	if (s.blocked || s.ignored)
		bpf_map_update_elem(&inherited_signals, &tgid, &s, BPF_ANY);
	else
		bpf_map_delete_elem(&inherited_signals, &tgid);
	return 0;
}

/* An enum proc_disposition. */
DW_ROUTINE long signal_disposition(struct dw_fire *fire)
{
	struct dw_str *scratch = fire ? dw_scratch() : NULL;

	if (!scratch)
		return PROC_DEFAULT;

	__u64 target = fire->subject, signal = signal_payload(fire)->number;
	long has_blocked = is_blocked(scratch, target, signal, true);
	__u64 handler = handler_of(target, signal);

	dw_release(scratch);
	if (has_blocked)
		return PROC_BLOCKED;
	return handler == DW_SIG_IGN ? PROC_IGNORED : handler ? PROC_CAUGHT : PROC_DEFAULT;
}

/* An enum proc_inheritance. Of an exec before the watch, only the parent's own state is a clue. */
DW_ROUTINE long signal_inheritance(struct dw_fire *fire)
{
	long how = signal_disposition(fire);

	if (!fire || (how != PROC_BLOCKED && how != PROC_IGNORED))
		return PROC_NOT_INHERITED;

	struct task_struct *target = task_at(fire->subject);
	struct task_struct *leader = BPF_CORE_READ(target, group_leader);
	struct task_struct *parent = BPF_CORE_READ(leader, real_parent);
	__u64 signal = signal_payload(fire)->number;
	__u32 tgid = BPF_CORE_READ(leader, tgid);
	const struct inherited_signals *s = bpf_map_lookup_elem(&inherited_signals, &tgid);

	if (s && s->start == BPF_CORE_READ(leader, start_time))
		return (how == PROC_BLOCKED ? s->blocked : s->ignored) & BIT_OF(signal)
			       ? PROC_SINCE_EXEC
			       : PROC_NOT_INHERITED;
	if (how == PROC_BLOCKED ? blocks(parent, signal)
				: handler_of((__u64)parent, signal) == DW_SIG_IGN)
		return PROC_LIKE_PARENT;
	return PROC_NOT_INHERITED;
}

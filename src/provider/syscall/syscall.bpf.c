/* syscall:::entry and syscall:::return. */
#include "hook/call_file.bpf.h"
#include "hook/snapshot/snapshot.bpf.h"
#include "provider/syscall/message.bpf.h"
#include "provider/syscall/syscall.h"

DW_SETTINGS(struct syscall_settings, settings);

/* The time at which the thread's call began, if its entry probe has been deferred; else 0. */
DW_TASK_STORAGE(deferred_entries, __u64);

DW_ROUTINE long call_restarted(struct dw_fire *fire)
{
	return fire && call_payload(fire)->call & DW_CALL_RESTARTED;
}

/* Tests the first and the last byte of the memory that a clause is likely to copy. */
static __always_inline bool input_is_readable(struct dw_fire *fire)
{
	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	__u64 n = c->input;
	char byte;

	if (!n)
		return dw_call_paths_are_readable(fire);

	char *start = (char *)dw_call_arg(fire, n - 1);
	__u64 size = c->flags & DW_CALL_SIZED ? dw_call_arg(fire, n) : 2 * sizeof(long);

	return !size ||
	       (!bpf_probe_read_user(&byte, 1, start) &&
		!bpf_probe_read_user(&byte, 1, start + dw_at_most(size - 1, DW_STR_CHARS)));
}

/* A hook cannot fault a page in. If the call's input is not resident, the entry probe is deferred
 * to the return, when the kernel has read it. Returns whether it was deferred. */
DW_ROUTINE long defer_entry(struct dw_fire *fire)
{
	if (!fire || input_is_readable(fire))
		return 0;

	__u64 *began = dw_task_storage(&deferred_entries, bpf_get_current_task_btf(), true);

	if (began)
		*began = bpf_ktime_get_ns();
	return began != NULL;
}

/* Returns whether to fire now. */
DW_ROUTINE long prepare_entry(struct dw_fire *fire, __u64 work)
{
	if (!fire)
		return 0;
	if (settings.names_closed && work & ENTRY_CLOSES)
		dw_call_save_closed(fire);
	else if (settings.checks_files && work & ENTRY_HAS_FILE)
		dw_call_save_files(fire);
	return !settings.reads_input || !(work & ENTRY_HAS_INPUT) || !defer_entry(fire);
}

/* What clauses test most often is put in the payload, where they need no routine to read it. */
DW_INLINE void fire_call(void *ctx, struct dw_fire *fire, struct task_struct *task,
			 struct pt_regs *regs)
{
	__u64 call = call_payload(fire)->call;

	if (settings.reads_classes)
		call_payload(fire)->classes = dw_call_of(call)->classes;
	if (settings.reads_first_arg && dw_rarely(call & DW_CALL_COMPAT))
		syscall_payload(fire)->first_arg = dw_call_arg(fire, 0);
	else if (settings.reads_first_arg)
		syscall_payload(fire)->first_arg = dw_first_arg(regs);
	dw_fire(ctx, fire, task);
}

DW_HOOK("tp_btf/sys_enter") int on_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, (int)ctx[1]);
	__u64 work = settings.at_entry[call % SYSCALL_IDS];

	if (!work)
		return 0;

	struct dw_fire fire = { .probe = SYSCALL_PROBE(call, 0) };

	dw_call_entered(&fire, task, regs, call);
	if (!dw_rarely(work != ENTRY_FIRES) || prepare_entry(&fire, work))
		fire_call(ctx, &fire, task, regs);
	return 0;
}

DW_HOOK("tp_btf/sys_exit") int on_deferred_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs));

	if (!(settings.at_entry[call % SYSCALL_IDS] & ENTRY_HAS_INPUT))
		return 0;

	__u64 *began = dw_task_storage(&deferred_entries, task, false);

	if (!began || !*began)
		return 0;

	struct dw_fire fire = { .probe = SYSCALL_PROBE(call, 0), .time = *began };

	*began = 0;
	dw_call_entered(&fire, task, regs, call);
	fire_call(ctx, &fire, task, regs);
	return 0;
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	if (settings.only_failures && !dw_call_may_have_failed((long)ctx[1]))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify_return(task, regs, (long)ctx[1]);

	if (!dw_enabled(SYSCALL_PROBE(call, 1)))
		return 0;

	struct dw_fire fire = { .probe = SYSCALL_PROBE(call, 1) };

	if (dw_call_returned(&fire, task, regs, call, (long)ctx[1]))
		fire_call(ctx, &fire, task, regs);
	return 0;
}

DW_HOOK("tp_btf/signal_deliver") int on_handler(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_fire fire = {};

	if (!dw_call_interrupted(&fire, task, ctx))
		return 0;
	fire.probe = SYSCALL_PROBE(call_payload(&fire)->call, 1);
	fire_call(ctx, &fire, task, (struct pt_regs *)bpf_task_pt_regs(task));
	return 0;
}

DW_PROVIDER(DW_KEEP(dw_call_failure) DW_CALL_ROUTINES MESSAGE_ROUTINES DW_KEEP(dw_call_file)
		    DW_KEEP(call_restarted));

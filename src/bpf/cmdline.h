/* cmdline.h - command lines, without waiting for anyone's mmap_lock.
 *
 * Only the running task's memory can be read from a hook. For other tasks there is a cache, filled
 * at exec and by dw_remember_args(). What is in neither is left to user space. */
#pragma once

#include "bpf/args.h"
#include "bpf/party.h"
#include "bpf/string.h"

#define DW_FORK_LEVELS 4

static const struct dw_args dw_no_args;

DW_INLINE long dw_read_own_args(struct dw_args *raw)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 start = task->mm->arg_start, length = task->mm->arg_end - start;

	raw->cut = length > DW_ARGS_MAX;
	length = dw_at_most(length, DW_ARGS_MAX);
	raw->length = length;
	if (length && !bpf_probe_read_user(raw->bytes, length, (void *)start))
		return 0;
	raw->length = 0;
	return -1;
}

DW_INLINE void dw_image_of(struct dw_image *image, struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	image->start = BPF_CORE_READ(leader, start_boottime);
	image->tgid = BPF_CORE_READ(leader, tgid);
	image->execs = BPF_CORE_READ(leader, self_exec_id);
}

/* The command line of a process outside dwatch's pid namespace is neither read nor kept. */
DW_INLINE bool dw_is_outside(struct task_struct *task)
{
	return dw_config.pidns &&
	       dw_pid_number((__u64)BPF_CORE_READ(task, thread_pid)) == DW_PID_OUTSIDE;
}

/* Keeps the running task's command line, for events that will name it when it is not running. */
DW_ROUTINE long dw_remember_args(void)
{
	struct dw_image image = {};

	if (!dw_config.caching || dw_is_outside((struct task_struct *)dw_current()))
		return 0;
	dw_image_of(&image, (struct task_struct *)dw_current());

	struct dw_args *raw = bpf_map_lookup_elem(&dw_cmdlines, &image);

	if (raw && raw->length)
		return 0;
	bpf_map_update_elem(&dw_cmdlines, &image, &dw_no_args, BPF_NOEXIST);
	raw = bpf_map_lookup_elem(&dw_cmdlines, &image);
	return raw ? dw_read_own_args(raw) : -1;
}

DW_ROUTINE long dw_raw_args(struct dw_args *raw, __u64 party)
{
	struct task_struct *task = dw_task_of(party);
	struct task_struct *current = bpf_get_current_task_btf();
	struct dw_image image = {};

	if (!raw || !party || (task && dw_is_outside(task)))
		return -1;
	if (task && dw_address(BPF_CORE_READ(task, mm)) == dw_address(current->mm) &&
	    !(BPF_CORE_READ(task, flags) & PF_KTHREAD) && !dw_read_own_args(raw))
		return 0;
	if (task)
		dw_image_of(&image, task);
	else
		bpf_probe_read_kernel(&image, sizeof(image), (void *)(party - DW_PARTY_SAVED));
#pragma unroll /* an older verifier loses count of an int that clang puts on the stack */
	for (int level = 0; level < DW_FORK_LEVELS; level++) {
		struct dw_args *kept = bpf_map_lookup_elem(&dw_cmdlines, &image);
		__u32 execs = image.execs;

		if (kept && kept->length)
			return bpf_probe_read_kernel(raw, sizeof(*raw), kept);
		/* A child that has not called exec has the command line of its parent. */
		if (!(BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC))
			break;
		task = BPF_CORE_READ(task, real_parent);
		dw_image_of(&image, task);
		if (image.execs != execs)
			break;
	}
	return -1;
}

DW_INLINE struct dw_args *dw_raw_area(struct dw_str *out)
{
	return (struct dw_args *)(out->b + DW_STR_MAX);
}

DW_CALLBACK long dw_cmdline_step(__u32 i, struct dw_str **where)
{
	struct dw_str *out = *where;

	return dw_args_step((struct dw_args_writer *)out->work, dw_raw_area(out), out->b,
			    dw_config.max_args);
}

/* The command line as text. Where it is not known the text is "[name]", and the party's identity is
 * put at DW_ARGS_WHO for user space to try. */
DW_ROUTINE long dw_cmdline(struct dw_str *out, __u64 party)
{
	if (!out)
		return -1;

	struct dw_who *who = (struct dw_who *)(out->b + DW_ARGS_WHO);
	struct dw_str *where = out;

	if (dw_raw_args(dw_raw_area(out), party) < 0) {
		dw_who(who, party);
		return dw_add(out, dw_add(out, dw_add(out, 0, "["), who->name), "]");
	}
	who->pid = 0;
	__builtin_memset(out->work, 0, sizeof(struct dw_args_writer));
	bpf_loop(DW_ARGS_STEPS, dw_cmdline_step, &where, 0);
	return 0;
}

DW_CALLBACK long dw_argv_step(__u32 i, struct dw_str **where)
{
	struct dw_str *out = *where;

	out->work[0] += dw_add(out, 0, dw_raw_area(out)->bytes + (out->work[0] & DW_ARGS_MASK)) + 1;
	return out->work[0] >= dw_raw_area(out)->length;
}

/* One argument, or the empty string. */
DW_ROUTINE long dw_argv(struct dw_str *out, __u64 party, __u64 index)
{
	if (!out)
		return -1;

	struct dw_args *raw = dw_raw_area(out);
	struct dw_str *where = out;

	out->b[0] = '\0';
	if (index >= DW_ARGS_MAX || dw_raw_args(raw, party) < 0)
		return 0;
	out->b[DW_STR_MAX + 8 + (raw->length & DW_ARGS_MASK)] = '\0';
	out->work[0] = 0;
	if (bpf_loop(index + 1, dw_argv_step, &where, 0) <= (long)index)
		out->b[0] = '\0';
	return 0;
}

/* dtrace.h - the subroutines and actions that D has for the sake of DTrace's scripts. */
#pragma once

#include "bpf/path.h"
#include "bpf/record.h"

DW_ROUTINE long dw_index(struct dw_str *text, struct dw_str *wanted, long start)
{
	return dw_search(text, wanted, start, 0);
}

DW_ROUTINE long dw_rindex(struct dw_str *text, struct dw_str *wanted, long start)
{
	return dw_search(text, wanted, start, 1);
}

/* The result's window holds the character while it is looked for. */
DW_INLINE long dw_from_char(struct dw_str *out, struct dw_str *text, long c, long backward)
{
	if (!out)
		return -1;
	out->b[0] = (char)c;
	out->b[1] = '\0';

	long at = (char)c ? dw_search(text, out, backward ? DW_STR_MAX : 0, backward) : -1;

	return dw_substr(out, text, at < 0 ? DW_STR_MAX : at, DW_STR_MAX);
}

DW_ROUTINE long dw_strchr(struct dw_str *out, struct dw_str *text, long c)
{
	return dw_from_char(out, text, c, 0);
}

DW_ROUTINE long dw_strrchr(struct dw_str *out, struct dw_str *text, long c)
{
	return dw_from_char(out, text, c, 1);
}

DW_CALLBACK long dw_case_step(__u32 i, struct dw_str **where)
{
	struct dw_str *out = *where;
	char *c = out->b + dw_at_most(i, DW_STR_MAX);

	if ((unsigned char)(*c - out->work[0]) < 26)
		*c ^= 'a' ^ 'A';
	return !*c;
}

/* Turns the case of the 26 letters from `first` on. */
DW_INLINE long dw_change_case(struct dw_str *out, struct dw_str *s, __u8 first)
{
	if (!out || !s)
		return -1;

	struct dw_str *where = out;

	bpf_probe_read_kernel_str(out->b, DW_STR_MAX, s->b);
	out->work[0] = first;
	return bpf_loop(DW_STR_MAX, dw_case_step, &where, 0);
}

DW_ROUTINE long dw_tolower(struct dw_str *out, struct dw_str *s)
{
	return dw_change_case(out, s, 'A');
}

DW_ROUTINE long dw_toupper(struct dw_str *out, struct dw_str *s)
{
	return dw_change_case(out, s, 'a');
}

struct dw_lineage {
	__u64 task;
	long pid, found;
};

DW_CALLBACK long dw_lineage_step(__u32 i, struct dw_lineage *l)
{
	struct task_struct *task = dw_task_of(l->task);
	__u64 saved = l->task - DW_PARTY_SAVED;
	long pid = task ? dw_pid_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
			: (__s32)dw_read64(saved + offsetof(struct dw_who, pid));

	l->found = pid == l->pid;
	if (!l->found && !task && pid > 0) {
		__u32 marks = dw_read64(saved + offsetof(struct dw_who, marks));

		if (!(marks & DW_MARK_HAS_PARENT))
			l->found = l->pid == dw_config.child && dw_config.child_mark
					   ? (marks & dw_config.child_mark) != 0
					   : -1;
	}
	l->task = dw_parent(l->task);
	return l->found || !l->task;
}

/* As in DTrace, a process counts as its own progeny. A saved party has the ancestors that were
 * saved with it. Without those only its mark can tell, or else the answer is -1. */
DW_ROUTINE long dw_progenyof(__u64 party, long pid)
{
	struct dw_lineage l = { party, pid, 0 };

	if (pid <= 0 || !party)
		return 0;
	bpf_loop(DW_PID_LIMIT, dw_lineage_step, &l, 0);
	return l.found;
}

/* By way of dw_directory_name(), the calls would nest deeper than the verifier allows. */
DW_ROUTINE long dw_cwd(struct dw_str *out, __u64 party)
{
	struct task_struct *task = dw_task_of(party);

	if (!task)
		return dw_add(out, 0, "");
	return dw_dentry_name(out, (__u64)BPF_CORE_READ(task, fs, pwd.mnt),
			      (__u64)BPF_CORE_READ(task, fs, pwd.dentry), party);
}

DW_ROUTINE long dw_rand(void)
{
	return bpf_get_prandom_u32() >> 1;
}

/* The kernel can signal only the running task, so that has to be the actor. Returns 0 if sent. */
DW_ROUTINE long dw_raise(struct dw_fire *fire, long number)
{
	if (!fire || !fire->actor ||
	    dw_member(fire->actor, DW_MEMBER_KEY) != dw_member(dw_current(), DW_MEMBER_KEY))
		return -1;
	return bpf_send_signal(number);
}

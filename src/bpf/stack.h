/* stack.h - the actor's stacks. Each routine returns a size or an id: see enum dw_stack_form. */
#pragma once

#include "bpf/python.h"

/* A provider whose actors are threads off their CPUs defines this as 1, and calls peek_ask(). */
#ifndef DW_TAKES_SLEEPERS_STACKS
#define DW_TAKES_SLEEPERS_STACKS 0
#endif

#define DW_SMALLEST_PAGE 4096ULL

struct dw_stack {
	struct dw_stack_head head;
	__u64 frames[DW_STACK_DEPTH];
};

/* The mappings and the Python frames are sent first, so their work space can be used again. */
union dw_user_stack {
	struct dw_code_walk walk;
	struct dw_python_walk python;
	struct dw_stack chain;
	struct {
		struct dw_stack_head head;
		struct dw_sleeper who;
	} sleeper;
	struct {
		struct dw_stack_head head;
		__u64 words[DW_STACK_COPY / sizeof(__u64)];
	} copy;
};

_Static_assert(sizeof(union dw_user_stack) == DW_USER_STACK_SIZE, "the walk must fit");

/* A saved party can be the running thread too. */
DW_ROUTINE long dw_is_running(__u64 party)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct dw_who *who = (struct dw_who *)(party - DW_PARTY_SAVED);

	if (!task->pid || !(party & DW_PARTY_SAVED))
		return task->pid && party == dw_current();
	return dw_read64((__u64)&who->image.start) == task->group_leader->start_boottime &&
	       (__u32)dw_read64((__u64)&who->image.execs) == (__u32)task->self_exec_id &&
	       (__s32)dw_read64((__u64)&who->tid) == dw_pid_number(dw_address(task->thread_pid));
}

DW_CALLBACK long dw_hash_frame_step(__u32 i, struct dw_stack **where)
{
	struct dw_stack *s = *where;

	s->head.id = dw_mix(s->head.id, s->frames[dw_at_most(i, DW_STACK_DEPTH - 1)]);
	return 0;
}

DW_ROUTINE long dw_hash_frames(struct dw_stack *s)
{
	struct dw_stack *where = s;

	if (!s)
		return 0;
	s->head.id = dw_mix(s->head.layout ^ s->head.python, s->head.kind + 1);
	return bpf_loop(s->head.size / sizeof(__u64), dw_hash_frame_step, &where, 0);
}

/* `task` is what the hook gave dw_fire(). Of a bystander's stack, user space keeps only the frames
 * of an interrupt. */
DW_STATIC_ROUTINE long dw_kernel_stack(struct dw_stack *s, struct dw_fire *fire, __u64 form,
				       void *ctx, struct task_struct *task)
{
	long size, is_running = dw_is_running(fire->actor);

	s->head.layout = s->head.python = 0;
	if (task &&
	    (form == DW_STACK_OF_SUBJECT || (!is_running && dw_address(task) == fire->actor))) {
		s->head.kind = form == DW_STACK_OF_SUBJECT ? DW_STACK_SLEEPER : DW_STACK_ASLEEP;
		size = bpf_get_task_stack(task, s->frames, sizeof(s->frames), 0);
	} else {
		s->head.kind = is_running ? DW_STACK_KERNEL : DW_STACK_BYSTANDER;
		size = bpf_get_stack(ctx, s->frames, sizeof(s->frames), 0);
	}
	s->head.size = size & ~(size >> 63);
	if (form != DW_STACK_ID)
		return (long)sizeof(s->head) + s->head.size;
	dw_hash_frames(s);
	s->head.header.time = dw_message_time(fire);
	return dw_send_once(&s->head, sizeof(*s));
}

/* Follows one frame pointer. During this walk, head.sp holds the size of a pointer. */
DW_CALLBACK long dw_chain_step(__u32 i, struct dw_stack **where)
{
	struct dw_stack *s = *where;
	__u64 word = dw_at_most(s->head.sp, sizeof(__u64)), fp = s->head.fp;
	__u64 *pc = &s->frames[dw_at_most(i + 1, DW_STACK_DEPTH - 1)];

	*pc = 0;
	if (fp % 4 || bpf_probe_read_user(&s->head.fp, word, (void *)fp) ||
	    bpf_probe_read_user(pc, word, (void *)(fp + word)) || !*pc)
		return 1;
	s->head.size += sizeof(__u64);
	return s->head.fp <= fp;
}

/* Copies a page at a time, since a read fails as a whole. A large buffer on the stack may have
 * pages that were never touched, which are left as zeroes. The copy stops at the top of the main
 * thread's stack. */
DW_CALLBACK long dw_copy_step(__u32 i, union dw_user_stack **where)
{
	struct mm_struct *mm = (void *)bpf_get_current_task_btf()->mm;
	struct dw_stack_head *head = &(*where)->copy.head;
	__u64 at = head->size, from = head->sp + at,
	      size = DW_SMALLEST_PAGE - from % DW_SMALLEST_PAGE;

	size = dw_at_most(dw_at_most(size, mm->start_stack - from), DW_SMALLEST_PAGE);
	if (!size || at > DW_STACK_COPY - DW_SMALLEST_PAGE)
		return 1;
	bpf_probe_read_user((char *)(*where)->copy.words + at, size, (void *)from);
	head->size += size;
	return 0;
}

struct dw_stack_scan {
	union dw_user_stack *stack;
	__u64 program, program_size, libraries, libraries_size;
};

/* Only user space can unwind a copy of the stack, so its id is a hash of every word that points
 * into code. That includes all return addresses. Stale words can give one stack several ids; user
 * space merges those rows by their text. */
DW_CALLBACK long dw_stack_scan_step(__u32 i, struct dw_stack_scan *s)
{
	__u64 word = s->stack->copy.words[dw_at_most(i, DW_STACK_COPY / sizeof(__u64) - 1)];

	if (word - s->program <= s->program_size || word - s->libraries <= s->libraries_size)
		s->stack->copy.head.id = dw_mix(s->stack->copy.head.id + i, word);
	return 0;
}

DW_INLINE void dw_hash_stack_copy(union dw_user_stack *u, struct mm_struct *mm)
{
	const struct dw_sent *sent = dw_sent_slot(u->copy.head.layout);
	struct dw_stack_scan s = { u, mm->start_code, mm->end_code - mm->start_code, 0, ~0ULL };

	if (sent && sent->id == u->copy.head.layout) {
		s.libraries = sent->low;
		s.libraries_size = sent->high - sent->low;
	}
	bpf_loop(u->copy.head.size / sizeof(__u64), dw_stack_scan_step, &s, 0);
}

/* Frame pointers are the only way to unwind 32-bit code. They also go into the id, to tell stacks
 * in JIT code apart. */
DW_ROUTINE long dw_read_user_stack(union dw_user_stack *u, __u64 wants_id)
{
	if (!u)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct dw_stack_head *head = &u->chain.head;
	void *where = u;

	head->pc = u->chain.frames[0] = dw_program_counter(regs);
	head->fp = dw_user_fp(regs);
	head->sp = dw_user_word(regs);
	head->size = sizeof(__u64);
	if (wants_id || head->sp != sizeof(__u64))
		bpf_loop(DW_STACK_DEPTH - 1, dw_chain_step, &where, 0);
	dw_hash_frames(&u->chain);
	if (head->sp != sizeof(__u64))
		return 0;
	head->kind = DW_STACK_USER_COPY;
	head->fp = dw_user_fp(regs);
	head->sp = dw_user_sp(regs);
	head->link = dw_user_link(regs);
	head->size = 0;
	bpf_loop(DW_STACK_COPY / DW_SMALLEST_PAGE + 1, dw_copy_step, &where, 0);
	if (wants_id)
		dw_hash_stack_copy(u, (void *)task->mm);
	return 0;
}

/* Whether the actor is a task in our pid namespace that is off its CPU, and has user code. */
DW_INLINE bool dw_is_sleeper(__u64 actor)
{
	struct task_struct *task = (struct task_struct *)actor;

	return DW_TAKES_SLEEPERS_STACKS && !(actor & DW_PARTY_SAVED) && BPF_CORE_READ(task, mm) &&
	       !(BPF_CORE_READ(task, flags) & PF_KTHREAD) && dw_time_off_cpu(task) &&
	       dw_pid_number((__u64)BPF_CORE_READ(task, thread_pid)) != DW_PID_OUTSIDE;
}

/* Reading another's memory can block, so that is left to user space. The id is the same for as long
 * as the thread sleeps on. */
DW_INLINE void dw_note_sleeper(union dw_user_stack *u, struct dw_fire *fire)
{
	struct task_struct *task = (struct task_struct *)fire->actor;
	struct dw_stack_head *head = &u->sleeper.head;
	struct dw_sleeper *who = &u->sleeper.who;

	dw_find_user_place(&who->place, fire->actor);
	who->tid = dw_pid_number((__u64)BPF_CORE_READ(task, thread_pid));
	who->time = bpf_ktime_get_ns();
	head->kind = DW_STACK_USER_ASLEEP;
	head->size = sizeof(*who);
	head->id = dw_mix(dw_mix(dw_mix(head->layout, who->tid), who->place.started),
			  who->place.time_off_cpu);
}

DW_INLINE __u64 dw_python_of(union dw_user_stack *u, struct dw_fire *fire, __u64 layout)
{
	const struct dw_sent *sent = dw_sent_slot(layout);

	if (!sent || sent->id != layout || !sent->has_python)
		return 0;
	return dw_python_stack(&u->python, dw_message_time(fire));
}

DW_ROUTINE long dw_user_stack(union dw_user_stack *u, struct dw_fire *fire, __u64 form,
			      __u64 address)
{
	if (!u || !fire)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_stack_head *head = &u->chain.head;
	bool is_running = dw_is_running(fire->actor);
	bool has_memory = is_running && dw_address(task->mm) && !(task->flags & PF_KTHREAD);
	bool is_sleeper = !is_running && dw_is_sleeper(fire->actor);
	__u64 layout = 0;

	if (has_memory || is_sleeper)
		layout = dw_code_layout(&u->walk, fire, is_sleeper ? fire->actor : dw_current());
	head->python =
		has_memory && form != DW_STACK_ADDRESS_ID ? dw_python_of(u, fire, layout) : 0;
	head->layout = layout;
	head->kind = DW_STACK_USER;
	head->size = 0;
	if (form == DW_STACK_ADDRESS_ID) {
		u->chain.frames[0] = address;
		head->size = sizeof(__u64);
		dw_hash_frames(&u->chain);
	} else if (is_sleeper) {
		dw_note_sleeper(u, fire);
	} else if (has_memory && dw_program_counter((struct pt_regs *)bpf_task_pt_regs(task))) {
		dw_read_user_stack(u, form == DW_STACK_ID);
	} else {
		head->kind = fire->actor && !is_running ? DW_STACK_ELSEWHERE : DW_STACK_NO_USER;
		dw_hash_frames(&u->chain);
	}
	if (form != DW_STACK_WHOLE || is_sleeper) {
		head->header.time = dw_message_time(fire);
		dw_send_once(head, sizeof(*u));
	}
	return (long)(form == DW_STACK_WHOLE ? sizeof(*head) + head->size : head->id);
}

/* python.h - sends the Python frames of the running thread. */
#pragma once

#include "bpf/mapping.h"
#include "bpf/python_walk.h"
#include "bpf/user_place.h"

DW_INLINE long dw_python_read(struct dw_python_walk *w, void *out, __u64 size, __u64 address)
{
	return bpf_probe_read_user(out, size, (void *)address);
}

DW_INLINE int dw_python_is_new(struct dw_python_walk *w)
{
	return !dw_was_sent(w->code.head.id);
}

DW_INLINE void dw_python_send_code(struct dw_python_walk *w)
{
	dw_send_once(&w->code.head, sizeof(w->code));
}

DW_CALLBACK long dw_python_search_callback(__u32 i, struct dw_python_walk **w)
{
	return dw_python_search_step(*w, i);
}

DW_CALLBACK long dw_python_frame_callback(__u32 i, struct dw_python_walk **w)
{
	return dw_python_frame_step(*w);
}

/* Returns the id of the thread's struct dw_python_stack, or 0. Its state is looked for first where
 * it was last found. */
DW_ROUTINE long dw_python_stack(struct dw_python_walk *w, __u64 time)
{
	struct dw_python_walk *where = w;

	if (!w)
		return 0;
	dw_find_user_place(&w->place, dw_current());

	struct dw_sent *memo = dw_sent_slot(dw_mix(w->place.started, w->place.thread_pointer));

	if (!memo)
		return 0;
	dw_python_begin(w);
	if (!dw_python_try(w, memo->python_state))
		bpf_loop(DW_PYTHON_SEARCH_STEPS, dw_python_search_callback, &where, 0);
	if (!w->state)
		return 0;
	memo->python_state = w->state;
	w->stack.head.header.time = w->code.head.header.time = time;
	bpf_loop(DW_PYTHON_STEPS, dw_python_frame_callback, &where, 0);
	dw_python_end(w);
	return dw_send_once(&w->stack.head, sizeof(w->stack));
}

/* D's runs_python(). */
DW_ROUTINE long dw_runs_python(__u64 party)
{
	struct task_struct *task = dw_task_of(party);

	return dw_is_python(BPF_CORE_READ(task, mm, exe_file));
}

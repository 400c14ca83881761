/* python_walk.h - finds a thread's Python frames in its memory, without help from user space.
 *
 * The hooks run these steps for the running thread, and src/resolve for one that sleeps. Each of
 * the two defines the functions that are only declared here.
 *
 * The interpreter passes the thread's PyThreadState from call to call, so a pointer to it lies in a
 * register or on the stack. It is known by the thread's id inside it, and by frames that lead to a
 * code object. All of this memory is hostile, and may be in the middle of a change. */
#pragma once

#include "bpf/python_abi.h"

#ifndef __bpf__
#define DW_ROUTINE static __attribute__((unused))
#define DW_INLINE static inline
#define dw_at_most(value, most) ((value) < (most) ? (value) : (most))
#endif

#define DW_PYTHON_STEPS (2 * DW_STACK_DEPTH) /* not every frame is a function's */
#define DW_PYTHON_FIRST_ID 136		     /* the lowest place of thread_id in any shape */
#define DW_PYTHON_IDS 8
#define DW_PYTHON_INTERP 16
#define DW_PYTHON_CODE_WORDS 20
#define DW_PYTHON_GIL_SIZE 208 /* from last_holder on, with room for arm64's larger mutexes */
#define DW_PYTHON_REFERENCE_TAG 3ULL
#define DW_PYTHON_NEARBY 4096ULL /* a pthread_t lies this near below the thread pointer */
#define DW_PYTHON_PAGE 4096ULL

/* Offsets in bytes, under CPython's names. They are the same on x86-64 and arm64. */
struct dw_python_shape {
	__u16 thread_id, frame;	   /* in PyThreadState */
	__u16 has_cframe, current; /* whether `frame` leads to a _PyCFrame first, and in that */
	__u16 previous, code, instruction;   /* in a frame */
	__u16 has_lasti;		     /* in place of a pointer to the instruction */
	__u16 type;			     /* in any object; a size and a hash follow it */
	__u16 first_line, file, name, lines; /* in a code object */
	__u16 gil, last_holder; /* a pointer in the interpreter, and the way from there */
	__u16 collecting;	/* in the interpreter */
};

static const struct dw_python_shape dw_python_shapes[DW_PYTHON_SHAPES] = {
	[DW_PYTHON_3_9] = { 176, 24, 0, 0, 24, 32, 96, 1, 8, 40, 104, 112, 120, 16, 360, 816 },
	[DW_PYTHON_3_11] = { 152, 56, 1, 8, 48, 32, 56, 0, 8, 72, 112, 128, 136, 40, 368, 848 },
	[DW_PYTHON_3_12] = { 136, 56, 1, 0, 8, 0, 56, 0, 8, 68, 112, 128, 136, 384, 8, 312 },
	[DW_PYTHON_3_13] = { 152, 72, 0, 0, 8, 0, 56, 0, 8, 68, 112, 128, 136, 16, 8, 7600 },
	[DW_PYTHON_3_13_FREE] = { 152, 72, 0, 0, 8, 0, 56, 0, 24, 84, 128, 144, 152, 16, 16, 7600 },
	[DW_PYTHON_3_15] = { 176, 72, 0, 0, 8, 0, 56, 0, 8, 68, 112, 128, 136, 16, 8, 7512 },
};

struct dw_python_walk {
	struct dw_user_place place; /* all that has to be filled in */

	struct dw_python_shape shape;
	__u64 state, frame, code_type; /* the state is 0 until it is found */
	__u64 count, word;
	__u64 ids[DW_PYTHON_IDS], code_words[DW_PYTHON_CODE_WORDS];
	struct dw_python_stack stack;
	struct dw_python_code code;
};

/* Reads the thread's memory, and returns 0. If it cannot, it fills `out` with zeroes. */
DW_INLINE long dw_python_read(struct dw_python_walk *w, void *out, __u64 size, __u64 address);

/* Whether user space lacks `w->code`, of which only the id is filled in so far. */
DW_INLINE int dw_python_is_new(struct dw_python_walk *w);
DW_INLINE void dw_python_send_code(struct dw_python_walk *w);

DW_INLINE __u64 dw_python_word(struct dw_python_walk *w, __u64 address)
{
	dw_python_read(w, &w->word, sizeof(w->word), address);
	return w->word;
}

DW_INLINE __u64 dw_python_code_of(struct dw_python_walk *w)
{
	return dw_python_word(w, w->frame + w->shape.code) & ~DW_PYTHON_REFERENCE_TAG;
}

/* Returns whether the state has this shape and a frame, and then keeps both. */
DW_ROUTINE long dw_python_try_shape(struct dw_python_walk *w, __u64 state, __u64 index)
{
	if (!w || index >= DW_PYTHON_SHAPES)
		return 0;

	const struct dw_python_shape *s = &dw_python_shapes[index];
	__u64 id = w->ids[(__u64)(s->thread_id - DW_PYTHON_FIRST_ID) / sizeof(id) % DW_PYTHON_IDS];
	const __u64 code = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24, with_its_end = (1ULL << 40) - 1;

	if (!id || w->place.thread_pointer - id >= DW_PYTHON_NEARBY)
		return 0;
	w->shape = *s;
	w->frame = dw_python_word(w, state + s->frame);
	if (s->has_cframe)
		w->frame = dw_python_word(w, w->frame + s->current);
	w->code_type = dw_python_word(w, dw_python_code_of(w) + s->type);

	__u64 type_name = dw_python_word(w, w->code_type + s->type + 2 * sizeof(__u64));

	if ((dw_python_word(w, type_name) & with_its_end) != code)
		return 0;
	w->state = state;
	w->stack.shape = (__u32)index;
	return 1;
}

/* Returns whether this word points to the thread's state. */
DW_ROUTINE long dw_python_try(struct dw_python_walk *w, __u64 word)
{
	if (!w || word % sizeof(word) || word < 1 << 20 || word >> 48 ||
	    word - w->place.sp < DW_STACK_COPY ||
	    dw_python_read(w, w->ids, sizeof(w->ids), word + DW_PYTHON_FIRST_ID))
		return 0;
	for (__u64 i = 0; i < DW_PYTHON_SHAPES; i++)
		if (dw_python_try_shape(w, word, i))
			return 1;
	return 0;
}

#define DW_PYTHON_SEARCH_STEPS (DW_USER_REGISTERS + DW_STACK_COPY / sizeof(__u64))

/* Tries one register, or else one word of the stack. Returns 1 when the search is over. */
DW_INLINE long dw_python_search_step(struct dw_python_walk *w, __u64 i)
{
	if (i < DW_USER_REGISTERS)
		return dw_python_try(w, w->place.registers[dw_at_most(i, DW_USER_REGISTERS - 1)]) !=
		       0;
	return dw_python_read(w, &w->word, sizeof(w->word),
			      w->place.sp + (i - DW_USER_REGISTERS) * sizeof(__u64)) ||
	       dw_python_try(w, w->word);
}

DW_INLINE __u64 dw_python_code_word(const struct dw_python_walk *w, __u64 offset)
{
	__u64 index = offset / sizeof(__u64);

	return w->code_words[dw_at_most(index, DW_PYTHON_CODE_WORDS - 1)];
}

/* A short object may end where the mapping does. */
DW_INLINE void dw_python_read_text(struct dw_python_walk *w, char *out, __u64 room, __u64 address)
{
	__u64 size = DW_PYTHON_PAGE - address % DW_PYTHON_PAGE;

	if (dw_python_read(w, out, room, address))
		dw_python_read(w, out, dw_at_most(size, room), address);
}

/* Returns the id of the code object that is in `code_words`, and sends it if need be. Its memory
 * may be used again for another, so the id is of its content too. */
DW_ROUTINE long dw_python_note_code(struct dw_python_walk *w)
{
	if (!w)
		return 0;

	const struct dw_python_shape *s = &w->shape;
	__u64 name = dw_python_code_word(w, s->name), file = dw_python_code_word(w, s->file);
	__u64 lines = dw_python_code_word(w, s->lines) + s->type + sizeof(__u64);
	__u64 size = dw_python_word(w, lines), id = dw_mix(dw_mix(name, file), lines);

	w->code.first_line =
		(__u32)(dw_python_code_word(w, s->first_line) >> s->first_line % 8 * 8);
	id = dw_mix(dw_mix(id, size), w->code.first_line);
	id = dw_mix(id, dw_python_word(w, name + s->type + 2 * sizeof(__u64)));
	id = dw_mix(id, dw_python_word(w, file + s->type + 2 * sizeof(__u64)));
	w->code.head.id = id;
	if (!dw_python_is_new(w))
		return (long)id;
	dw_python_read_text(w, w->code.name, sizeof(w->code.name), name);
	dw_python_read_text(w, w->code.file, sizeof(w->code.file), file);
	size = dw_at_most(size, sizeof(w->code.lines));
	if (dw_python_read(w, w->code.lines, size, lines + 2 * sizeof(__u64)))
		size = 0;
	w->code.head.kind = DW_STACK_PYTHON_CODE;
	w->code.head.size = sizeof(w->code) - sizeof(w->code.head) - sizeof(w->code.lines) + size;
	dw_python_send_code(w);
	return (long)id;
}

/* Without the GIL, 3.14 gives each thread a copy of the bytecode. The first in the code object's
 * list of them is its own. Returns how far this frame's copy is from that one. */
DW_ROUTINE long dw_python_copy_distance(struct dw_python_walk *w, __u64 code)
{
	const __u64 co_tlbc = 224, tlbc_index = 72, word = sizeof(__u64);

	if (!w || w->stack.shape != DW_PYTHON_3_13_FREE)
		return 0;

	__u64 copies = dw_python_word(w, code + co_tlbc) + word, own = dw_python_word(w, copies);
	__u64 index = (__u32)dw_python_word(w, w->frame + tlbc_index);

	return own == code + co_tlbc + word ? (long)(dw_python_word(w, copies + index * word) - own)
					    : 0;
}

/* Notes one frame, and moves to its caller. Returns 1 at the end. */
DW_INLINE long dw_python_frame_step(struct dw_python_walk *w)
{
	const struct dw_python_shape *s = &w->shape;
	__u64 code = w->frame ? dw_python_code_of(w) : 0, count = w->count;

	if (!w->frame || count >= DW_STACK_DEPTH ||
	    dw_python_read(w, w->code_words, sizeof(w->code_words), code))
		return 1;
	if (dw_python_code_word(w, s->type) == w->code_type) {
		struct dw_python_frame *f = &w->stack.frames[dw_at_most(count, DW_STACK_DEPTH - 1)];

		f->position = dw_python_word(w, w->frame + s->instruction);
		if (s->has_lasti)
			f->position = (__u32)f->position |
				      dw_python_word(w, w->frame + s->instruction + 8) << 32;
		else
			f->position -= code + dw_python_copy_distance(w, code);
		f->code = dw_python_note_code(w);
		w->stack.head.id = dw_mix(dw_mix(w->stack.head.id, f->code), f->position);
		w->count++;
	}
	w->frame = dw_python_word(w, w->frame + s->previous);
	return 0;
}

/* A thread that waits for the GIL sleeps on a futex inside it. */
DW_INLINE __u32 dw_python_gil_flags(struct dw_python_walk *w)
{
	__u64 interpreter = dw_python_word(w, w->state + DW_PYTHON_INTERP);
	__u64 holder = dw_python_word(w, interpreter + w->shape.gil) + w->shape.last_holder;

	if (dw_python_word(w, holder) != w->state ||
	    (__u32)dw_python_word(w, holder + sizeof(__u64)) != 1)
		return w->place.argument - holder < DW_PYTHON_GIL_SIZE ? DW_PYTHON_AWAITS_GIL : 0;
	if ((__u32)dw_python_word(w, interpreter + w->shape.collecting) == 1)
		return DW_PYTHON_HOLDS_GIL | DW_PYTHON_COLLECTS;
	return DW_PYTHON_HOLDS_GIL;
}

DW_INLINE void dw_python_begin(struct dw_python_walk *w)
{
	w->state = w->count = w->stack.head.id = 0;
}

/* Completes `w->stack`, once the frames have been walked. */
DW_INLINE void dw_python_end(struct dw_python_walk *w)
{
	struct dw_python_stack *s = &w->stack;

	s->flags = dw_python_gil_flags(w) | (w->frame ? DW_PYTHON_IS_CUT : 0);
	s->head.id = dw_mix(s->head.id, s->flags);
	s->head.kind = DW_STACK_PYTHON;
	s->head.size =
		(__u32)(sizeof(s->shape) + sizeof(s->flags) + w->count * sizeof(s->frames[0]));
}

#ifndef __bpf__
/* All the steps, where a loop needs no callback. Returns whether the thread has Python frames. */
static inline int dw_python_walk(struct dw_python_walk *w)
{
	dw_python_begin(w);
	for (__u64 i = 0; i < DW_PYTHON_SEARCH_STEPS && !dw_python_search_step(w, i); i++)
		continue;
	if (!w->state)
		return 0;
	for (int i = 0; i < DW_PYTHON_STEPS && !dw_python_frame_step(w); i++)
		continue;
	dw_python_end(w);
	return 1;
}
#endif

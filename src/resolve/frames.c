#include "resolve/frames.h"

#include "bpf/python_abi.h"
#include "fact/frames.h"
#include "resolve/user_frames.h"
#include "system/symbols/symbols.h"

#define MAX_PLUMBING 12
#define LEFT_CPU "not running: where it left the CPU"
#define NOT_RUNNING "no stack: it was not running"

/* The frames between a probe's site and our hook. */
static const char *const plumbing[] = {
	"bpf_prog_",	  "bpf_trace_run",  "__bpf_trace_",	 "__traceiter_",
	"bpf_trampoline", "bpf_get_stack",  "__bpf_get_stack",	 "bpf_get_task_stack",
	"bpf_loop",	  "trace_call_bpf", "bpf_iter_run_prog", NULL,
};

/* Below these lie the frames of whoever was interrupted. */
static const char *const interrupt_entries[] = {
	"asm_sysvec_", "asm_common_interrupt", "asm_exc_nmi",  "el1h_64_irq",
	"el0t_64_irq", "handle_softirqs",      "__do_softirq", NULL,
};

static bool starts_with_any(const char *const *prefixes, const char *name)
{
	for (; *prefixes; prefixes++)
		if (starts_with(name, *prefixes))
			return true;
	return false;
}

static bool is_among(const char *const *prefixes, uint64_t address)
{
	struct symbol s;

	return symbol_at(address, &s) && starts_with_any(prefixes, s.name);
}

bool frame_is_plumbing(const char *name)
{
	return starts_with_any(plumbing, name);
}

/* A call that never returns can end its function, and so "return" into the next one. */
static void add_kernel_frame(struct frame_list *l, uint64_t address, bool is_return)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	struct symbol s;

	address -= is_return && symbol_at(address, &s) && s.start == address;
	if (l->is_for_fact) {
		symbol_add_function(&name, address);
		frames_add(l->frames, buf_text(&name), "", MODULE_KERNEL);
	} else {
		symbol_add_place(l->frames, address);
	}
	buf_add_char(l->frames, '\0');
}

static void add_kernel(struct stack *s, bool is_for_fact, unsigned kind, const uint64_t *frames,
		       size_t count)
{
	struct frame_list l = { kind == DW_STACK_SLEEPER ? &s->sleeper : &s->kernel, is_for_fact };
	size_t first = 0, end = count;

	for (size_t i = 0; i < MIN(count, MAX_PLUMBING) && !is_among(interrupt_entries, frames[i]);
	     i++)
		if (is_among(plumbing, frames[i]))
			first = i + 1;
	if (kind == DW_STACK_BYSTANDER) {
		for (end = first; end < count && !is_among(interrupt_entries, frames[end]);)
			end++;
		end = end < count ? end + 1 : first;
		s->note = end > first ? "in an interrupt" : NOT_RUNNING;
	} else if (kind == DW_STACK_ASLEEP) {
		s->note = count ? LEFT_CPU ", without user frames"
				: "no stack: it was running on another CPU";
	}
	for (size_t i = first; i < end; i++)
		add_kernel_frame(&l, frames[i], i > first);
	if (end == DW_STACK_DEPTH)
		frame_list_cut(&l);
}

/* Cuts the frames that start at `from`. */
static void keep_innermost(struct buf *frames, size_t from, unsigned depth)
{
	if (!depth)
		return;
	for (; depth && from < frames->length; depth--)
		from += strlen(frames->data + from) + 1;
	frames->length = from;
}

/* `user` is where the user frames go, and says in which form all do. */
static void decode(struct stack *s, struct frame_list *user, const char *bytes, size_t length,
		   unsigned depth)
{
	size_t kernel_from = s->kernel.length, user_from = s->user.length;
	struct unwound_stack u;
	struct dw_stack_head h;

	s->is_asked_for = true;
	if (length < sizeof(h))
		return;
	memcpy(&h, bytes, sizeof(h));
	h.size = (uint32_t)MIN(h.size, length - sizeof(h));
	u.head = h;
	if (h.kind <= DW_STACK_SLEEPER) {
		size_t count = MIN(h.size, sizeof(u.frames)) / sizeof(u.frames[0]);

		memcpy(u.frames, bytes + sizeof(h), count * sizeof(u.frames[0]));
		add_kernel(s, user->is_for_fact, h.kind, u.frames, count);
	}
	if (is_user_stack(&h))
		stack_store_unwind(&h, bytes + sizeof(h), &u);
	if (u.head.kind == DW_STACK_UNWOUND)
		user_frames_add(user, &u);
	if (u.head.kind == DW_STACK_UNWOUND && s->note && starts_with(s->note, LEFT_CPU))
		s->note = LEFT_CPU;
	if (u.head.kind == DW_STACK_ELSEWHERE && !s->note)
		s->note = NOT_RUNNING;
	keep_innermost(&s->kernel, kernel_from, depth);
	keep_innermost(&s->user, user_from, depth);
}

void stack_decode(struct stack *s, const char *bytes, size_t length, unsigned depth)
{
	struct frame_list user = { &s->user };
	struct dw_stack_head h = { 0 };

	memcpy(&h, bytes, MIN(length, sizeof(h)));

	const struct dw_stack_head *read =
		h.kind == DW_STACK_USER_ASLEEP ? stack_store_stack(h.id) : NULL;

	if (read) {
		bytes = (const char *)read;
		length = sizeof(*read) + read->size;
	}
	decode(s, &user, bytes, length, depth);
	if (user.advice)
		s->advice = user.advice;
	if (user.python_flags & DW_PYTHON_AWAITS_GIL)
		s->gil = NOTE_AWAITS_GIL;
	if (user.python_flags & DW_PYTHON_HOLDS_GIL)
		s->gil = NOTE_HOLDS_GIL;
}

void stack_render_frames(struct buf *out, const struct deferred_value *v)
{
	const struct dw_stack_head *h = stack_store_stack(v->number);
	CLEANUP(stack_free) struct stack s = { 0 };
	struct frame_list user = { &s.user, true };

	if (h)
		decode(&s, &user, (const char *)h, sizeof(*h) + h->size, v->depth);
	if (user.python_flags & DW_PYTHON_HOLDS_GIL)
		frames_add_note(out, NOTE_HOLDS_GIL);
	if (user.python_flags & DW_PYTHON_AWAITS_GIL)
		frames_add_note(out, NOTE_AWAITS_GIL);
	if (user.python_flags & DW_PYTHON_COLLECTS)
		frames_add_note(out, NOTE_COLLECTS);
	if (user.advice)
		frames_add_note(out, user.advice);
	each_frame(frame, s.kernel.length ? &s.kernel : &s.user)
		buf_add_text(out, frame);
}

void stack_render(struct buf *out, const struct deferred_value *v)
{
	const struct dw_stack_head *h = stack_store_stack(v->number);
	CLEANUP(stack_free) struct stack s = { .note = h ? NULL : "unknown" };

	if (h)
		stack_decode(&s, (const char *)h, sizeof(*h) + h->size, v->depth);

	const struct buf *frames = s.kernel.length ? &s.kernel : &s.user;

	each_frame(frame, frames)
		buf_printf(out, "%s%s", frame == frames->data ? "" : " < ", frame);
	if (s.note || !frames->length)
		buf_printf(out, "%s(%s)", frames->length ? " " : "", s.note ? s.note : "no stack");
}

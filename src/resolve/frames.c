#include "resolve/frames.h"

#include "fact/frames.h"
#include "resolve/stack_store.h"
#include "system/symbols/symbols.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_PLUMBING 12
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

/* For a fact, each frame is a line of fact/frames.h before its NUL. */
struct decoding {
	struct stack *stack;
	bool is_for_fact;
};

static bool is_among(const char *const *prefixes, uint64_t address)
{
	struct symbol s;

	if (symbol_at(address, &s))
		for (; *prefixes; prefixes++)
			if (starts_with(s.name, *prefixes))
				return true;
	return false;
}

static void add_cut(const struct decoding *d, struct buf *frames)
{
	if (d->is_for_fact)
		frames_add_note(frames, FRAMES_CUT);
	else
		buf_add_text(frames, FRAMES_CUT);
	buf_add_char(frames, '\0');
}

/* A call that never returns can end its function, and so "return" into the next one. */
static void add_kernel_frame(const struct decoding *d, struct buf *out, uint64_t address,
			     bool is_return)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	struct symbol s;

	address -= is_return && symbol_at(address, &s) && s.start == address;
	if (d->is_for_fact) {
		symbol_add_function(&name, address);
		frames_add(out, buf_text(&name), "", MODULE_KERNEL);
	} else {
		symbol_add_place(out, address);
	}
	buf_add_char(out, '\0');
}

static void add_kernel(const struct decoding *d, unsigned kind, const uint64_t *frames,
		       size_t count)
{
	struct stack *s = d->stack;
	struct buf *out = kind == DW_STACK_SLEEPER ? &s->sleeper : &s->kernel;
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
		s->note = count ? "not running: where it left the CPU, without user frames"
				: "no stack: it was running on another CPU";
	}
	for (size_t i = first; i < end; i++)
		add_kernel_frame(d, out, frames[i], i > first);
	if (end == DW_STACK_DEPTH)
		add_cut(d, out);
}

/* "main+0x1c (/bin/x)", "/bin/x+0x113c" or "0x7f3a1c00113c"; or, if `bare`, "main". */
static void add_site(struct buf *out, const struct code_site *at, bool bare)
{
	struct elf_function f;

	if (!at->area) {
		buf_printf(out, "0x%" PRIx64, at->address);
	} else if (!at->elf || !elf_function_at(at->elf, at->inside, &f)) {
		buf_printf(out, "%s+0x%" PRIx64, mapped_path(at->area->file), at->offset);
	} else if (bare) {
		buf_add_text(out, f.name);
	} else {
		buf_add_text(out, f.name);
		if (at->offset != f.offset)
			buf_printf(out, "+0x%" PRIx64, at->offset - f.offset);
		buf_printf(out, " (%s)", mapped_path(at->area->file));
	}
}

static void add_site_to_fact(struct buf *out, const struct code_site *at)
{
	const char *module = at->area ? basename(mapped_path(at->area->file)) : MODULE_JIT;
	char unnamed[DW_MAPPING_PATH + 32];
	struct elf_function f;
	bool has_name = at->elf && elf_function_at(at->elf, at->inside, &f);

	if (!at->area)
		snprintf(unnamed, sizeof(unnamed), "0x%" PRIx64, at->address);
	else if (!has_name)
		snprintf(unnamed, sizeof(unnamed), "%s+0x%" PRIx64, module,
			 at->elf ? elf_function_start(at->elf, at->inside) : at->offset);
	frames_add(out, has_name ? f.name : unnamed, "", module);
}

static void add_user_frame(const struct decoding *d, uint64_t layout, uint64_t address,
			   bool is_return)
{
	struct code_site at = stack_store_locate(layout, address, is_return);

	if (d->is_for_fact)
		add_site_to_fact(&d->stack->user, &at);
	else
		add_site(&d->stack->user, &at, false);
	buf_add_char(&d->stack->user, '\0');
}

/* Code without frame pointers leaves data in the chain. What lies outside every file is kept only
 * on the way to a frame that does not, as a JIT's code is. */
static void add_chain(const struct decoding *d, uint64_t layout, const uint64_t *frames,
		      size_t count)
{
	while (count > 1 && !stack_store_area(layout, frames[count - 1] - 1))
		count--;
	for (size_t i = 0; i < count; i++)
		add_user_frame(d, layout, frames[i], i > 0);
	if (count == DW_STACK_DEPTH)
		add_cut(d, &d->stack->user);
}

static void add_unwound(const struct decoding *d, uint64_t layout, const uint64_t *frames,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (frames[i] == FRAME_IS_CUT)
			add_cut(d, &d->stack->user);
		else
			add_user_frame(d, layout, frames[i] & ~FRAME_IS_RETURN,
				       frames[i] & FRAME_IS_RETURN);
	}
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

static void decode(const struct decoding *d, const char *bytes, size_t length, unsigned depth)
{
	struct stack *s = d->stack;
	size_t kernel_from = s->kernel.length, user_from = s->user.length;
	uint64_t frames[DW_STACK_DEPTH];
	struct dw_stack_head h;

	s->is_asked_for = true;
	if (length < sizeof(h))
		return;
	memcpy(&h, bytes, sizeof(h));
	h.size = (uint32_t)MIN(h.size, length - sizeof(h));

	size_t count = MIN(h.size, sizeof(frames)) / sizeof(frames[0]);

	memcpy(frames, bytes + sizeof(h), count * sizeof(frames[0]));
	if (h.kind <= DW_STACK_SLEEPER)
		add_kernel(d, h.kind, frames, count);
	else if (h.kind == DW_STACK_USER)
		add_chain(d, h.layout, frames, count);
	else if (h.kind == DW_STACK_USER_COPY)
		add_unwound(d, h.layout, frames, stack_store_unwind(&h, bytes + sizeof(h), frames));
	else if (h.kind == DW_STACK_UNWOUND)
		add_unwound(d, h.layout, frames, count);
	else if (h.kind == DW_STACK_ELSEWHERE && !s->note)
		s->note = NOT_RUNNING;
	keep_innermost(&s->kernel, kernel_from, depth);
	keep_innermost(&s->user, user_from, depth);
}

void stack_decode(struct stack *s, const char *bytes, size_t length, unsigned depth)
{
	decode(&(struct decoding){ s }, bytes, length, depth);
}

void stack_render_frames(struct buf *out, const struct deferred_value *v)
{
	const struct dw_stack_head *h = stack_store_stack(v->number);
	CLEANUP(stack_free) struct stack s = { 0 };

	if (h)
		decode(&(struct decoding){ &s, true }, (const char *)h, sizeof(*h) + h->size,
		       v->depth);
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

void stack_render_function(struct buf *out, const struct deferred_value *v)
{
	const struct dw_stack_head *h = stack_store_stack(v->number);

	if (!h) {
		buf_add_text(out, "(unknown)");
		return;
	}

	struct code_site at = stack_store_locate(h->layout, *(const __u64 *)(h + 1), false);

	add_site(out, &at, true);
}

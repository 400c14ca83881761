#include "system/symbols/unwind.h"

/* Where a signal's frame has the registers. */
#ifdef __aarch64__
#define SIGNAL_FP 544
#define SIGNAL_LINK 552
#define SIGNAL_SP 560
#define SIGNAL_PC 568
#define ADDRESS_BITS (~0ULL >> 16) /* the top bits may hold a pointer authentication code */
#else
#define SIGNAL_FP 120
#define SIGNAL_SP 160
#define SIGNAL_PC 168
#define ADDRESS_BITS (~0ULL)
#endif

static bool read_stack_word(const struct unwind_state *s, uint64_t address, uint64_t *value)
{
	if (s->size < sizeof(*value) || address - s->start > s->size - sizeof(*value))
		return false;
	memcpy(value, s->copy + (address - s->start), sizeof(*value));
	return true;
}

static bool step_signal_frame(struct unwind_state *s)
{
	s->is_return = false;
#ifdef SIGNAL_LINK
	read_stack_word(s, s->sp + SIGNAL_LINK, &s->link);
#endif
	return read_stack_word(s, s->sp + SIGNAL_PC, &s->pc) &&
	       read_stack_word(s, s->sp + SIGNAL_FP, &s->fp) &&
	       read_stack_word(s, s->sp + SIGNAL_SP, &s->sp);
}

/* `sp` is the CFA. Only the innermost function can still have its return address in the link
 * register. */
static bool read_return_address(struct unwind_state *s, const struct unwind_rule *r, uint64_t sp)
{
	uint64_t pc = s->link;

	s->link = 0;
	if (r->saved_pc ? sp <= s->sp || !read_stack_word(s, sp + (uint64_t)r->saved_pc, &pc)
			: sp < s->sp || !pc)
		return false;
	s->pc = pc & ADDRESS_BITS;
	return true;
}

enum unwind_result unwind_step(struct unwind_state *s, const struct unwind_rule *rule)
{
	static const struct unwind_rule by_frame_pointer = { 0, 16, -16, -8, UNWIND_FP };
	const struct unwind_rule *r = rule ? rule : &by_frame_pointer;
	uint64_t sp = (r->base == UNWIND_SP ? s->sp : s->fp) + (uint64_t)r->cfa_offset;

	if (r->base == UNWIND_OUTERMOST || (!rule && !s->fp))
		return UNWIND_DONE;
	if (r->base == UNWIND_SIGNAL)
		return step_signal_frame(s) ? UNWIND_STEPPED : UNWIND_FAILED;
	if (r->base == UNWIND_FP_DEREF &&
	    !(read_stack_word(s, sp, &sp) && read_stack_word(s, s->fp, &s->fp)))
		return UNWIND_FAILED;
	if (r->base > UNWIND_FP_DEREF || !read_return_address(s, r, sp))
		return UNWIND_FAILED;
	/* In an epilogue the rule may name a slot that has been popped, and so is not in the copy.
	 * The register has been restored by then, so the failed read is harmless. */
	if (r->saved_fp)
		read_stack_word(s, sp + (uint64_t)r->saved_fp, &s->fp);
	s->sp = sp;
	s->is_return = true;
	return s->pc ? UNWIND_STEPPED : UNWIND_DONE;
}

/* unwind.h - from one frame of a user stack to its caller, by the tables in .eh_frame.
 *
 * Most distributions build without frame pointers, so these tables are the only way up. */
#pragma once

#include "base/util.h"

/* As ELF numbers them. */
#ifdef __aarch64__
#define UNWIND_MACHINE 183
#else
#define UNWIND_MACHINE 62
#endif

/* What the canonical frame address (CFA), which is the caller's stack pointer, is computed from. */
enum unwind_base {
	UNWIND_NO_RULE,
	UNWIND_SP,
	UNWIND_FP,
	UNWIND_BEHIND_FP, /* it is stored there, by a function that realigns its stack */
	UNWIND_SIGNAL,	  /* the kernel has saved all registers on the stack */
	UNWIND_OUTERMOST,
	UNWIND_TOO_HARD,
};

/* Holds from its offset in the file to that of the next rule. */
struct unwind_rule {
	uint32_t offset;
	int32_t distance;      /* from the base */
	int32_t saved_fp;      /* from the caller's stack pointer; 0 if the register is unchanged */
	int32_t saved_pc : 24; /* the same for the return address, whose register is the link */
	uint32_t base : 8;
};

typedef void unwind_taker(void *context, uint64_t address, struct unwind_rule rule);

/* Gives `take` the rules in an .eh_frame section that is loaded at `address`. */
void unwind_read_rules(const void *section, size_t size, uint64_t address, unwind_taker *take,
		       void *context);

struct unwind_state {
	uint64_t pc, sp, fp;
	uint64_t link;	/* the register of that name on arm64, while it is known; else 0 */
	bool is_return; /* pc is after a call, which may be the last thing in its function */

	/* A copy of the stack from the address `start`. Not aligned. */
	const char *copy;
	uint64_t start, size;
};

enum unwind_result {
	UNWIND_MOVED,
	UNWIND_DONE,
	UNWIND_LOST
};

/* Moves to the caller. Without a rule, the code is taken to keep a frame pointer. */
enum unwind_result unwind_step(struct unwind_state *s, const struct unwind_rule *rule);

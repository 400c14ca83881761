/* unwind.h - from one frame of a user stack to its caller, by the rules of its file.
 *
 * Most distributions build without frame pointers, so these rules are the only way up. */
#pragma once

#include "base/util.h"

/* What the canonical frame address (CFA), which is the caller's stack pointer, is computed from. */
enum unwind_cfa_rule {
	UNWIND_NO_RULE,
	UNWIND_SP,
	UNWIND_FP,
	UNWIND_FP_DEREF, /* the CFA is stored at fp + cfa_offset: the stack is realigned */
	UNWIND_SIGNAL,	 /* the kernel has saved all registers on the stack */
	UNWIND_OUTERMOST,
	UNWIND_UNSUPPORTED,
};

/* A row of the unwind table. It applies from its offset in the file to that of the next rule. */
struct unwind_rule {
	uint32_t offset;
	int32_t cfa_offset;    /* from the register that `base` names */
	int32_t saved_fp;      /* from the CFA; 0 if the register is unchanged */
	int32_t saved_pc : 24; /* from the CFA; 0 if it is still in the link register */
	uint32_t base : 7;
	uint32_t starts_function : 1;
};

struct unwind_state {
	uint64_t pc, sp, fp;
	uint64_t link;	/* arm64's link register while it is known; else 0 */
	bool is_return; /* pc is a return address, so its function is that of pc - 1 */

	/* A copy of the stack from the address `start`. Not aligned. */
	const char *copy;
	uint64_t start, size;
};

enum unwind_result {
	UNWIND_STEPPED,
	UNWIND_DONE,
	UNWIND_FAILED
};

/* Moves to the caller. Without a rule, the code is taken to keep a frame pointer. */
enum unwind_result unwind_step(struct unwind_state *s, const struct unwind_rule *rule);

/* unwind.h - from one frame of a user stack to its caller, by the tables in .eh_frame.
 *
 * Most distributions build without frame pointers, so these tables are the only way up. */
#pragma once

#include "base/util.h"

/* The e_machine of the files that can be unwound: EM_AARCH64 or EM_X86_64. */
#ifdef __aarch64__
#define UNWIND_MACHINE 183
#else
#define UNWIND_MACHINE 62
#endif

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
	uint32_t base : 8;
};

typedef void unwind_rule_handler(void *context, uint64_t address, struct unwind_rule rule);

/* Gives `take` the rules in an .eh_frame section that is loaded at `address`. */
void unwind_read_rules(const void *section, size_t size, uint64_t address,
		       unwind_rule_handler *take, void *context);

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

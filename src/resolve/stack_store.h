/* stack_store.h - the stacks and the layouts that hooks have sent, by their ids.
 *
 * Its size is bounded: what has not been asked for in a long time is forgotten. */
#pragma once

#include "system/symbols/mapped.h"

struct code_area {
	uint64_t start, end, offset;
	struct mapped_file *file;
};

static inline bool stack_store_wants(const struct dw_header *message)
{
	return message->probe == DW_STACK_MESSAGE || message->probe == DW_MAPPING_MESSAGE;
}

void stack_store_add(const struct dw_header *message);

/* NULL for what is not known. The result is valid until the next message. */
const struct dw_stack_head *stack_store_stack(uint64_t id);
const struct code_area *stack_store_area(uint64_t layout, uint64_t address);

/* An address in a process, as far as it can be placed. */
struct code_site {
	const struct code_area *area; /* or NULL */
	const struct elf *elf;	      /* or NULL */
	uint64_t address, offset;
	uint64_t inside; /* an offset that is sure to lie in the same function */
};

struct code_site stack_store_locate(uint64_t layout, uint64_t address, bool is_return);

#define FRAME_IS_RETURN (1ULL << 63)
#define FRAME_IS_CUT 0 /* the last of a stack that goes on */

/* Finds the frames in a copy of a stack, and returns how many. */
size_t stack_store_unwind(const struct dw_stack_head *h, const char *copy,
			  uint64_t frames[DW_STACK_DEPTH]);

void stack_store_free(void);

/* names.h - what a record needs to become readable. The output code asks this, never the machine.
 *
 * In a live watch src/resolve answers. A result is valid until the next call. */
#pragma once

#include "bpf/abi.h"
#include "output/stack.h"
#include "system/container/container.h"

struct names {
	/* The command line, not escaped; or "[name]". */
	const char *(*args)(struct names *n, const struct dw_who *who);

	/* Never NULL. */
	const struct known_cgroup *(*cgroup)(struct names *n, uint64_t id);

	/* Adds the frames of a struct dw_stack_head and what follows it, which need not be aligned.
	 * A `depth` other than 0 keeps only so many, the innermost. */
	void (*add_frames)(struct stack *s, const char *bytes, size_t length, unsigned depth);

	/* Whether the stack with this id has arrived. */
	bool (*has_stack)(uint64_t id);

	/* Why the call of this snapshot failed, not escaped; or "". NULL if there was no time to
	 * find out. */
	const char *(*reason)(uint64_t id);

	/* "vfs_read+0x9a" */
	void (*add_symbol)(struct buf *out, uint64_t address);

	uint32_t own_pidns;
};

/* sleeper.h - copies the stack of a thread that a hook has found off its CPU. */
#pragma once

#include "base/buf.h"
#include "bpf/stack_abi.h"

/* Fills the empty `messages` with those that a hook would have sent had the thread been running:
 * those of its Python frames if asked for, and last a DW_STACK_USER_COPY. Each is padded to 8
 * bytes.
 *
 * There are none if the thread has moved on, is gone, or does not let its memory be read. */
void sleeper_read(const struct dw_sleeper *who, uint64_t layout, bool has_python,
		  struct buf *messages);

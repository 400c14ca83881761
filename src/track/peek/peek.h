/* peek.h - the peek tracker: reads the memory of a thread that is off its CPU, without stopping it.
 *
 * A provider whose hooks take the stacks of such threads asks for it. See DW_TAKES_SLEEPERS_STACKS
 * in bpf/stack.h. */
#pragma once

#include "load/provider.h"
#include "track/peek/peek_abi.h"

extern const struct provider provider_peek;

/* For `ask`: asks for the tracker if a clause calls ustack(). */
void peek_ask(struct hooks *h);

/* Returns a descriptor to close, or -1 if the run has no such tracker. */
int peek_open(int tid);

enum peek_result {
	PEEK_NO_THREAD,
	PEEK_NO_PAGE, /* only out->before is filled in */
	PEEK_DONE,
};

/* Reads the page at this address. That can block for as long as the process's memory is locked:
 * see system/thread.h. */
enum peek_result peek_read(int thread, uint64_t address, struct peek_answer *out);

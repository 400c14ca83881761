/* routine.h - what the compiler must know of the routines in BPF C, beyond how to call them. */
#pragma once

enum routine_trait {
	ROUTINE_HAS_EFFECT = 1, /* calling it twice is not the same as calling it once */
	ROUTINE_PICKS_TEXT = 2, /* it reads only its operands, and its result has no other bytes */
	ROUTINE_JOINS = 4,	/* its result is its strings, one after the other */
	ROUTINE_COMPARES = 8,	/* against "", its result is the first byte of the other string */
	ROUTINE_USER_STACK = 16,
	ROUTINE_KERNEL_STACK = 32,
	ROUTINE_EXTRA =
		64, /* it is in bpf/extras.bpf.c, and has a window at `o` whatever its result */
};

unsigned routine_traits(const char *name);

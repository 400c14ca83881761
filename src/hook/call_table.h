/* call_table.h - how a firing refers to a call in the table of system calls. */
#pragma once

#include "kernel/call_table.h"

/* The words of struct dw_fire's `arg` that describe the call at a system call probe. */
enum {
	DW_ARG_NOTE = 6, /* for the provider's own use */
	DW_ARG_RESULT,	 /* what the kernel returned; 0 at entry */
	DW_ARG_CALL,	 /* the id, and the bits below */
	DW_ARG_REGS,
};

#define DW_CALL_ID 0xffff
#define DW_CALL_COMPAT 0x10000	 /* from 32-bit code */
#define DW_CALL_INDIRECT 0x20000 /* through socketcall(2), so the arguments are in memory */
#define DW_CALL_RETURNED 0x40000
#define DW_CALL_RESTARTED 0x80000  /* the kernel will run it again, unseen by the program */
#define DW_CALL_FD_CLOSED 0x100000 /* its descriptor is known to have been closed meanwhile */

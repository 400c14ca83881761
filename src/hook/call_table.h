/* call_table.h - how a firing refers to a call in the table of system calls. */
#pragma once

#include "bpf/abi.h"
#include "kernel/call_table.h"

/* The system call in progress. It lies at the end, so a provider can put a payload of its own
 * before it. */
struct call_payload {
	__u64 providers_own[6];
	__u64 classes; /* set only by the syscall provider, whose scripts test them most often */
	__s64 result;  /* what the kernel returned; 0 at entry */
	__u64 call;    /* the id, and the bits below */
	__u64 regs;    /* the address of the caller's registers; 0 if there is no call */
};

DW_PAYLOAD(call);

#define DW_PAYLOAD_BESIDE_CALL(name)                                                               \
	DW_PAYLOAD(name);                                                                          \
	_Static_assert(sizeof(struct name##_payload) <=                                            \
			       __builtin_offsetof(struct call_payload, result),                    \
		       "the payload leaves room for the call")

#define DW_CALL_ID 0xffff
#define DW_CALL_COMPAT 0x10000	 /* from 32-bit code */
#define DW_CALL_INDIRECT 0x20000 /* through socketcall(2), so the arguments are in memory */
#define DW_CALL_RETURNED 0x40000
#define DW_CALL_RESTARTED 0x80000  /* the kernel will run it again, unseen by the program */
#define DW_CALL_FD_CLOSED 0x100000 /* its descriptor is known to have been closed meanwhile */

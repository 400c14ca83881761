/* call_table.h - the system calls, as the C half of a provider hands them to its BPF half. */
#pragma once

#include "kernel/call_classes.h"

#include <linux/types.h>

#define DW_CALL_NUMBERS 576 /* per ABI */
#define DW_MAX_CALLS 768
#define DW_SOCKETCALLS 21
#define DW_SOCKETCALL_SEND 9 /* these two have only four arguments */
#define DW_SOCKETCALL_RECV 10

enum dw_call_flag {
	DW_CALL_SOCKADDR = 1, /* the path is in a socket address, whose length comes next */
	DW_CALL_MSGHDR = 2,   /* it is in the address of a struct msghdr */
	DW_CALL_TEXT = 4,     /* the first of two paths is not looked up from a directory */
	DW_CALL_SIZED = 8,    /* the length of the input comes next */
};

/* Arguments are counted from 1; 0 is none. */
struct dw_call {
	__u64 classes; /* enum call_class bits */
	char name[30];
	__u8 path[2], dirfd[2], fd;
	__u8 to_fd;  /* where it copies to from `fd` */
	__u8 input;  /* other memory that the call reads */
	__u8 output; /* a buffer that it fills with as many bytes as its result says */
	__u8 flags;
	__u8 decoder; /* an enum call_decoder */
};

/* A call's id is its index in `call`. It is the same for both ABIs. */
struct dw_calls {
	__u16 id[2][DW_CALL_NUMBERS]; /* by number: native, then 32-bit */
	__u16 by_socketcall[DW_SOCKETCALLS];
	__u16 count;
	__u16 unknown, execve, execveat, sigreturn, socketcall;
	struct dw_call call[DW_MAX_CALLS];
};

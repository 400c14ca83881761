/* call_table.h - the system calls, as the C half of a provider hands them to its BPF half. */
#pragma once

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
	DW_CALL_EXEC = 8,
	DW_CALL_SIZED = 16, /* the length of the input comes next */
};

/* Arguments are counted from 1; 0 is none. */
struct dw_call {
	char name[26];
	__u8 path[2], dirfd[2], fd;
	__u8 to_fd; /* where it copies to from `fd` */
	__u8 input; /* other memory that the call reads */
	__u8 flags;
};

/* A call's id is its index in `call`. It is the same for both ABIs. */
struct dw_calls {
	__u16 id[2][DW_CALL_NUMBERS]; /* by number: native, then 32-bit */
	__u16 by_socketcall[DW_SOCKETCALLS];
	__u16 count;
	__u16 unknown, chdir, close, execve, execveat, sigreturn, socketcall;
	struct dw_call call[DW_MAX_CALLS];
};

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
#define DW_CALL_RESTARTED 0x80000 /* the kernel will run it again, unseen by the program */

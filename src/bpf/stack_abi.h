/* stack_abi.h - stacks and the code that they point into, as hooks send them. */
#pragma once

#include "bpf/abi.h"

#define DW_STACK_DEPTH 96
#define DW_STACK_COPY (16 << 10)
#define DW_MAPPING_PATH 512
#define DW_VDSO "[vdso]" /* in place of a path */

/* Messages with these in place of a provider's number are for resolve/stack_store.c. */
#define DW_STACK_MESSAGE 0xffff
#define DW_MAPPING_MESSAGE 0xfffe

/* What a routine is asked for. The last two give an id, and send the stack apart, once. */
enum dw_stack_form {
	DW_STACK_WHOLE,
	DW_STACK_OF_SUBJECT,
	DW_STACK_ID,
	DW_STACK_ADDRESS_ID,
};

enum dw_stack_kind {
	DW_STACK_KERNEL,      /* addresses, of the running actor */
	DW_STACK_ASLEEP,      /* the same, from where the actor last left its CPU */
	DW_STACK_BYSTANDER,   /* of the running task, which is not the actor */
	DW_STACK_SLEEPER,     /* of the subject, which the actor wakes */
	DW_STACK_USER,	      /* addresses, found by frame pointers */
	DW_STACK_USER_COPY,   /* the bytes from the stack pointer up */
	DW_STACK_UNWOUND,     /* addresses that user space has made of that */
	DW_STACK_NO_USER,     /* a kernel thread, or a process that has let go of its memory */
	DW_STACK_ELSEWHERE,   /* the actor's memory cannot be read, as it is not running */
	DW_STACK_USER_ASLEEP, /* a struct dw_sleeper, whose stack user space is to read */
	DW_STACK_PYTHON,      /* for these two, see python_abi.h */
	DW_STACK_PYTHON_CODE,
};

struct dw_stack_head {
	struct dw_header header; /* only of a message */
	__u64 id;
	__u64 layout; /* names the process's mappings as they were */
	__u64 python; /* the id of the thread's Python frames, or 0 */
	__u64 pc, sp, fp, link;
	__u32 kind, size; /* of what follows */
};

#define DW_USER_REGISTERS 31

/* Where a thread is in user space. */
struct dw_user_place {
	__u64 started;	    /* tells it from a later thread of its id */
	__u64 time_off_cpu; /* see dw_time_off_cpu() */
	__u64 pc, sp, fp, link;
	__u64 argument; /* the first of the call that it is in, or 0 */
	__u64 thread_pointer;
	__u64 registers[DW_USER_REGISTERS];
};

struct dw_sleeper {
	__u64 tid, time;
	struct dw_user_place place;
};

static inline __u64 dw_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* What tells a file from another of its name, or from a later version. */
struct dw_file_id {
	__u64 inode, size, modified;
	__u64 changed; /* the ctime, which no program can set back */
	__u64 device;  /* as the kernel spells it */
};

/* One executable mapping of a file. */
struct dw_mapping {
	struct dw_header header;
	__u64 layout;
	__u64 start, end, offset;
	struct dw_file_id file;
	__s32 pid, parent;
	__s32 own_pid; /* in its own namespace */
	__u32 uid;
	__u64 started;		      /* on the clock of the records */
	char path[DW_MAPPING_PATH];   /* as the process sees it */
	char inside[DW_MAPPING_PATH]; /* from the root of its file system */
};

/* The room that a routine needs at `out`. */
#define DW_KERNEL_STACK_SIZE (sizeof(struct dw_stack_head) + DW_STACK_DEPTH * sizeof(__u64))
#define DW_USER_STACK_SIZE (sizeof(struct dw_stack_head) + DW_STACK_COPY)

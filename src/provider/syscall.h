/* syscall.h - what the two halves of the syscall provider agree on. */
#pragma once

#define SYSCALL_PROBE(call, returned) (((call)&DW_CALL_ID) * 2 + (returned))

struct syscall_settings {
	unsigned only_failures;
	unsigned names_closed; /* remember at its entry what close(2) closes */
	unsigned checks_files; /* and what any other call's descriptor is, to see if that changes */
	unsigned reads_input;  /* an entry clause reads the caller's memory */
};

/* The ids of the calls that message.bpf.h knows. */
struct message_calls {
	unsigned sendto, sendmsg, recvfrom, recvmsg, write, writev;
};

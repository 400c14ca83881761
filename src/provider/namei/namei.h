/* namei.h - what the two halves of the namei provider agree on. */
#pragma once

#include "hook/call_table.h"

enum namei_probe {
	NAMEI_ENTRY,
	NAMEI_RETURN
};

struct namei_payload {
	__s64 error;
	__u64 lacks_interpreter, is_by_io_uring;
	__u64 uring_open;  /* the address of a struct uring_open, or 0 for a system call */
	__u64 is_absolute; /* the first path, as far as it has been read */
};

DW_PAYLOAD_BESIDE_CALL(namei);

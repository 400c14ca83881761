/* lockstat.h - what the two halves of the lockstat provider agree on. */
#pragma once

#include "bpf/abi.h"

enum lock_probe {
	LOCK_ADAPTIVE_BLOCK,
	LOCK_SX_BLOCK,
	LOCK_LOCKMGR_BLOCK,
	LOCK_RW_BLOCK,
	LOCK_ADAPTIVE_SPIN,
	LOCK_RW_SPIN,
	LOCK_SPIN_SPIN,
	LOCK_THREAD_SPIN,
};

struct lock_payload {
	__u64 address;
	__s64 wait_ns;
	__u64 is_reader, is_writer, has_slept, had_readers;
	__u64 flags; /* contention_begin's, for a lock of the same class outside PREEMPT_RT */
};

DW_PAYLOAD(lock);

#define LOCK_MAX_RANGES 64
#define LOCK_SYMBOL_NAME 52

struct lock_range {
	__u64 start, end;
};

/* A static variable, after which the locks in it are named. The table is sorted by address. */
struct lock_symbol {
	__u64 start;
	__u32 size;
	char name[LOCK_SYMBOL_NAME];
};

/* The ranges are from the kernel's symbols, and empty if it does not show those. */
struct lock_settings {
	struct lock_range sleeping_code; /* the scheduler's, which has that of the sleeping locks */
	struct lock_range locking_code[LOCK_MAX_RANGES];
	__u32 range_count;
	__u32 sleep_bits; /* The table of sleeping waiters has 2^sleep_bits slots. */
};

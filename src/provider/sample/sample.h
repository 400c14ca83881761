/* sample.h - what the two halves of the sample provider agree on. */
#pragma once

#include "bpf/abi.h"

/* What a CPU is busy with. lib/cpu.d has the same numbers. */
enum sample_mode {
	SAMPLE_USER,
	SAMPLE_KERNEL,
	SAMPLE_INTERRUPT, /* one that came upon the thread, and not work that its own call left */
};

/* The first two are D's arg0 and arg1, of which one is 0. The rest is only for cpu:::sample. */
struct sample_payload {
	__u64 kernel_pc, user_pc;
	__u64 ns, mode;
	__u64 interrupt_ns, stolen_ns;
	__u64 repeats, counts, vain_ns;
};

DW_PAYLOAD(sample);

struct sample_settings {
	/* cpu:::sample fires at the last of so many glances at a CPU, which are this far apart. */
	__u64 glances, glance_ns;
};

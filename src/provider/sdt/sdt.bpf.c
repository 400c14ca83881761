/* sdt: the kernel's tracepoints. */
#include "hook/cloned.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} dw_own_ring SEC(".maps");

DW_PROVIDER();

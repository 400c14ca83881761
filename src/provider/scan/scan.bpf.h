/* scan.bpf.h - what the parts of the scan's BPF half share. */
#pragma once

#include "provider/scan/scan.h"
#include "track/thread/wait.bpf.h"

DW_SETTINGS(struct scan_settings, settings);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scan_progress);
} progress SEC(".maps");

DW_INLINE struct scan_progress *scan_progress(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&progress, &zero);
}

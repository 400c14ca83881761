/* task_iterator.bpf.h - for the hooks that task_iterator.h runs. */
#pragma once

#include "bpf/shared.h"

/* A walk can report far more than a ring or an aggregation has room for, so it pauses when they
 * fill. Since other probes may keep them full, it should always do a little work first. */
DW_INLINE bool dw_reader_lags(void)
{
	return dw_state.rows_made >= DW_MANY_ROWS ||
	       bpf_ringbuf_query(&dw_ring, BPF_RB_AVAIL_DATA) >
		       bpf_ringbuf_query(&dw_ring, BPF_RB_RING_SIZE) / 4;
}

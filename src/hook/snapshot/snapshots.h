/* snapshots.h - the C half of snapshot.bpf.h. */
#pragma once

#include "load/provider.h"

#define CALL_FAILURE_VALUE                                                                         \
	{                                                                                          \
		"callfailure", "uint64_t", FROM_ROUTINE, 0, "dw_call_failure"                      \
	}

/* Tells the hooks which failures have a reason. With `sees_writes`, they include broken pipes. */
void snapshots_configure(struct hooks *h, bool sees_writes);

/* calls.h - the C half of call.bpf.h, for any provider that hooks system calls. */
#pragma once

#include "kernel/calls.h"
#include "load/provider.h"
#include "hook/call_table.h"

/* For a BPF half that includes call.bpf.h: gives it the table and, if it looks at the return of
 * a successful exec, the hook that this needs. */
void calls_configure(struct hooks *h, bool sees_exec_return);

/* callname, callpath, callarg0 and their kin: for `more` in a list. */
extern const struct probe_value call_values[];

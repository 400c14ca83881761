/* threads.h - the C half of track/thread/threads.bpf.h. */
#pragma once

#include "load/provider.h"

/* Call it from `choose`: makes room for a note on each thread, and has it freed with the thread. */
void threads_keep_notes(struct hooks *h);

/* Whether the script reads any value of a list, not counting the list that continues it. */
bool threads_reads_any(const struct hooks *h, const struct probe_value *values);

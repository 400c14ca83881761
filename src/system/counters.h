/* counters.h - the network counters in /proc/net, under the names that nstat gives them. */
#pragma once

#include "base/buf.h"

#define COUNTER_FILES 4
#define MAX_COUNTERS 2000

struct counter {
	char name[56];
	unsigned file;
	bool is_rare; /* one for a type of ICMP message, which the kernel shows once it is not 0 */
};

/* Below /proc/PID/net. */
extern const char *const counter_files[COUNTER_FILES];

/* Those of this kernel, sorted by name. */
const struct counter *counters_known(size_t *count);

/* Reads an open file from its start, and sets values[N] for each known counter N that it has.
 * Returns -1 with errno set. */
int counters_read(int fd, uint64_t *values);

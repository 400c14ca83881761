/* settings.h - what the "#pragma D option" lines of a program ask for. */
#pragma once

#include "bpf/abi.h"
#include "d/program.h"
#include "output/aggregation/agg_table.h"

struct settings {
	struct dw_config config;
	const char *jail; /* to be looked up when the watch starts */
	bool flow;
	uint64_t redraw;	/* nanoseconds, in place of the tables' own; or 0 */
	struct agg_order order; /* of printa() */
};

int settings_read(const struct program *p, struct settings *out, struct diag *d);

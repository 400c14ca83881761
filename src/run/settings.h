/* settings.h - what the "#pragma D option" lines of a program ask for. */
#pragma once

#include "bpf/abi.h"
#include "d/program.h"

struct settings {
	struct dw_config config;
	bool flow;
};

int settings_read(const struct program *p, struct settings *out, struct diag *d);

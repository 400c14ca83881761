/* analyze.h - all the analyses. Each is a pure function from facts to further facts. */
#pragma once

#include "analyze/cpu/cpu.h"
#include "analyze/deaths.h"
#include "analyze/failures.h"
#include "analyze/growth.h"
#include "analyze/memory.h"
#include "analyze/network.h"

/* What they can send. NULL ends the list. */
extern const struct derived_kind *const derived_kinds[];

/* A zeroed one is ready. */
struct analyses {
	struct cpu_accounts cpu;
	struct deaths deaths;
	struct failures failures;
	struct growths growths;
	struct memory_sums memory;
	struct network_blames network;
};

/* Sends what follows from a fact, and then the fact itself. */
void analyses_take(struct analyses *all, const struct fact *f, struct fact_sink to);
void analyses_free(struct analyses *all);

#include "analyze/analyze.h"

#include "analyze/wait/chains.h"

const struct derived_kind *const derived_kinds[] = { &failure_kind,
						     &growth_kind,
						     &machine_memory_kind,
						     &cgroup_memory_kind,
						     &new_pages_kind,
						     &fatal_signal_kind,
						     &cpu_habit_kind,
						     &cpu_path_kind,
						     &cpu_thread_kind,
						     &gil_queue_kind,
						     &holdup_kind,
						     &wait_stack_kind,
						     NULL };

void analyses_take(struct analyses *all, const struct fact *f, struct fact_sink to)
{
	to = network_blames_before(&all->network, to);
	cpu_accounts_take(&all->cpu, f, to);
	deaths_take(&all->deaths, f, to);
	failures_take(&all->failures, f, to);
	growths_take(&all->growths, f, to);
	memory_sums_take(&all->memory, f, to);
	fact_send(to, f);
}

void analyses_free(struct analyses *all)
{
	cpu_accounts_free(&all->cpu);
	deaths_free(&all->deaths);
	failures_free(&all->failures);
	growths_free(&all->growths);
	memory_sums_free(&all->memory);
	network_blames_free(&all->network);
}

#include "analyze/analyze.h"

const struct derived_kind *const derived_kinds[] = { &failure_kind, NULL };

void analyses_take(struct analyses *all, const struct fact *f, struct fact_sink to)
{
	failures_take(&all->failures, f, to);
	fact_send(to, f);
}

void analyses_free(struct analyses *all)
{
	failures_free(&all->failures);
}

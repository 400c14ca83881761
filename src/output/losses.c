#include "output/losses.h"

#include "load/provider.h"

#include <inttypes.h>

static const struct {
	const char *label, *one, *several;
} kinds[DW_LOSS_KINDS] = {
	[DW_LOSS_EVENT] = { "event", "event to a full ring", "events to a full ring" },
	[DW_LOSS_MESSAGE] = { "message", "message from the kernel", "messages from the kernel" },
	[DW_LOSS_FIRING] = { "firing", "probe firing", "probe firings" },
	[DW_LOSS_ENTRY] = { "entry", "entry to a full table", "entries to a full table" },
	[DW_LOSS_VARIABLE] = { "variable", "update to a full array", "updates to a full array" },
	[DW_LOSS_ROW] = { "row", "update to a full table", "updates to a full table" },
	[DW_LOSS_CLAUSE] = { "clause", "clause to an error", "clauses to an error" },
};

const char *loss_label(enum dw_loss kind)
{
	return kinds[kind].label;
}

static bool feeds(const struct fact_kind *fact, const char *provider)
{
	vec_each(p, &fact->providers)
		if (streq((*p)->name, provider))
			return true;
	return false;
}

/* Any clause may read a variable, so a lost store touches every fact. Rows belong to one. */
struct dw_losses losses_of_fact(const loss_list *all, const struct fact_kind *fact,
				const struct aggs *aggs)
{
	struct dw_losses sum = { 0 };

	vec_each(p, all)
		for (size_t kind = 0; kind < DW_LOSS_KINDS; kind++)
			if (kind == DW_LOSS_VARIABLE || feeds(fact, p->provider))
				sum.of[kind] += p->lost.of[kind];
	sum.of[DW_LOSS_ROW] = fact->rows ? aggs->each[fact->rows->number].dropped : 0;
	return sum;
}

const char *losses_describe(struct arena *a, const struct dw_losses *before,
			    const struct dw_losses *after)
{
	const char *text = NULL;

	for (size_t kind = 0; kind < DW_LOSS_KINDS; kind++) {
		uint64_t count = after->of[kind] - before->of[kind];

		if (after->of[kind] > before->of[kind])
			text = arena_printf(a, "%s%s %" PRIu64 " %s", text ? text : "lost",
					    text ? " and" : "", count,
					    count == 1 ? kinds[kind].one : kinds[kind].several);
	}
	return text;
}

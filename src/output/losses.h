/* losses.h - the words for what a watch has lost, and which facts of a report that touches. */
#pragma once

#include "output/aggregation/agg_table.h"

/* What one provider has lost since the watch began. */
struct provider_losses {
	const char *provider;
	struct dw_losses lost;
};

typedef VEC(struct provider_losses) loss_list;

/* The value of the metrics' label `kind`. */
const char *loss_label(enum dw_loss kind);

/* All that has been lost and that a fact of this kind might have needed. */
struct dw_losses losses_of_fact(const loss_list *all, const struct fact_kind *fact,
				const struct aggs *aggs);

/* What was lost between two counts, as in "lost 3 probe firings"; NULL if nothing was. */
const char *losses_describe(struct arena *a, const struct dw_losses *before,
			    const struct dw_losses *after);

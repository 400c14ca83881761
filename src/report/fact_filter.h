/* fact_filter.h - the filters on processes, applied to recorded facts as the kernel applies them
 * live. */
#pragma once

#include "base/hash.h"
#include "fact/fact.h"
#include "output/filter.h"

/* Set the first three, and zero the rest. */
struct fact_filter {
	const struct filters *filters;
	const struct dw_config *config; /* for the names of -k */
	const char *jail;		/* -j, or NULL */

	int64_t own_jid;	 /* of the dwatch that made the recording */
	struct hash descendants; /* of the processes of -p */
	int64_t run;
	char boot_id[40];
	bool is_after_boot;
	struct hash born;   /* the pids of -p that a process has had, in any boot */
	int64_t reused_pid; /* one of those that several have had, or 0 */
	uint64_t offered, chosen;
};

/* Must see every fact, in order, to learn who descends from whom. */
void fact_filter_learn(struct fact_filter *s, const struct fact *f);

/* Each filter may be met by the fact's actor or by its subject. One without either always passes.
 */
bool fact_filter_wants(void *filter, const struct fact *f);

void fact_filter_free(struct fact_filter *s);

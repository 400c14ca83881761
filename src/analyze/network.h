/* network.h - ties a job's failure to the connection or the look-up that failed just before.
 *
 * It sends that fact of net.d/facts.d again, with the job's `status` and without its counts. */
#pragma once

#include "base/hash.h"
#include "fact/fact.h"

/* A zeroed one is ready. */
struct network_blames {
	struct hash by_pid;
	struct fact_sink to;
};

/* It needs what other analyses derive, so it stands between them and `to`, and passes all on. */
struct fact_sink network_blames_before(struct network_blames *all, struct fact_sink to);
void network_blames_free(struct network_blames *all);

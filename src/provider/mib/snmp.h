/* snmp.h - fires the mib probes that have no hook, from each network namespace's counters.
 *
 * A filter on processes selects the namespaces in which a matching process lives. */
#pragma once

#include "load/provider.h"

/* Start with a zeroed one. */
struct snmp {
	struct netns_counters *namespaces;
	unsigned files; /* a bit for each of counter_files that has an enabled probe */
	uint64_t searched, search_cost; /* a `searched` of 0 makes the next sample search */
	int netns_digest;		/* the last result of "on_namespaces" */
	uint64_t changed;		/* when that last differed */
};

/* Takes the first sample, against which the next is compared. */
void snmp_start(struct snmp *s, struct hooks *h);
void snmp_sample(struct snmp *s, struct hooks *h);
void snmp_free(struct snmp *s);

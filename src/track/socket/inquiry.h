/* inquiry.h - what a provider of the network asks of the machine, to explain an event.
 *
 * Answers are kept for a moment, and all inquiries together take about 4% of a CPU at most. The
 * BPF half includes drop.bpf.h and port.bpf.h. */
#pragma once

#include "base/buf.h"
#include "base/hash.h"
#include "load/provider.h"
#include "track/socket/drop.h"
#include "track/socket/port.h"

#define KEPT_VERDICTS 32

/* Start with a zeroed one. */
struct inquiry {
	struct hooks *hooks;
	struct arena arena;
	const char *reason_names[DROP_REASONS]; /* without SKB_DROP_REASON_ */
	uint32_t queue_subsystem; /* the upper half of the reasons that queues give, if they do */
	bool has_builtin_nftables;

	uint64_t count;
	uint64_t spent, spent_at; /* of the budget, and when that was */

	struct buf ports; /* of struct port */
	uint64_t ports_listed;

	struct kept_verdict *verdicts;
	unsigned next_verdict;
};

/* For `choose`. */
void inquiry_configure(struct inquiry *q, struct hooks *h);
void inquiry_free(struct inquiry *q);

/* Returns 0 if the budget is used up. Otherwise, give the result to inquiry_end() afterwards. */
uint64_t inquiry_begin(struct inquiry *q);
void inquiry_end(struct inquiry *q, uint64_t begun);

/* The UDP sockets and the Unix listeners, as of the time `since` or later if the budget allows. */
const struct port *inquiry_ports(struct inquiry *q, uint64_t since, size_t *count);

/* The socket that takes datagrams for the local end of the flow, or NULL if there is none or
 * several processes have one. A namespace of 0 stands for any. */
const struct port *inquiry_udp_port(struct inquiry *q, uint64_t since, const struct flow *f);

/* Whether a socket bound as `p` is takes what comes for this address of its namespace. */
bool port_takes(const struct port *p, const __u32 *address, unsigned version);

struct drop_words {
	const char *cause; /* one word for rules, such as "firewall" */
	const char *text;  /* what follows "are dropped", such as "by the firewall: table ..." */
};

/* `own` is the namespace of the one who is told. The text lives in the arena. */
struct drop_words inquiry_explain_drop(struct inquiry *q, struct arena *a, const struct drop *d,
				       uint32_t own);

/* Whether the drop has the reason of this name, such as "NO_SOCKET". */
bool drop_is(const struct inquiry *q, const struct drop *d, const char *reason);

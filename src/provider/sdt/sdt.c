/* sdt:MODULE::NAME, for each of the kernel's tracepoints. */
#include "hook/signature.h"

#include <linux/btf.h>
#include <unistd.h>

#define MOST_TRACEPOINTS 256

static void offer(struct listing *l, const struct signature *s)
{
	struct probe p = { "sdt",
			   s->module_name,
			   "",
			   s->name,
			   PROBE_NEXT_ID,
			   .sites = SITE(0),
			   .flags = PROBE_ACTOR_RUNS };

	/* It fires with the lock held, and that may be the lock of the common ring. */
	if (streq(s->name, "contention_end"))
		p.flags |= PROBE_OWN_RING;
	signature_complete(l, s, listing_offer(l, &p));
}

static int list(struct listing *l, struct diag *d)
{
	if (!pattern_allows(l->pattern.provider, "sdt"))
		return 0;
	return signature_each(l, BTF_KIND_TYPEDEF, "btf_trace_", offer, d);
}

static int choose(struct hooks *h, struct diag *d)
{
	unsigned flags = 0;

	vec_each(p, hooks_probes(h))
		flags |= (*p)->flags;
	if (!(flags & PROBE_OWN_RING))
		hooks_size_map(h, "dw_own_ring", (uint32_t)getpagesize());
	return signature_use_all(h, d);
}

const struct provider provider_sdt = {
	.name = "sdt",
	.list = list,
	.unstable = true,
	.most_probes = MOST_TRACEPOINTS,
	.choose = choose,
};

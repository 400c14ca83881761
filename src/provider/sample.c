/* profile:::profile-N, which fires at that rate on every CPU. */
#include "base/units.h"
#include "provider/catalog.h"
#include "provider/interrupt.h"

#include <bpf/libbpf.h>
#include <errno.h>

#define PREFIX "profile-"
#define SHORTEST_PERIOD (NS_PER_SEC / 5000)
#define MOST_RATES 8

static uint64_t period_of(const char *name)
{
	uint64_t period;

	return parse_period(name + strlen(PREFIX), &period) ? period : 0;
}

static int list(struct listing *l, struct diag *d)
{
	const char *name = l->pattern.name;

	if (listing_wants_example(l, PREFIX))
		name = PREFIX "997";
	if (!starts_with(name, PREFIX) || strpbrk(name, "*?["))
		return 0;
	if (period_of(name) < SHORTEST_PERIOD)
		return diag_fail(d,
				 "'%s' is no usable rate; give at most 5000 a second, as in "
				 "profile-997, profile-97hz or profile-10ms",
				 name);
	listing_offer(l, &(struct probe){ "profile", "", "", name, PROBE_NEXT_ID, .sites = SITE(0),
					  .flags = PROBE_ACTOR_RUNS });
	return 0;
}

static int choose(struct hooks *h, struct diag *d)
{
	hooks_use(h, "on_sample", SITE(0));
	return interrupt_configure(h, d);
}

static int prepare(struct hooks *h, struct diag *d)
{
	vec_each(p, hooks_probes(h)) {
		struct perf_event_attr clock = { PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_CPU_CLOCK,
						 .sample_period = period_of((*p)->name) };

		/* A CPU that is off line has no clock. */
		for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
			if (hooks_attach_event(h, "on_sample", &clock, -1, cpu, (*p)->id) < 0 &&
			    errno != ENODEV)
				return diag_unsupported(
					d,
					"the kernel will not sample CPU %d for %s: %s; see "
					"kernel.perf_event_paranoid, or use a tick- probe",
					cpu, (*p)->name, strerror(errno));
	}
	return 0;
}

const struct provider provider_sample = {
	.name = "sample",
	.never_echoes = true,
	.list = list,
	.most_probes = MOST_RATES,
	.choose = choose,
	.prepare = prepare,
};

/* The probes that user space fires: BEGIN, END and tick-N. ERROR is part of the generated code. */
#include "base/units.h"
#include "catalog/catalog.h"

#define PREFIX "tick-"
#define FASTEST_TICK NS_PER_MS

enum {
	BEGIN,
	END,
	ERROR
};

static const struct probe fixed[] = {
	{ "dtrace", "", "", "BEGIN", BEGIN, .sites = SITE_USER, .flags = PROBE_UNFILTERED },
	{ "dtrace", "", "", "END", END, .sites = SITE_USER,
	  .flags = PROBE_UNFILTERED | PROBE_LAST },
	{ "dtrace", "", "", "ERROR", ERROR, .flags = PROBE_UNFILTERED | PROBE_ON_FAULT },
};

struct ticks {
	uint64_t due[DW_MAX_PROBES]; /* by id; 0 until the watch has started */
};

/* The period of "tick-3s", "tick-10hz" or "tick-10"; else 0. */
static uint64_t period_of(const char *name)
{
	uint64_t period;

	return starts_with(name, PREFIX) && parse_period(name + strlen(PREFIX), &period) ? period
											 : 0;
}

static int list(struct listing *l, struct diag *d)
{
	const char *name = listing_made_up_name(l, PREFIX, PREFIX "1s");

	if (!name)
		return 0;
	if (period_of(name) < FASTEST_TICK)
		return diag_fail(d,
				 "'%s' is no usable timer; give a period of 1 ms or more, as in "
				 "tick-500ms, tick-3s or tick-10hz",
				 name);
	listing_offer(l,
		      &(struct probe){ "profile", "", "", name, PROBE_NEXT_ID, .sites = SITE_USER,
				       .flags = PROBE_UNFILTERED | PROBE_NO_PC });
	return 0;
}

static void fire(struct hooks *h, unsigned probe, uint64_t actor)
{
	hooks_fire(h, &(struct dw_user_fire){ .fire = { probe, .actor = actor } });
}

static int begin(struct hooks *h, struct diag *d)
{
	fire(h, BEGIN, DW_USER_SELF);
	return 0;
}

static void end(struct hooks *h)
{
	fire(h, END, DW_USER_SELF);
}

/* A tick that was missed is not made up for. */
static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct ticks *t = hooks_state(h);
	uint64_t next = UINT64_MAX;

	vec_each(p, hooks_probes(h)) {
		uint64_t *due = &t->due[(*p)->id];
		uint64_t period = period_of((*p)->name);

		if (!period)
			continue;
		if (!*due)
			*due = now + period;
		if (*due <= now && hooks_is_live(h)) {
			fire(h, (*p)->id, 0);
			*due += ((now - *due) / period + 1) * period;
		}
		next = MIN(next, *due);
	}
	return next;
}

const struct provider provider_dtrace = {
	.name = "dtrace",
	.probes = fixed,
	.probe_count = ARRAY_SIZE(fixed),
	.list = list,
	.finishes_last = true,
	.state_size = sizeof(struct ticks),
	.prepare = begin,
	.tick = tick,
	.finish = end,
};

/* Between its closer looks, the light recorder samples the machine less often. */
#include "load/loader.h"

#define SAMPLERS "cpu io net scan slab usage"
#define SLOWDOWN 5
#define SHORTEST_PERIOD (90 * NS_PER_MS) /* A shorter pause is a step in some work. */
#define LONGEST_PERIOD (4 * NS_PER_SEC)

static bool is_paced(struct hooks *h)
{
	const struct provider *p = h->provider;

	return program_option(h->tracer->program, "light") && !h->tracer->closer_links.count &&
	       has_word(SAMPLERS, p->name) && !(p->is_alert && p->is_alert(h));
}

uint64_t pace_tick(struct hooks *h, uint64_t now, uint64_t due)
{
	if (due < now + SHORTEST_PERIOD || due > now + LONGEST_PERIOD || !is_paced(h))
		return due;
	return now + MIN((due - now) * SLOWDOWN, LONGEST_PERIOD);
}

/* Between its closer looks, the light recorder samples the machine less often. */
#include "load/loader.h"

#define SAMPLERS "cpu io net scan slab usage"
#define SLOWDOWN 5
#define SHORTEST_PERIOD (90 * NS_PER_MS) /* A shorter pause is a step in some work. */
#define LONGEST_PERIOD (4 * NS_PER_SEC)

uint64_t pace_tick(const struct hooks *h, uint64_t now, uint64_t due)
{
	const struct tracer *t = h->tracer;

	if (due < now + SHORTEST_PERIOD || due > now + LONGEST_PERIOD || t->closer_links.count ||
	    !program_option(t->program, "light") || !has_word(SAMPLERS, h->provider->name))
		return due;
	return now + MIN((due - now) * SLOWDOWN, LONGEST_PERIOD);
}

/* lookout.h - when the light recorder looks closer. A look costs what triage does, so there is a
 * budget: one look in ten minutes, and up to three that were saved. */
#pragma once

#include "base/util.h"

#define LOOK_LENGTH (10 * NS_PER_SEC)
#define LOOK_EVERY (600 * NS_PER_SEC)
#define SAVED_LOOKS 3

/* A zeroed one has its whole budget. */
struct lookout {
	uint64_t ends;	      /* of the look that is under way, or 0 */
	uint64_t paid_off_at; /* when the budget will be whole again */
	uint64_t seen;	      /* the troubles that the looks since then were for */
};

/* Whether to be looking now. `troubles` has a bit for each kind of finding that there is. One that
 * lasts gets a further look only from a whole budget, so that a new one still finds some. A hunch,
 * which is less than a finding, always needs a whole budget. */
static inline bool lookout_decide(struct lookout *l, uint64_t now, uint64_t troubles,
				  bool has_hunch)
{
	if (l->ends) {
		l->seen |= troubles;
		l->ends = now < l->ends ? l->ends : 0;
		return l->ends;
	}

	bool is_whole = now >= l->paid_off_at;

	if (is_whole)
		*l = (struct lookout){ .paid_off_at = now };
	if (!(troubles & ~l->seen) && !(has_hunch && is_whole))
		return false;
	if (l->paid_off_at > now + (SAVED_LOOKS - 1) * LOOK_EVERY)
		return false;
	*l = (struct lookout){ now + LOOK_LENGTH, l->paid_off_at + LOOK_EVERY, l->seen | troubles };
	return true;
}

/* units.h - quantities as people write them: 250us, 1.5s, 64K. */
#pragma once

#include "base/util.h"

enum measure {
	MEASURE_TIME, /* in nanoseconds: ns us ms s m h d, or spelled as DTrace does (sec, min) */
	MEASURE_SIZE, /* in bytes: B K M G, in powers of 1024 */
};

/* A number without a unit counts in `bare` ones. False on bad text and on overflow. */
bool parse_quantity(const char *text, enum measure measure, uint64_t bare, uint64_t *value);

/* A time, or a rate as DTrace writes it: "10hz", or "10" alone. */
bool parse_period(const char *text, uint64_t *ns);

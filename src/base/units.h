/* units.h - quantities as people write them: 250us, 1.5 s, 1m30s, 64K, 100 MS. */
#pragma once

#include "base/util.h"

enum measure {
	MEASURE_TIME, /* in nanoseconds: ns us ms s m h d, or spelled out */
	MEASURE_SIZE, /* in bytes: B K M G T, in powers of 1024 */
};

/* A number without a unit counts in `bare` ones, and is refused if that is 0. Returns NULL, or
 * what is wrong as a predicate with its remedy: "is not a time; write it as in ...". */
const char *read_quantity(const char *text, enum measure measure, uint64_t bare, uint64_t *value);

/* The same for a time, or for a rate as DTrace writes it: "10hz", or "10" alone. */
const char *read_period(const char *text, uint64_t *ns);

/* Whether the name is that of a unit of time. "m" is one, for minutes. */
bool is_time_unit(const char *name);

/* For callers that have a message of their own. */
static inline bool parse_quantity(const char *text, enum measure measure, uint64_t bare,
				  uint64_t *value)
{
	return !read_quantity(text, measure, bare, value);
}

static inline bool parse_period(const char *text, uint64_t *ns)
{
	return !read_period(text, ns);
}

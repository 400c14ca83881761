#include "base/units.h"

#include <ctype.h>
#include <strings.h>

static const struct unit {
	enum measure measure;
	const char *names;
	uint64_t factor;
} units[] = {
	{ MEASURE_TIME, "ns nsec", 1 },
	{ MEASURE_TIME, "us usec", 1000 },
	{ MEASURE_TIME, "ms msec", NS_PER_MS },
	{ MEASURE_TIME, "s sec", NS_PER_SEC },
	{ MEASURE_TIME, "m min", 60 * NS_PER_SEC },
	{ MEASURE_TIME, "h hour", 3600 * NS_PER_SEC },
	{ MEASURE_TIME, "d day", 86400 * NS_PER_SEC },
	{ MEASURE_SIZE, "B b bytes", 1 },
	{ MEASURE_SIZE, "K k KB kB KiB", 1ULL << 10 },
	{ MEASURE_SIZE, "M m MB MiB", 1ULL << 20 },
	{ MEASURE_SIZE, "G g GB GiB", 1ULL << 30 },
};

bool parse_quantity(const char *text, enum measure measure, uint64_t bare, uint64_t *value)
{
	unsigned __int128 digits = 0, divisor = 1;
	bool fraction = false;
	int count = 0;

	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		if (++count > 20)
			return false;
		digits = digits * 10 + (unsigned)(*text - '0');
		divisor *= fraction ? 10 : 1;
	}

	uint64_t factor = *text ? 0 : bare;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (units[i].measure == measure && has_word(units[i].names, text))
			factor = units[i].factor;
	if (!count || !factor || digits * factor / divisor > INT64_MAX)
		return false;
	*value = (uint64_t)(digits * factor / divisor);
	return true;
}

bool parse_period(const char *text, uint64_t *ns)
{
	char *unit;
	uint64_t rate = strtoull(text, &unit, 10);

	if (*unit && strcasecmp(unit, "hz") != 0)
		return parse_quantity(text, MEASURE_TIME, 0, ns);
	*ns = rate ? NS_PER_SEC / rate : 0;
	return *ns > 0;
}

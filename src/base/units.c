#include "base/units.h"

#include "base/typed.h"

#include <ctype.h>

#define MAX_DIGITS 20
#define MAX_UNIT 16

/* The names are in lower case, and match in any. */
static const struct unit {
	enum measure measure;
	const char *names;
	uint64_t factor;
} units[] = {
	{ MEASURE_TIME, "ns nsec nsecs nanosecond nanoseconds", 1 },
	{ MEASURE_TIME, "us \u00b5s \u03bcs usec usecs microsecond microseconds", 1000 },
	{ MEASURE_TIME, "ms msec msecs millisecond milliseconds", NS_PER_MS },
	{ MEASURE_TIME, "s sec secs second seconds", NS_PER_SEC },
	{ MEASURE_TIME, "m min mins minute minutes", 60 * NS_PER_SEC },
	{ MEASURE_TIME, "h hr hrs hour hours", 3600 * NS_PER_SEC },
	{ MEASURE_TIME, "d day days", 86400 * NS_PER_SEC },
	{ MEASURE_SIZE, "b byte bytes", 1 },
	{ MEASURE_SIZE, "k kb ki kib", 1ULL << 10 },
	{ MEASURE_SIZE, "m mb mi mib", 1ULL << 20 },
	{ MEASURE_SIZE, "g gb gi gib", 1ULL << 30 },
	{ MEASURE_SIZE, "t tb ti tib", 1ULL << 40 },
};

/* A number and its unit. The number is digits / divisor. */
struct term {
	unsigned __int128 digits, divisor;
	int count; /* of the digits */
	char unit[MAX_UNIT];
	bool is_capital_m;
};

/* Returns the text after the term. */
static const char *read_term(const char *text, struct term *t)
{
	bool in_fraction = false;

	*t = (struct term){ .divisor = 1 };
	for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
		if (*text == '.') {
			in_fraction = true;
		} else if (++t->count <= MAX_DIGITS) {
			t->digits = t->digits * 10 + (unsigned)(*text - '0');
			t->divisor *= in_fraction ? 10 : 1;
		}
	}
	text = skip_spaces(text);

	size_t length = 0;

	for (; length < MAX_UNIT - 1 && text[length] && !space_length(text + length) &&
	       !isdigit((unsigned char)text[length]);
	     length++)
		t->unit[length] = (char)tolower((unsigned char)text[length]);
	t->is_capital_m = length == 1 && *text == 'M';
	return skip_spaces(text + length);
}

static uint64_t factor_of(const char *unit, enum measure measure)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (units[i].measure == measure && has_word(units[i].names, unit))
			return units[i].factor;
	return 0;
}

static const char *why_unreadable(const struct term *t, enum measure measure)
{
	bool is_time = measure == MEASURE_TIME;

	if (t->count && *t->unit == ',')
		return "has a comma, which could mark a fraction or thousands; write 1.5 or 1500";
	if (t->count && is_time && t->is_capital_m)
		return "has a capital M, which could mean minutes, milliseconds or megabytes; "
		       "write min or ms";
	if (t->count && !factor_of(t->unit, measure) &&
	    factor_of(t->unit, is_time ? MEASURE_SIZE : MEASURE_TIME))
		return is_time ? "is a size, not a time; write it as in 250us, 5ms, 2s or 10m"
			       : "is a time, not a size; write it as in 4096, 64K or 1M";
	return is_time ? "is not a time; write it as in 250us, 5ms, 2s or 10m"
		       : "is not a size; write it as in 4096, 64K or 1M";
}

/* A time may have several terms, in falling units: 1h30m. */
const char *read_quantity(const char *text, enum measure measure, uint64_t bare, uint64_t *value)
{
	unsigned __int128 total = 0;
	uint64_t previous = UINT64_MAX;

	text = skip_spaces(text);
	do {
		bool is_first = previous == UINT64_MAX;
		struct term t;

		text = read_term(text, &t);

		uint64_t factor = *t.unit	       ? factor_of(t.unit, measure)
				  : is_first && !*text ? bare
						       : 0;

		if (!t.count || !factor || factor >= previous ||
		    (measure == MEASURE_TIME ? t.is_capital_m : !is_first))
			return why_unreadable(&t, measure);
		total += t.digits * factor / t.divisor;
		if (t.count > MAX_DIGITS || total > INT64_MAX)
			return "is too large; give a smaller number";
		previous = factor;
	} while (*text);
	*value = (uint64_t)total;
	return NULL;
}

bool is_time_unit(const char *name)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	uint64_t ignored;

	return parse_quantity(arena_printf(&a, "1%s", name), MEASURE_TIME, 0, &ignored);
}

const char *read_period(const char *text, uint64_t *ns)
{
	struct term t;

	if (*read_term(skip_spaces(text), &t) || (*t.unit && !streq(t.unit, "hz")))
		return read_quantity(text, MEASURE_TIME, 0, ns);
	*ns = t.digits && t.count < MAX_DIGITS / 2 ? (uint64_t)(NS_PER_SEC * t.divisor / t.digits)
						   : 0;
	return *ns ? NULL : "is not a time or a rate; write it as in 100ms or 10hz";
}

/* The analysis of levels: what counts as steady growth, and its rate. */
#include "unit/unit.h"

#include "analyze/growth.h"

#define MB (1LL << 20)
#define TICK ((int64_t)NS_PER_SEC / 2)

/* A level in megabytes, at each half second. */
typedef int64_t curve(int64_t tick);

static int64_t ramp(int64_t t)
{
	return 10 + t;
}

static int64_t start_then_ramp(int64_t t)
{
	return t ? 300 + t : 2;
}

static int64_t late_ramp(int64_t t)
{
	return 10 + MAX(t - 8, 0);
}

static int64_t ramp_under_garbage(int64_t t)
{
	return 100 + t + t % 3 * 2;
}

static int64_t ramp_just_collected(int64_t t)
{
	return 100 + t + t % 5 * 2;
}

static int64_t garbage(int64_t t)
{
	return 100 + t % 7 * 10;
}

static int64_t slow_garbage(int64_t t)
{
	return 100 + (t + 1) % 11 * 10;
}

static int64_t ramp_then_flat(int64_t t)
{
	return 10 + MIN(t, 15) * 10;
}

static int64_t ever_slower(int64_t t)
{
	return 1000 - 4000 / (t + 5);
}

static int64_t two_steps(int64_t t)
{
	return 10 + (t > 6) * 50LL + (t > 18) * 50LL;
}

static int64_t last_moment(int64_t t)
{
	return 10 + MAX(t - 16, 0) * 10;
}

static int64_t ramp_then_freed(int64_t t)
{
	return t < 19 ? 10 + t * 10 : 10;
}

static void keep_numbers(void *kept, const struct fact *f)
{
	static const char *const names[] = { "is_steady", "rate", "left", "is_batch", "has_ended" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		fact_set_number(kept, names[i], fact_number(f, names[i]));
}

struct trial {
	curve *level;
	int64_t ticks, room;
	bool is_periodic, is_busy, ends;
};

static void send_plain(struct growths *all, const char *kind, int64_t time, const char *flag,
		       struct fact *result)
{
	struct fact f;

	fact_begin(&f, kind, time);
	fact_set_number(&f, flag, true);
	growths_take(all, &f, (struct fact_sink){ keep_numbers, result });
}

/* As the provider does, it sends a level only when that has changed. */
static void try(struct trial t, struct fact *result)
{
	CLEANUP(growths_free) struct growths all = { 0 };
	struct fact f;

	fact_begin(result, "", 0);
	send_plain(&all, FACT_WATCH, 0, t.is_periodic ? "is_periodic" : "", result);
	for (int64_t tick = 0; tick <= t.ticks; tick++) {
		fact_begin(&f, "level", tick * TICK);
		fact_set_number(&f, "used", t.level(tick) * MB);
		fact_set_number(&f, "size", t.room * MB);
		fact_set_number(&f, "room", (t.room - t.level(tick)) * MB);
		fact_set_number(&f, "is_busy", t.is_busy);
		if (!tick || t.level(tick) != t.level(tick - 1))
			growths_take(&all, &f, (struct fact_sink){ keep_numbers, result });
		if (t.is_periodic && tick && tick < t.ticks && tick % 20 == 0)
			send_plain(&all, FACT_END, tick * TICK, "", result);
	}
	if (t.ends)
		send_plain(&all, "level", (t.ticks + 1) * TICK, "has_ended", result);
	send_plain(&all, FACT_END, (t.ticks + (t.ends ? 100 : 0)) * TICK, "", result);
}

TEST(only_a_level_that_keeps_rising_grows_steadily)
{
	static curve *const steady[] = { ramp, start_then_ramp, late_ramp, ramp_under_garbage,
					 ramp_just_collected };
	static curve *const others[] = { slow_garbage, garbage,	    ramp_then_flat, ever_slower,
					 two_steps,    last_moment, ramp_then_freed };
	struct fact f;

	each_row(level, steady) {
		try((struct trial){ *level, 20, 1000 }, &f);
		assert_true(fact_number(&f, "is_steady"));
		assert_in_range(fact_number(&f, "rate"), 3 * MB / 2, 5 * MB / 2);
	}
	each_row(level, others) {
		try((struct trial){ *level, 20, 2000 }, &f);
		if (fact_number(&f, "is_steady"))
			fail_msg("curve %td counts as steady", level - others);
	}
}

TEST(the_time_left_is_the_room_over_the_rate)
{
	struct fact f;

	try((struct trial){ ramp, 20, 230 }, &f);
	assert_int_equal(fact_number(&f, "left"), 100 * NS_PER_SEC);
	assert_false(fact_number(&f, "is_batch"));
	try((struct trial){ ramp, 20, 230, .is_busy = true }, &f);
	assert_true(fact_number(&f, "is_batch"));
}

TEST(a_process_that_has_ended_is_judged_up_to_its_end)
{
	struct fact f;

	try((struct trial){ ramp, 20, 230, .ends = true }, &f);
	assert_true(fact_number(&f, "is_steady") && fact_number(&f, "has_ended"));
	try((struct trial){ ramp_then_flat, 24, 230, .ends = true }, &f);
	assert_true(!fact_number(&f, "is_steady") && fact_number(&f, "has_ended"));
}

TEST(a_periodic_watch_waits_a_minute_unless_time_is_short)
{
	struct fact f;

	try((struct trial){ ramp, 40, 100000, .is_periodic = true }, &f);
	assert_false(fact_number(&f, "is_steady"));
	try((struct trial){ ramp, 40, 200, .is_periodic = true }, &f);
	assert_true(fact_number(&f, "is_steady"));
	try((struct trial){ ramp, 5000, 100000, .is_periodic = true }, &f);
	assert_true(fact_number(&f, "is_steady"));
	assert_int_equal(fact_number(&f, "rate"), 2 * MB);
}

/* Recordings on disk: what the recorder writes, its caps, and the windows that are read from it. */
#include "unit/files.h"

#include "fact/recorder.h"
#include "fact/segment.h"
#include "fact/window.h"
#include "run/lookout.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define SECOND ((int64_t)NS_PER_SEC)
#define EPOCH 1700000000 /* The tests give their dates in seconds from here. */
#define DATE_US(seconds) ((EPOCH + (int64_t)(seconds)) * 1000000)
#define ALL INT32_MAX

struct store {
	char path[32];
	struct recorder *recorder;
	int64_t seconds; /* that this run has recorded */
};

static struct store store_new(void)
{
	struct store s = { "/tmp/dwatch-store-XXXXXX" };

	assert_non_null(mkdtemp(s.path));
	return s;
}

static void stop(struct store *s)
{
	assert_int_equal(recorder_close(s->recorder, &(struct diag){ 0 }), 0);
	s->recorder = NULL;
}

static void store_free(struct store *s)
{
	stop(s);
	remove_tree(s->path);
}

static void start(struct store *s, const char *boot, int64_t date, struct archive_policy policy)
{
	static int runs;
	struct fact f;

	stop(s);
	policy.continues = policy.waits = true;
	s->recorder = recorder_open(s->path, policy, &(struct diag){ 0 });
	assert_non_null(s->recorder);
	s->seconds = 0;
	fact_begin(&f, FACT_WATCH, 0);
	fact_set_number(&f, "wall_us", DATE_US(date));
	fact_set_number(&f, "run", ++runs);
	fact_set_text(&f, "boot_id", boot);
	recorder_take(s->recorder, &f);
}

static void pass(struct store *s, int64_t seconds)
{
	for (int64_t end = s->seconds + seconds; s->seconds < end;)
		recorder_flush(s->recorder, (s->seconds += 5) * SECOND);
}

static void put(struct store *s, const char *kind, const char *name, int64_t value)
{
	struct fact f;

	fact_begin(&f, kind, s->seconds * SECOND);
	fact_set_number(&f, name, value);
	recorder_take(s->recorder, &f);
}

static int64_t date_in(const struct fact *f, const char *name)
{
	return fact_number(f, name) / 1000000 - EPOCH;
}

struct reading {
	struct buf text;
	int64_t offset, latest;
	bool is_open;
};

static void end_stretch(struct reading *r)
{
	if (r->is_open)
		buf_printf(&r->text, "%" PRId64 "]", r->offset + r->latest);
	r->is_open = false;
}

/* A stretch is "[0 kind 60]", with its dates and its facts. */
static void describe(void *reading, const struct fact *f)
{
	struct reading *r = reading;

	if (fact_is(f, FACT_GAP) || fact_is(f, FACT_CLOCK) || fact_is(f, FACT_WATCH))
		end_stretch(r);
	r->latest = f->time / SECOND;
	if (fact_is(f, FACT_GAP)) {
		buf_printf(&r->text, "(%" PRId64 "-%" PRId64 ": %s)", date_in(f, "from_us"),
			   date_in(f, "to_us"), fact_text(f, "reason"));
	} else if (fact_is(f, FACT_CLOCK)) {
		buf_printf(&r->text, "(%+" PRId64 ")", fact_number(f, "step_us") / 1000000);
	} else if (fact_is(f, FACT_WATCH)) {
		r->offset = date_in(f, "wall_us") - r->latest;
		r->is_open = true;
		buf_printf(&r->text, "[%" PRId64 " ", date_in(f, "wall_us"));
	} else if (!fact_is(f, FACT_TICK) && !fact_is(f, "noise")) {
		buf_printf(&r->text, "%s ", f->kind);
	}
}

static struct window window_of(int64_t since, int64_t until)
{
	return (struct window){ since == -ALL ? NO_SINCE : DATE_US(since),
				until == ALL ? NO_UNTIL : DATE_US(until), DATE_US(ALL) };
}

static struct recording_flaws expect(struct store *s, struct window w, const char *expected)
{
	struct recording_flaws flaws = { 0 };
	struct reading r = { 0 };

	stop(s);
	assert_int_equal(window_read(s->path, w, (struct fact_sink){ describe, &r }, &flaws,
				     &(struct diag){ 0 }),
			 0);
	end_stretch(&r);
	assert_string_equal(buf_text(&r.text), expected);
	buf_free(&r.text);
	return flaws;
}

static const char *file_of(struct arena *a, const struct store *s, size_t index)
{
	segments all = { 0 };

	assert_int_equal(segments_list(a, AT_FDCWD, s->path, &all), 0);
	if (index >= all.count)
		return NULL;
	return arena_printf(a, "%s/%s", s->path,
			    segment_name(all.at[index], (char[SEGMENT_NAME_SIZE]){ 0 }));
}

TEST(a_window_has_its_own_facts_and_what_it_needs_from_before)
{
	CLEANUP(store_free) struct store s = store_new();

	start(&s, "a", 0, (struct archive_policy){ 0 });
	put(&s, FACT_UNSEEN, "of", 1);
	pass(&s, 700);
	put(&s, FACT_BIRTH, "pid", 7);
	put(&s, "early", "n", 1);
	pass(&s, 600);
	put(&s, "late", "n", 1);
	pass(&s, 600);
	expect(&s, window_of(-ALL, ALL), "[0 unseen birth early late 1900]");
	expect(&s, window_of(701, 1303), "[701 unseen birth late 1303]");
	expect(&s, window_of(1401, 1402), "[1401 unseen 1402]");
	expect(&s, window_of(-60, 10), "(-60-0: nothing was recorded)[0 unseen 10]");
	expect(&s, window_of(1890, 2000), "[1890 unseen 1900](1900-2000: nothing was recorded)");
	expect(&s, window_of(2000, 3000), "");
}

TEST(a_window_opens_only_the_files_that_can_hold_it)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	CLEANUP(store_free) struct store s = store_new();

	start(&s, "a", 0, (struct archive_policy){ 0 });
	pass(&s, 3000);
	stop(&s);
	put_file(file_of(&a, &s, 0), "", "rubbish\n");
	put_file(file_of(&a, &s, 4), "", "rubbish\n");
	assert_int_equal(expect(&s, window_of(1300, 1900), "[1300 1900]").bad_lines, 0);
}

TEST(every_kind_of_gap_is_shown_with_its_reason)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	CLEANUP(store_free) struct store s = store_new();
	struct window whole = window_of(-ALL, ALL);

	start(&s, "a", 0, (struct archive_policy){ 0 });
	pass(&s, 1500);
	start(&s, "a", 1502, (struct archive_policy){ 0 });
	pass(&s, 10);
	s.seconds += 60;
	pass(&s, 10);
	start(&s, "b", 1700, (struct archive_policy){ 0 });
	pass(&s, 1300);
	stop(&s);
	unlink(file_of(&a, &s, 1));
	for (int skims = 0; skims <= 1; whole.skims = ++skims)
		expect(&s, whole,
		       "[0 595](595-1200: a part of the recording is missing)[1200 1500]"
		       "(1500-1502: the recorder was not running)[1502 1512]"
		       "(1512-1577: the recorder was held up)[1577 1582]"
		       "(1582-1700: the machine was restarted)[1700 3000]");
}

TEST(facts_keep_the_dates_that_the_clock_showed)
{
	CLEANUP(store_free) struct store s = store_new();

	start(&s, "a", 0, (struct archive_policy){ 0 });
	pass(&s, 50);
	put(&s, "first", "n", 1);
	pass(&s, 50);
	put(&s, FACT_CLOCK, "wall_us", DATE_US(5000));
	pass(&s, 50);
	put(&s, "second", "n", 1);
	pass(&s, 50);
	put(&s, FACT_CLOCK, "wall_us", DATE_US(20));
	pass(&s, 30);
	put(&s, "third", "n", 1);
	pass(&s, 30);
	expect(&s, window_of(-ALL, ALL),
	       "[0 first 100](+4900)[5000 second 5100](-5080)[20 third 80]");
	expect(&s, window_of(5040, 5060), "[5040 second 5060]");
	expect(&s, window_of(40, 60), "[40 first 60](-180)[40 third 60]");
}

TEST(a_torn_end_costs_only_itself_and_the_next_start_carries_on)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	CLEANUP(store_free) struct store s = store_new();
	struct stat st;

	start(&s, "a", 0, (struct archive_policy){ 0 });
	pass(&s, 20);
	put(&s, "kept", "n", 1);
	pass(&s, 5);
	put(&s, "torn", "n", 1);
	start(&s, "b", 100, (struct archive_policy){ 0 });
	pass(&s, 5);
	stop(&s);

	const char *first = file_of(&a, &s, 0);

	assert_int_equal(stat(first, &st), 0);
	for (int zeros = 0; zeros <= 4096; zeros += 4096) {
		assert_int_equal(truncate(first, st.st_size - 9) +
					 truncate(first, st.st_size - 9 + zeros),
				 0);

		struct recording_flaws flaws =
			expect(&s, window_of(-ALL, ALL),
			       "[0 kept 25](25-100: the machine was restarted)[100 105]");

		assert_int_equal(flaws.bad_frames + flaws.bad_lines, 0);
	}
}

TEST(the_cap_on_size_removes_the_oldest_segments_and_no_other_file)
{
	static const char *const others[] = { "/notes", "/dwatch-1-20231114T221320Z.jsonl.zst",
					      "/dwatch-00000001-20231114T221320Z.jsonl.zst.bak" };
	CLEANUP(arena_release) struct arena a = { 0 };
	CLEANUP(store_free) struct store s = store_new();
	uint64_t random = 1, total = 0;
	struct stat st;

	each_row(other, others)
		put_file(s.path, *other, "mine");
	for (int run = 0; run < 2; run++) {
		start(&s, "a", run, (struct archive_policy){ .most_bytes = 256 << 10 });
		for (int i = 0; i < 30000; i++)
			put(&s, "noise", "n", (int64_t)(random = random * 6364136223846793005 + 1));
	}
	put(&s, "newest", "n", 1);
	expect(&s, window_of(-ALL, ALL), "[1 newest 1]");
	for (size_t i = 0; file_of(&a, &s, i) && stat(file_of(&a, &s, i), &st) == 0; i++) {
		total += (uint64_t)st.st_size;
		assert_int_equal(st.st_mode & 0777, 0600);
	}
	assert_in_range(total, 128 << 10, 256 << 10);
	each_row(other, others)
		assert_int_equal(access(arena_printf(&a, "%s%s", s.path, *other), F_OK), 0);
}

TEST(the_cap_on_age_removes_what_earlier_runs_have_left)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	CLEANUP(store_free) struct store s = store_new();
	int64_t now = time(NULL) - EPOCH;

	start(&s, "a", now - 7200, (struct archive_policy){ 0 });
	start(&s, "a", now - 600, (struct archive_policy){ 0 });
	start(&s, "a", now, (struct archive_policy){ .most_age = 3600 * NS_PER_SEC });
	stop(&s);
	assert_contains(file_of(&a, &s, 0), "dwatch-00000002-");
	assert_contains(file_of(&a, &s, 1), "dwatch-00000003-");
}

TEST(a_directory_takes_one_recorder_at_a_time)
{
	CLEANUP(store_free) struct store s = store_new();
	struct diag d = { 0 };

	start(&s, "a", 0, (struct archive_policy){ 0 });
	assert_null(recorder_open(s.path, (struct archive_policy){ .continues = true }, &d));
	assert_contains(d.text, "another dwatch is recording");
}

static int seconds_of_looking(struct lookout *l, int from, int to, bool is_ever_new)
{
	int seconds = 0;

	for (int now = from; now < to; now++)
		seconds += lookout_decide(l, (uint64_t)now * NS_PER_SEC,
					  1ULL << (is_ever_new ? now / 20 % 64 : 63), false);
	return seconds;
}

TEST(closer_looks_keep_to_their_budget_and_save_some_for_new_trouble)
{
	struct lookout l = { 0 };

	assert_false(lookout_decide(&l, NS_PER_SEC, 0, false));
	assert_int_equal(seconds_of_looking(&l, 1, 3500, false), 60);
	assert_int_equal(seconds_of_looking(&l, 3500, 3590, true), 20);
	assert_in_range(seconds_of_looking(&l, 3590, 4190, true), 0, 10);
}

TEST(a_hunch_that_lasts_leaves_two_closer_looks_for_findings)
{
	struct lookout l = { 0 };
	int seconds = 0;

	for (uint64_t now = 1; now < 1300; now++)
		seconds += lookout_decide(&l, now * NS_PER_SEC, 0, true);
	assert_int_equal(seconds, 30);
	assert_int_equal(seconds_of_looking(&l, 1300, 1400, true), 20);
}

#include "fact/window.h"

#include "base/hash.h"
#include "fact/segment.h"

#include <errno.h>
#include <fcntl.h>

#define US_PER_SEC 1000000LL
#define LAST_DATE_US (1LL << 53) /* in the year 2255. A file can hold any number. */
#define MOST_UNSEEN 256
#define MOST_BIRTHS (1 << 18)

/* A fact that outlives its line. Its kind is NULL until there is one. */
struct kept {
	struct arena arena;
	struct fact fact;
};

struct birth {
	int64_t pid, parent_pid;
};

struct reader {
	struct window window;
	struct fact_sink to;

	/* The stretch that is being read, which may lie outside the window. */
	struct kept watch;
	int64_t offset_us, began, latest;
	enum {
		BEFORE_WINDOW,
		IN_WINDOW,
		AFTER_WINDOW
	} place;
	const char *why_new; /* NULL if only the clock has changed */
	bool is_next_file;   /* no file is missing before this one */
	bool repeats_head;   /* the file goes on with the stretch, whose start it describes again */
	bool was_skimmed;    /* the file before this one */

	/* What is sent when the stretch enters the window. */
	VEC(struct fact) unseen;
	struct hash births;

	/* The last stretch that was sent. */
	struct kept sent;
	int64_t covered_us;
};

static void keep(struct kept *k, const struct fact *f)
{
	arena_release(&k->arena);
	k->fact = *f;
	fact_keep(&k->fact, &k->arena);
}

int64_t watch_wall_us(const struct fact *watch, int64_t time)
{
	int64_t began = MIN(MAX(fact_number(watch, "wall_us"), 0), LAST_DATE_US);

	return began - watch->time / 1000 + time / 1000;
}

static bool is_same_boot(const struct fact *a, const struct fact *b)
{
	return streq(fact_text(a, "boot_id"), fact_text(b, "boot_id"));
}

bool watch_is_same_run(const struct fact *a, const struct fact *b)
{
	return is_same_boot(a, b) && fact_number(a, "run") == fact_number(b, "run");
}

static int64_t wall_us(const struct reader *r, int64_t time)
{
	return r->offset_us + time / 1000;
}

static void send_gap(const struct reader *r, int64_t to_us, const char *reason)
{
	struct fact gap;

	fact_begin(&gap, FACT_GAP, 0);
	fact_set_number(&gap, "from_us", r->covered_us);
	fact_set_number(&gap, "to_us", to_us);
	fact_set_text(&gap, "reason", reason);
	fact_send(r->to, &gap);
}

static void send_what_lies_between(const struct reader *r, int64_t time)
{
	const struct fact *before = &r->sent.fact;
	int64_t now = wall_us(r, time);
	struct fact step;

	if (!before->kind) {
		if (r->window.since != NO_SINCE && now - r->covered_us > US_PER_SEC)
			send_gap(r, now, r->why_new ?: "the clock was set forward");
		return;
	}

	bool is_same_run = watch_is_same_run(before, &r->watch.fact);

	fact_begin(&step, FACT_CLOCK, time);
	fact_set_number(&step, "wall_us", wall_us(r, r->began));
	fact_set_number(&step, "step_us", now - watch_wall_us(before, time));
	if (is_same_run && fact_number(&step, "step_us"))
		fact_send(r->to, &step);
	if (r->why_new && (!is_same_run || now > r->covered_us))
		send_gap(r, now, r->why_new);
}

static void remember_birth(struct reader *r, const struct fact *f)
{
	struct birth *b = xcalloc(1, sizeof(*b));

	*b = (struct birth){ fact_number(f, "pid"), fact_number(f, "parent_pid") };
	free(hash_remove(&r->births, &b->pid, sizeof(b->pid)));
	if (r->births.count < MOST_BIRTHS)
		hash_insert(&r->births, &b->pid, sizeof(b->pid), b);
	else
		free(b);
}

static void enter_window(struct reader *r, int64_t time)
{
	struct fact f = r->watch.fact;

	send_what_lies_between(r, time);
	f.time = time;
	fact_set_number(&f, "wall_us", wall_us(r, time));
	keep(&r->sent, &f);
	fact_send(r->to, &f);
	vec_each(unseen, &r->unseen) {
		unseen->time = time;
		fact_send(r->to, unseen);
	}
	hash_each(entry, &r->births) {
		const struct birth *b = entry->value;

		fact_begin(&f, FACT_BIRTH, time);
		fact_set_number(&f, "pid", b->pid);
		fact_set_number(&f, "parent_pid", b->parent_pid);
		fact_set_number(&f, "is_old", true);
		fact_send(r->to, &f);
	}
	hash_free_values(&r->births);
	r->place = IN_WINDOW;
}

static void end_stretch(struct reader *r, int64_t time)
{
	struct fact tick;

	if (r->place != IN_WINDOW)
		return;
	fact_begin(&tick, FACT_TICK, time);
	fact_send(r->to, &tick);
	r->covered_us = wall_us(r, time);
	r->place = AFTER_WINDOW;
}

static void begin_stretch(struct reader *r, int64_t time, const char *why)
{
	end_stretch(r, r->latest);
	r->began = r->latest = time;
	r->why_new = why;
	r->place = BEFORE_WINDOW;
}

/* Only for a date within the stretch. */
static int64_t time_of(const struct reader *r, int64_t date_us)
{
	return (date_us - r->offset_us) * 1000;
}

static void advance(struct reader *r, int64_t time)
{
	const struct window *w = &r->window;
	int64_t began_us = wall_us(r, r->began);

	r->latest = MAX(r->latest, time);
	if (r->place == BEFORE_WINDOW && wall_us(r, r->latest) >= w->since && began_us < w->until)
		enter_window(r, began_us >= w->since ? r->began : time_of(r, w->since));
	if (r->place == IN_WINDOW && wall_us(r, r->latest) > w->until)
		end_stretch(r, time_of(r, w->until));
}

/* NULL if the file of this watch takes up just where the last one has ended. */
static const char *why_interrupted(const struct reader *r, const struct fact *watch)
{
	if (!r->watch.fact.kind)
		return "nothing was recorded";
	if (!is_same_boot(&r->watch.fact, watch))
		return "the machine was restarted";
	if (!watch_is_same_run(&r->watch.fact, watch))
		return "the recorder was not running";
	if (fact_number(watch, "after_loss"))
		return "the recorder's disk was full or stalled";
	if (!fact_number(watch, "continues"))
		return "the recorder was held up";
	if (!r->is_next_file || (watch->time - r->latest > LONGEST_SILENCE && !r->was_skimmed))
		return "a part of the recording is missing";
	return NULL;
}

static void take_watch(struct reader *r, const struct fact *f)
{
	const char *why = why_interrupted(r, f);
	int64_t offset_us = watch_wall_us(f, 0);

	if (!why)
		advance(r, f->time);
	r->repeats_head = !why && offset_us == r->offset_us && r->place == IN_WINDOW;
	if (r->repeats_head && r->window.keeps_heads)
		fact_send(r->to, f);
	if (r->repeats_head)
		return;
	if (why || offset_us != r->offset_us)
		begin_stretch(r, f->time, why);
	if (why)
		hash_free_values(&r->births);
	keep(&r->watch, f);
	memset(&r->unseen, 0, sizeof(r->unseen));
	r->offset_us = offset_us;
	advance(r, f->time);
}

static void remember_unseen(struct reader *r, const struct fact *f)
{
	if (r->unseen.count == MOST_UNSEEN)
		return;
	vec_push(&r->watch.arena, &r->unseen, *f);
	fact_keep(&r->unseen.at[r->unseen.count - 1], &r->watch.arena);
}

static void take(void *reader, const struct fact *f)
{
	struct reader *r = reader;

	if (fact_is(f, FACT_WATCH)) {
		take_watch(r, f);
		return;
	}
	if (fact_is(f, FACT_GAP) || fact_is(f, FACT_CLOCK)) /* No file holds these. */
		return;
	if (!r->watch.fact.kind) { /* It has lost its start, so nothing in it has a date. */
		if (window_is_whole(r->window))
			fact_send(r->to, f);
		return;
	}

	bool is_birth = fact_is(f, FACT_BIRTH), is_unseen = fact_is(f, FACT_UNSEEN);

	/* Facts that someone has written by hand have no `run`, and no ticks. */
	if (f->time - r->latest > LONGEST_SILENCE && fact_number(&r->watch.fact, "run"))
		begin_stretch(r, f->time, "a part of the recording is missing");
	advance(r, f->time);
	if (r->repeats_head && !r->window.keeps_heads &&
	    (is_unseen || (is_birth && fact_number(f, "is_old"))))
		return;
	if (is_unseen)
		remember_unseen(r, f);
	if (r->place == IN_WINDOW)
		fact_send(r->to, f);
	else if (r->place == BEFORE_WINDOW && is_birth)
		remember_birth(r, f);
}

static const char *path_of(struct arena *a, const char *directory, struct segment s)
{
	return arena_printf(a, "%s/%s", directory, segment_name(s, (char[SEGMENT_NAME_SIZE]){ 0 }));
}

static void note_continuation(void *continues, const struct fact *f)
{
	*(bool *)continues |= fact_is(f, FACT_WATCH) && fact_number(f, "continues");
}

static bool is_wanted(const struct window *w, const struct segment *s)
{
	return s->start * US_PER_SEC <= w->until &&
	       (s->start + LONGEST_SEGMENT_S + 1) * US_PER_SEC >= w->since;
}

/* Whether the head of the next segment says all that matters of this one. */
static bool can_skim(const struct reader *r, const char *directory, const struct segment *s,
		     const segments *all)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	bool continues = false;

	if (r->window.skims && s + 1 < all->at + all->count && s[1].number == s->number + 1 &&
	    is_wanted(&r->window, s + 1))
		recording_read_file(path_of(&a, directory, s[1]), READ_HEAD,
				    (struct fact_sink){ note_continuation, &continues },
				    &(struct recording_flaws){ 0 }, &(struct diag){ 0 });
	return continues;
}

static int read_segments(struct reader *r, const char *directory, const segments *all,
			 struct recording_flaws *flaws, struct diag *d)
{
	uint64_t last = 0;

	vec_each(s, all) {
		CLEANUP(arena_release) struct arena a = { 0 };

		if (!is_wanted(&r->window, s))
			continue;

		bool skims = can_skim(r, directory, s, all);

		r->is_next_file = s->number == last + 1;
		if (recording_read_file(path_of(&a, directory, *s), skims ? READ_HEAD : READ_ALL,
					(struct fact_sink){ take, r }, flaws, d) == 0)
			last = s->number;
		else if (errno == ENOENT) /* The recorder's cap has just removed it. */
			diag_clear(d);
		else
			return -1;
		r->was_skimmed = skims;
	}
	return 0;
}

/* The last seconds of a recorder that still runs are not written yet, which is no gap. */
static void send_last_gap(const struct reader *r)
{
	const struct window *w = &r->window;
	int64_t end = MIN(w->until, w->now);

	if (r->sent.fact.kind && !window_is_whole(*w) && end - r->covered_us > US_PER_SEC &&
	    w->now - r->covered_us > LONGEST_SILENCE / 1000)
		send_gap(r, end, "nothing was recorded");
}

int window_read(const char *path, struct window w, struct fact_sink to,
		struct recording_flaws *flaws, struct diag *d)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct reader r = { w, to, .covered_us = w.since };
	segments all = { 0 };
	int result;

	if (segments_list(&a, AT_FDCWD, path, &all) == 0 && !all.count)
		return diag_fail(d,
				 "there is no recording in '%s'; name the directory that --record "
				 "made",
				 path);
	if (all.count)
		result = read_segments(&r, path, &all, flaws, d);
	else if (errno == ENOTDIR)
		result = recording_read_file(path, READ_ALL, (struct fact_sink){ take, &r }, flaws,
					     d);
	else
		result = recording_fail(path, d);
	end_stretch(&r, r.latest);
	if (result == 0)
		send_last_gap(&r);
	hash_free_values(&r.births);
	arena_release(&r.watch.arena);
	arena_release(&r.sent.arena);
	return result;
}

/* A level grows steadily over a window if it rises in each quarter of it, and has not slowed down
 * much. The least value of each quarter counts, so what a garbage collector gives back is no
 * growth. The longest such window that reaches to the end is reported, which leaves a start-up out.
 */
#include "analyze/growth.h"

#include "base/buf.h"

#include <inttypes.h>

#define SECOND ((int64_t)NS_PER_SEC)
#define MOST_SERIES 32768
#define MOST_POINTS 128
#define BRIDGE_STEPS 4
#define QUARTERS 4
#define LEAST_WINDOW (7 * SECOND / 2)
#define LEAST_PERIODIC_WINDOW (60 * SECOND)
#define URGENT (300 * SECOND) /* with so little time left, any window will do */
#define FORGOTTEN_AFTER (600 * SECOND)
#define YOUNG (120 * SECOND)
#define NEVER (365LL * 24 * 3600 * SECOND)
#define LARGEST (1LL << 56) /* of any number, so that sums of a few cannot overflow */

const struct derived_kind growth_kind = {
	.name = "growth",
	.input = "level",
	.texts = "resource object execname detail limit part",
	.numbers = "pid used heap shared tables size room reserved_grown grown rate lasted left "
		   "untouched is_steady is_rising is_batch is_filling has_ended",
};

static const struct part {
	const char *column, *words;
} parts[] = {
	{ "heap", "heap" },
	{ "shared", "shared memory" },
	{ "tables", "page tables" },
	{ "kernel", "kernel memory" },
};

struct point {
	int64_t time, used, room, reserved, untouched;
	int64_t parts[ARRAY_SIZE(parts)];
	bool is_busy;
};

/* A level keeps its value from one point to the next. */
struct series {
	char *key;
	struct point *points;
	size_t count;
	int64_t ended;	    /* when; or -1 */
	struct arena arena; /* of `last` */
	struct fact last;
};

static int64_t bounded(int64_t number)
{
	return MIN(MAX(number, 0), LARGEST);
}

/* The last point at or before this time, or else the first. */
static const struct point *point_at(const struct series *s, int64_t time)
{
	size_t low = 0, high = s->count;

	while (low + 1 < high) {
		size_t middle = low + (high - low) / 2;

		if (s->points[middle].time <= time)
			low = middle;
		else
			high = middle;
	}
	return &s->points[low];
}

static const struct point *last_point(const struct series *s)
{
	return &s->points[s->count - 1];
}

static int64_t least_between(const struct series *s, int64_t from, int64_t to)
{
	int64_t least = INT64_MAX;

	for (const struct point *p = point_at(s, from); p <= last_point(s) && p->time < to; p++)
		least = MIN(least, p->used);
	return least == INT64_MAX ? point_at(s, from)->used : least;
}

/* Each step must be a third of the mean, or more. */
static bool keeps_rising(const int64_t *values, int steps)
{
	for (int i = 0; i < steps; i++)
		if (values[i + 1] <= values[i] ||
		    (values[i + 1] - values[i]) * steps * 3 < values[steps] - values[0])
			return false;
	return true;
}

static int64_t largest_fall_since(const struct series *s, int64_t time)
{
	int64_t peak = 0, fall = 0;

	for (const struct point *p = point_at(s, time); p <= last_point(s); p++) {
		peak = MAX(peak, p->used);
		fall = MAX(fall, peak - p->used);
	}
	return fall;
}

static bool is_steady(const struct series *s, int64_t from, int64_t to)
{
	int64_t least[QUARTERS + 1], quarter = (to - from) / QUARTERS;

	for (int i = 0; i < QUARTERS; i++)
		least[i] = least_between(s, from + i * quarter, from + (i + 1) * quarter);
	least[QUARTERS] = last_point(s)->used;

	int64_t total = least[QUARTERS] - least[0];

	/* A rise that is no larger than what is given back now and then may be chance. */
	if (total * 2 < largest_fall_since(s, from - (to - from)) * 3)
		return false;

	/* Just after a collection, the last value is also the least of its quarter. */
	if (!keeps_rising(least, QUARTERS))
		return largest_fall_since(s, to - quarter) && keeps_rising(least, QUARTERS - 1) &&
		       (least[QUARTERS - 1] - least[QUARTERS - 2]) * 4 >=
			       least[QUARTERS - 1] - least[0];

	/* A short piece of any curve looks straight, so one that follows faster growth must not
	 * have slowed down at all. */
	int64_t before = from - s->points[0].time, later = least[QUARTERS] - least[QUARTERS / 2];
	double earlier = (double)(least[0] - s->points[0].used) / (double)MAX(before, 1);
	bool is_tail = before * 2 > to - from && earlier > (double)total / (double)(to - from);

	return later * 32 >= total * (is_tail ? 15 : 11);
}

/* The start of the longest steady window that ends at `to`, or -1. */
static int64_t steady_since(const struct series *s, int64_t to, int64_t least_window)
{
	/* Most levels are at rest, and a steady one has moved in the last half of its window. */
	if (last_point(s)->time < s->points[0].time + (to - s->points[0].time) / 2)
		return -1;
	for (int64_t window = to - s->points[0].time; window >= least_window; window -= window / 8)
		if (is_steady(s, to - window, to))
			return to - window;
	return -1;
}

/* A young process that never rests is a job, such as a compiler, which gives all back at its end.
 */
static bool is_batch(const struct series *s, const struct point *first)
{
	int64_t busy = 0;

	for (const struct point *p = first; p <= last_point(s); p++)
		busy += p->is_busy;
	return fact_number(&s->last, "age") < YOUNG && busy * 3 >= (last_point(s) - first + 1) * 2;
}

/* The room that is left in memory that was mapped in advance, if the growth only fills that, and
 * all of it would fit. Otherwise 0. */
static int64_t left_to_fill(const struct point *first, const struct point *last)
{
	int64_t grown = last->used - first->used, filled = first->untouched - last->untouched;

	return grown > 0 && filled * 8 >= grown * 7 && last->untouched < last->room
		       ? last->untouched
		       : 0;
}

/* A ring stops there. An allocator also maps ahead, but by no more than it has in use. */
static bool is_filling(const struct point *first, const struct point *last)
{
	return left_to_fill(first, last) && first->untouched > first->used;
}

static const char *largest_part(const struct point *first, const struct point *last)
{
	const char *words = "";
	int64_t most = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (last->parts[i] - first->parts[i] > most) {
			most = last->parts[i] - first->parts[i];
			words = parts[i].words;
		}
	}
	return words;
}

/* The room can shrink faster than the level rises, as others use it too. Where it is far larger
 * than the level, that is mostly noise. */
static int64_t time_left(const struct series *s, const struct point *first)
{
	const struct point *last = last_point(s);
	int64_t lost = last->used - first->used;

	if (lost <= 0 || fact_number(&s->last, "size") <= 0)
		return NEVER;
	if (last->room / 32 < last->used)
		lost = MAX(lost, first->room - last->room);
	return (int64_t)MIN((double)last->room / (double)lost * (double)(last->time - first->time),
			    (double)NEVER);
}

/* Where a level has come into sight late, its first point may be the start of the window. */
static const struct point *window_start(const struct growths *all, const struct series *s,
					int64_t end)
{
	int64_t watched = end - MAX(all->since, s->points[0].time);
	int64_t least = MAX(LEAST_WINDOW, watched / 5 * 2), from = steady_since(s, end, least);

	if (from < 0)
		return NULL;

	const struct point *first = point_at(s, from);

	first += first->time < from && first + 1 < last_point(s);
	if (all->is_periodic && end - from < LEAST_PERIODIC_WINDOW && time_left(s, first) > URGENT)
		return NULL;
	return first;
}

static void send_growth(const struct growths *all, const struct series *s, int64_t now,
			struct fact_sink to)
{
	const struct point *last = last_point(s);
	int64_t seen_until = s->ended < 0 ? now : s->ended - SECOND;
	int64_t end = fact_number(&s->last, "is_last") ? last->time : MAX(seen_until, last->time);
	const struct point *steady = window_start(all, s, end);
	const struct point *first = steady ? steady : point_at(s, all->since);
	int64_t began = steady ? first->time : MAX(first->time, all->since);
	int64_t lasted = (steady ? last->time : end) - began, grown = last->used - first->used;
	struct fact f = s->last;

	f.kind = growth_kind.name;
	f.time = now;
	fact_set_text(&f, "part", largest_part(first, last));
	fact_set_number(&f, "grown", grown);
	fact_set_number(&f, "reserved_grown", last->reserved - first->reserved);
	fact_set_number(&f, "lasted", lasted);
	fact_set_number(&f, "rate",
			(int64_t)((double)grown * SECOND / (double)MAX(lasted, SECOND / 10)));
	fact_set_number(&f, "left",
			steady && !is_filling(first, last) ? time_left(s, first) : NEVER);
	fact_set_number(&f, "untouched", left_to_fill(first, last));
	fact_set_number(&f, "is_filling", is_filling(first, last));
	fact_set_number(&f, "is_steady", steady != NULL);
	fact_set_number(&f, "is_rising",
			(last->used - point_at(s, end - lasted / QUARTERS)->used) * 20 > grown);
	fact_set_number(&f, "is_batch", is_batch(s, first));
	fact_set_number(&f, "has_ended", s->ended >= 0);
	fact_send(to, &f);
}

static void remove_series(struct growths *all, struct series *s)
{
	hash_remove(&all->series, s->key, strlen(s->key));
	arena_release(&s->arena);
	free(s->points);
	free(s->key);
	free(s);
}

/* The older half of a full series is thinned out. Of each pair, the lesser stays. */
static void add_point(struct series *s, const struct point *p)
{
	if (s->count == MOST_POINTS) {
		size_t kept = 1, half = MOST_POINTS / 2 + 1;

		for (size_t i = 1; i < half; i += 2)
			s->points[kept++] =
				s->points[i + (s->points[i + 1].used < s->points[i].used)];
		memmove(s->points + kept, s->points + half, (s->count - half) * sizeof(*p));
		s->count -= half - kept;
	}
	s->points = xrealloc(s->points, (s->count + 1) * sizeof(*p));
	s->points[s->count++] = *p;
}

/* Where nobody was looking, as on an overloaded machine, the level is taken to have moved evenly.
 */
static void bridge_gap(struct series *s, const struct point *to, int64_t unseen)
{
	struct point from = *last_point(s), between = from;
	int64_t span = MIN(unseen, to->time - from.time);

	for (int i = 1; span > 0 && i < BRIDGE_STEPS; i++) {
		between.time = to->time - span + span / BRIDGE_STEPS * i;
		between.used = from.used + (to->used - from.used) / BRIDGE_STEPS * i;
		between.room = from.room + (to->room - from.room) / BRIDGE_STEPS * i;
		add_point(s, &between);
	}
}

static void add_level(struct series *s, const struct fact *f)
{
	struct point p = { MAX(bounded(f->time), s->count ? last_point(s)->time : 0),
			   bounded(fact_number(f, "used")),
			   bounded(fact_number(f, "room")),
			   bounded(fact_number(f, "reserved")),
			   bounded(fact_number(f, "untouched")),
			   .is_busy = fact_number(f, "is_busy") };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		p.parts[i] = bounded(fact_number(f, parts[i].column));
	if (s->count)
		bridge_gap(s, &p, bounded(fact_number(f, "unseen")));
	add_point(s, &p);
	arena_release(&s->arena);
	s->last = *f;
	fact_keep(&s->last, &s->arena);
}

/* A level belongs to its object, or without one to its process. */
static void take_level(struct growths *all, const struct fact *f, struct fact_sink to)
{
	CLEANUP(buf_free) struct buf key = { 0 };
	const char *object = fact_text(f, "object");

	buf_printf(&key, "%s %" PRId64 " %s", fact_text(f, "resource"),
		   *object ? fact_number(f, "device") : fact_number(f, "pid"), object);

	struct series *s = hash_find_text(&all->series, buf_text(&key));

	if (fact_number(f, "has_ended")) {
		if (!s)
			return;
		s->ended = bounded(f->time);
		if (s->ended - s->points[0].time >= LEAST_WINDOW ||
		    (fact_number(f, "device") && !last_point(s)->room))
			send_growth(all, s, s->ended, to);
		remove_series(all, s);
		return;
	}
	if (!s && all->series.count >= MOST_SERIES) {
		all->dropped++;
		return;
	}
	if (!s) {
		s = xcalloc(1, sizeof(*s));
		s->key = xstrdup(buf_text(&key));
		s->ended = -1;
		hash_insert_text(&all->series, s->key, s);
	}
	add_level(s, f);
}

static void end_interval(struct growths *all, int64_t now, struct fact_sink to)
{
	struct fact loss;

	hash_each(entry, &all->series) {
		struct series *s = entry->value;

		send_growth(all, s, now, to);
		if (now - last_point(s)->time > FORGOTTEN_AFTER)
			remove_series(all, s);
	}
	if (all->dropped) {
		fact_begin(&loss, FACT_LOSS, now);
		fact_set_text(&loss, "of", growth_kind.input);
		fact_set_text(&loss, "reason", "too many levels to follow");
		fact_send(to, &loss);
	}
	all->dropped = 0;
	all->since = now;
}

void growths_take(struct growths *all, const struct fact *f, struct fact_sink to)
{
	if (streq(f->kind, growth_kind.input)) {
		take_level(all, f, to);
	} else if (streq(f->kind, FACT_END)) {
		end_interval(all, bounded(f->time), to);
	} else if (streq(f->kind, FACT_WATCH)) {
		growths_free(all);
		*all = (struct growths){ .since = bounded(f->time),
					 .is_periodic = fact_number(f, "is_periodic") };
	}
}

void growths_free(struct growths *all)
{
	hash_each(entry, &all->series)
		remove_series(all, entry->value);
	hash_free(&all->series);
}

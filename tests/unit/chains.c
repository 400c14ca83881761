/* The analysis of waits, on random graphs whose answer is known by construction.
 *
 * The victim goes through episodes. In each it waits for a chain of fresh processes, which until
 * then have waited for a decoy. The last episode is still open, and may be a cycle. */
#include "unit/unit.h"

#include "analyze/wait/chains.h"
#include "analyze/wait/words.h"

#define MS ((int64_t)NS_PER_MS)
#define SEEDS 150
#define MOST_EPISODES 6
#define MOST_DEPTH 8
#define VICTIM 100
#define DECOY 9

struct way {
	const char *column, *value;
	enum doing doing;
};

static const struct way links[] = {
	{ "kind", "reply", DOING_REPLY },
	{ "kind", "pipe-read", DOING_PIPE_READ },
	{ "kind", "pipe-write", DOING_PIPE_WRITE },
	{ "hold", "file-lock", DOING_FILE_LOCK },
	{ "hold", "kernel-lock", DOING_KERNEL_LOCK },
};

static const struct way causes[] = {
	{ "call", "nanosleep", DOING_TIMER },
	{ "kind", "disk", DOING_DISK },
	{ "state", "T", DOING_STOPPED },
	{ "state", "R", DOING_RUNNING },
};

struct episode {
	int64_t start, end;
	size_t depth;
	const struct way *ways[MOST_DEPTH];
	int pids[MOST_DEPTH];
	bool is_open, is_cycle;
};

struct graph {
	struct arena arena;
	unsigned seed, loss_percent;
	struct episode episodes[MOST_EPISODES];
	size_t count;
	VEC(struct fact *) facts;
};

static unsigned below(struct graph *g, size_t limit)
{
	return (unsigned)rand_r(&g->seed) % (unsigned)limit;
}

/* A fact about the thread's time from `from` to `to`. */
static struct fact *add_wait(struct graph *g, int pid, const struct way *way, int64_t from,
			     int64_t to, int other)
{
	struct fact *f = arena_new(&g->arena, struct fact);

	fact_begin(f, "wait", to);
	fact_set_text(f, "execname", arena_printf(&g->arena, "p%d", pid));
	fact_set_number(f, "pid", pid);
	fact_set_number(f, "tid", pid);
	fact_set_number(f, "age", to + 1000 * MS);
	fact_set_number(f, "is_victim", pid == VICTIM);
	fact_set_number(f, "told", to - from);
	fact_set_number(f, way->doing == DOING_RUNNING ? "ran" : "ns", to - from);
	fact_set_text(f, way->column, way->value);
	fact_set_text(f, "other", other ? arena_printf(&g->arena, "p%d", other) : "");
	fact_set_number(f, "other_pid", other);
	fact_set_number(f, "other_tid", other);
	vec_push(&g->arena, &g->facts, f);
	return f;
}

static void add_episode(struct graph *g, struct episode *e)
{
	for (size_t i = 0; i < e->depth; i++) {
		bool is_cause = i + 1 == e->depth && !e->is_cycle;

		e->pids[i] = i ? VICTIM * (int)(e - g->episodes + 2) + (int)i : VICTIM;
		e->ways[i] = is_cause ? &causes[below(g, ARRAY_SIZE(causes))]
				      : &links[below(g, ARRAY_SIZE(links))];
	}
	for (size_t i = 0; i < e->depth; i++) {
		int next = i + 1 < e->depth ? e->pids[i + 1] : e->is_cycle ? VICTIM : 0;
		struct fact *f;

		if (i) {
			f = add_wait(g, e->pids[i], &links[1], 0, e->start / 2, DECOY);
			fact_set_number(f, "ns", e->start / 2);
			f = add_wait(g, e->pids[i], &links[1], 0, e->start, DECOY);
			fact_set_number(f, "told", e->start - e->start / 2);
			fact_set_text(f, "end", "woken");
		}
		f = add_wait(g, e->pids[i], e->ways[i], e->start, e->end, next);
		fact_set_text(f, "end", e->is_open ? "" : next ? "woken" : "interrupt");
	}
}

static int by_time(const void *x, const void *y)
{
	const struct fact *a = *(struct fact *const *)x, *b = *(struct fact *const *)y;

	return (a->time > b->time) - (a->time < b->time);
}

static void make_graph(struct graph *g)
{
	int64_t time = 10 * MS;

	g->count = 1 + below(g, MOST_EPISODES);
	add_wait(g, VICTIM, &causes[3], 0, time, 0);
	for (struct episode *e = g->episodes; e < g->episodes + g->count; e++) {
		*e = (struct episode){ time, time + (50 + below(g, 500)) * MS,
				       2 + below(g, MOST_DEPTH - 1) };
		e->is_open = e + 1 == g->episodes + g->count;
		e->is_cycle = e->is_open && !below(g, 3);
		add_episode(g, e);
		time = e->end;
	}
	add_wait(g, DECOY, &causes[0], 0, time, 0);
	qsort(g->facts.at, g->facts.count, sizeof(struct fact *), by_time);
}

static void ignore(void *context, const struct fact *f)
{
}

static void take(struct waits *w, const char *kind, int64_t time, const char *name, int64_t number)
{
	struct fact f;

	fact_begin(&f, kind, time);
	fact_set_text(&f, "of", "wait");
	fact_set_number(&f, name, number);
	waits_take(w, &f, (struct fact_sink){ ignore });
}

static void begin_watch(struct waits *w)
{
	*w = (struct waits){ .explains_victims = true };
	take(w, FACT_WATCH, 0, "command_pid", VICTIM);
	take(w, "wait_grid", 0, "grain", FINEST_TICKS);
}

static void analyse(struct graph *g, struct waits *w)
{
	int64_t end = g->episodes[g->count - 1].end;
	bool has_lost = false;

	begin_watch(w);
	vec_each(f, &g->facts) {
		bool is_lost = below(g, 100) < g->loss_percent;

		has_lost |= is_lost;
		if (!is_lost)
			waits_take(w, *f, (struct fact_sink){ ignore });
	}
	if (has_lost)
		take(w, FACT_LOSS, end, "count", 1);
	take(w, FACT_END, end, "wall_us", 0);
}

/* The episode of which this chain is the start, or NULL. */
static const struct episode *episode_of(const struct graph *g, const struct wait_path *p)
{
	for (const struct episode *e = g->episodes; e < g->episodes + g->count; e++) {
		size_t i = 0;

		while (i < MIN(p->count, e->depth) && p->links[i].who.pid == e->pids[i] &&
		       (p->links[i].doing == e->ways[i]->doing || !p->links[i].doing))
			i++;
		if (i == p->count)
			return e;
	}
	return NULL;
}

static void check_shares_add_up(const struct chains *all)
{
	int64_t sum = 0;

	vec_each(c, &all->all)
		sum += (*c)->ns;
	assert_in_range(sum, MAX(all->total - MS, 0), all->total);
}

TEST(each_chain_of_a_random_graph_is_found_with_its_share)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct graph g = { .seed = seed };
		CLEANUP(waits_free) struct waits w;
		size_t found = 0;

		make_graph(&g);
		analyse(&g, &w);
		check_shares_add_up(&w.chains);
		assert_int_equal(w.chains.total, g.episodes[g.count - 1].end);
		vec_each(c, &w.chains.all) {
			const struct wait_path *p = &(*c)->path;
			const struct episode *e = episode_of(&g, p);

			if (p->count == 1 && p->links->doing == DOING_RUNNING)
				continue;
			assert_non_null(e);
			assert_int_equal(p->count, e->depth);
			assert_int_equal(p->trail, e->is_cycle ? TRAIL_CYCLE : TRAIL_COMPLETE);
			assert_true(llabs((*c)->ns - (e->end - e->start)) <= 3 * w.chains.tick_ns);
			found++;
		}
		assert_int_equal(found, g.count);
		arena_release(&g.arena);
	}
}

TEST(lost_facts_shorten_a_chain_and_never_change_its_culprit)
{
	size_t whole = 0, shortened = 0;

	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct graph g = { .seed = seed, .loss_percent = 5 + seed % 50 };
		CLEANUP(waits_free) struct waits w;

		make_graph(&g);
		analyse(&g, &w);
		check_shares_add_up(&w.chains);
		vec_each(c, &w.chains.all) {
			const struct wait_path *p = &(*c)->path;
			const struct episode *e = episode_of(&g, p);

			if (p->count == 1 && p->links->doing == DOING_RUNNING) {
				assert_true((*c)->ns <= 12 * MS);
				continue;
			}
			assert_non_null(e);
			assert_true(p->trail == TRAIL_LOST || p->count == e->depth);
			*(p->trail == TRAIL_LOST ? &shortened : &whole) += 1;
		}
		arena_release(&g.arena);
	}
	assert_true(whole > SEEDS / 4 && shortened > SEEDS / 4);
}

/* The victim waits for one of two servers in turn, for 3 ms and for 1 ms. */
TEST(a_long_watch_gives_up_ticks_and_keeps_its_shares_and_counts)
{
	enum {
		ROUNDS = 60000
	};
	struct graph g = { .seed = 1 };
	CLEANUP(waits_free) struct waits w;
	int64_t time = 0;

	begin_watch(&w);
	for (int i = 0; i < 2 * ROUNDS; i++) {
		int64_t ns = (i % 2 ? 1 : 3) * MS + below(&g, 1000);

		fact_set_text(add_wait(&g, VICTIM, links, time, time + ns, 200 + i % 2), "end",
			      "woken");
		fact_set_number(g.facts.at[0], "count", 1);
		waits_take(&w, g.facts.at[0], (struct fact_sink){ ignore });
		arena_release(&g.arena);
		g = (struct graph){ .seed = g.seed };
		time += ns;
	}
	take(&w, FACT_END, time, "wall_us", 0);
	assert_true(w.timeline.size < 70000);
	assert_int_equal(w.chains.all.count, 2);
	assert_int_equal(w.chains.all.at[0]->path.links[1].who.pid, 200);
	assert_in_range(w.chains.all.at[0]->ns * 100 / time, 72, 77);
	assert_in_range(w.chains.all.at[0]->path.links->count, ROUNDS - 100, ROUNDS);
}

/* A recording may hold anything. Few values are drawn from, so that the facts refer to each other.
 */
static void take_nonsense(struct graph *g, struct waits *w, int64_t time)
{
	static const char *const kinds[] = { "wait",	"wait",	 "wait",
					     "request", "retry", "wait_frames" };
	static const char *const small[] = { "pid",	"tid",	      "parent_pid", "creator",
					     "channel", "other_pid",  "other_tid",  "is_victim",
					     "serves",	"is_inbound", "is_demand",  "is_unread" };
	static const char *const times[] = {
		"ns", "told", "rested", "ran", "queued", "asked", "age"
	};
	static const char *const ends[] = { "", "woken", "timeout", "signal", "interrupt" };
	static const int64_t extremes[] = { 0, -1, INT64_MAX, INT64_MIN };
	struct fact f;

	fact_begin(&f, kinds[below(g, ARRAY_SIZE(kinds))], time);
	each_row(name, small)
		fact_set_number(&f, *name, (int64_t)below(g, 6) - !below(g, 20));
	each_row(name, times)
		fact_set_number(&f, *name,
				below(g, 8) ? below(g, 300) * MS : extremes[below(g, 4)]);
	fact_set_text(&f, "kind", doings[below(g, DOINGS)].name);
	fact_set_text(&f, "end", ends[below(g, ARRAY_SIZE(ends))]);
	fact_set_text(&f, "state", below(g, 30) ? "" : "X");
	fact_set_text(&f, "frames", below(g, 2) ? "" : "pthread_mutex_lock\t\tlibc.so.6\n");
	waits_take(w, &f, (struct fact_sink){ ignore });
}

TEST(facts_that_make_no_sense_give_chains_that_end)
{
	size_t links_seen = 0;

	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct graph g = { .seed = seed };
		CLEANUP(waits_free) struct waits w = { .explains_victims = seed % 4 };

		take(&w, FACT_WATCH, 0, seed % 2 ? "is_filtered" : "command_pid", seed % 3);
		for (int i = 1; i <= 200; i++) {
			take_nonsense(&g, &w, i * 10 * MS);
			if (i % 100 == 0)
				take(&w, FACT_END, i * 10 * MS, "wall_us", 0);
		}
		vec_each(c, &w.chains.all) {
			CLEANUP(buf_free) struct buf text = { 0 };

			assert_in_range((*c)->path.count, 1, MOST_LINKS);
			for (size_t i = 0; i < (*c)->path.count; i++, links_seen++) {
				add_link_name(&text, &(*c)->path.links[i]);
				add_link_words(&text, &(*c)->path.links[i]);
			}
		}
	}
	assert_true(links_seen > SEEDS);
}

/* usage:::stall. Walks over the threads find those that are held up, and each such sighting stands
 * for the time since the walk before. The next census says what a wait for the disk was about. */
#include "provider/usage/state.h"

#include <stdlib.h>

#define CALM_PERIOD (250 * NS_PER_MS)
#define ALERT_PERIOD (20 * NS_PER_MS)
#define LONGEST_EAGER_PERIOD (100 * NS_PER_MS)
#define ALERT_LASTS (2 * NS_PER_SEC)
#define ALERT_PERIOD_PER_COST 400
#define CALM_PERIOD_PER_COST 3000
#define MOST_THREADS 4096
#define LEAST_PAGED_IN (64 << 10)

struct stall_key {
	uint64_t limiter;
	uint32_t tgid, kind, device, is_write;
};

struct stall {
	struct stall_key key;
	struct sample sample;
	int64_t ns, samples;
	int64_t read, written;
};

/* A thread's counts when it was last seen. */
struct traffic {
	int32_t tid;
	uint64_t read, written;
};

static void add_traffic(struct usage *u, struct stall *to, const struct sample *s)
{
	struct traffic *t = hash_find(&u->threads, &s->who.tid, sizeof(s->who.tid));

	if (t && s->thread.read >= t->read && s->thread.written >= t->written) {
		to->read += (int64_t)(s->thread.read - t->read);
		to->written += (int64_t)(s->thread.written - t->written);
	}
	t = t ?: xcalloc(1, sizeof(*t));
	*t = (struct traffic){ s->who.tid, s->thread.read, s->thread.written };
	hash_insert(&u->threads, &t->tid, sizeof(t->tid), t);
}

static void add_sighting(struct usage *u, const struct sample *s, uint64_t ns)
{
	const struct thread_sample *t = &s->thread;
	struct stall_key key = { t->limiter, s->who.image.tgid, t->stall, t->device,
				 t->stall == STALL_IO_LIMIT && t->is_write };
	struct stall *stall = hash_find(&u->stalls, &key, sizeof(key));

	if (!stall) {
		stall = xcalloc(1, sizeof(*stall));
		*stall = (struct stall){ key, *s };
		hash_insert(&u->stalls, &stall->key, sizeof(key), stall);
	}
	stall->ns += (int64_t)ns;
	stall->samples++;
	add_traffic(u, stall, s);
}

static uint64_t alert_period(const struct usage *u, uint64_t now)
{
	uint64_t longest = now < u->began + EAGER_FOR ? LONGEST_EAGER_PERIOD : CALM_PERIOD;

	return MIN(MAX(ALERT_PERIOD, u->walk_cost * ALERT_PERIOD_PER_COST), longest);
}

static void be_alert(struct usage *u, uint64_t now)
{
	if (now >= u->alert_until && hooks_enabled(u->hooks, USAGE_STALL)) {
		u->walk_at = now;
		u->walk_due = now + alert_period(u, now);
	}
	u->alert_until = now + ALERT_LASTS;
}

/* Most waits for a disk have nothing to do with memory, so the counters must show that first. */
void stalls_notice(struct usage *u, const struct sample *samples, size_t count, uint64_t now)
{
	for (size_t i = 0; i < count; i++)
		if (samples[i].kind == SAMPLE_THREAD && samples[i].is_watched &&
		    samples[i].thread.stall != STALL_NONE && samples[i].thread.stall != STALL_DISK)
			be_alert(u, now);
}

/* The walks are frequent only while something is held up. They come at uneven times, so that they
 * do not keep step with a timer. */
void stalls_take(struct usage *u, const struct sample *samples, size_t count, uint64_t now)
{
	uint64_t period = alert_period(u, now), most = now < u->alert_until ? 4 * period : period;

	for (size_t i = 0; i < count; i++)
		if (samples[i].is_watched)
			add_sighting(u, &samples[i], MIN(now - u->walk_at, most));
	stalls_notice(u, samples, count, now);
	if (now >= u->alert_until)
		period = MAX(CALM_PERIOD, u->walk_cost * CALM_PERIOD_PER_COST);
	u->walk_at = now;
	u->walk_due = now + period / 2 + (uint64_t)random() % period;
}

static int64_t paged_in(const struct pool *p)
{
	return p->counts.refaulted + p->counts.swapped_in;
}

/* The innermost pool that is reading back what it has had to evict, or NULL. Pages also come back
 * long after a shortage, which is no stall unless they come from swap. */
static const struct pool *paging_pool(const struct pool *p)
{
	while (p->parent && !(pool_is_full(p) && p->counts.shortages))
		p = p->parent;
	if (paged_in(p) < LEAST_PAGED_IN)
		return NULL;
	return p->parent || p->counts.reclaimed || p->counts.swapped_in > p->counts.refaulted
		       ? p
		       : NULL;
}

static const char *paging_cause(const struct pool *p)
{
	return p->counts.swapped_in > p->counts.refaulted ? "swap" : "refault";
}

static const char *reclaim_cause(const struct pool *p)
{
	if (paged_in(p) >= MAX(LEAST_PAGED_IN, p->counts.reclaimed / 4))
		return paging_cause(p);
	if (p->now.high && p->now.held > p->now.high)
		return "high";
	/* A running thread's stack may change as it is read, so the machine must confirm this. */
	return p->parent || p->counts.shortages ? "reclaim" : NULL;
}

/* Returns NULL if it was no stall for memory after all. */
static const char *cause_of(struct usage *u, const struct stall *s, const struct pool **pool)
{
	*pool = pools_find(u, s->key.limiter);
	switch (s->key.kind) {
	case STALL_RECLAIM:
		return reclaim_cause(*pool);
	case STALL_COMPACTION:
		return "compaction";
	case STALL_HIGH:
		return "high";
	default:
		*pool = paging_pool(pools_find(u, s->sample.memory_cgroup));
		if (!*pool || (s->key.kind == STALL_DISK &&
			       (s->read <= s->written || paged_in(*pool) < s->read / 2)))
			return NULL;
		return paging_cause(*pool);
	}
}

static void tell_memory_stall(struct usage *u, const struct stall *s, struct stall_values *v)
{
	const struct pool *pool;

	v->cause = cause_of(u, s, &pool);
	if (!v->cause || !pool->is_known)
		return;
	v->cgroup = pool->path;
	v->limit = pool_limit(u, pool);
	v->limit.room = MAX(v->limit.size - pool->now.held, 0);
	v->paged_in = (int64_t)((double)paged_in(pool) * NS_PER_SEC / (double)pool->counted_for);
	if (s->key.kind != STALL_COMPACTION)
		v->filler = filler_of(u, pool, v->limit.size, false);
	usage_fire(u, USAGE_STALL, &s->sample.who, v, sizeof(*v));
}

static void tell_stall(struct usage *u, const struct stall *s)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct thread_sample *t = &s->sample.thread;
	struct stall_values v = { .ns = s->ns, .samples = s->samples };

	if (s->key.kind != STALL_IO_LIMIT) {
		tell_memory_stall(u, s, &v);
		return;
	}
	v.cause = "io-limit";
	v.disk = arena_strndup(&a, t->disk, strnlen(t->disk, sizeof(t->disk)));
	v.limit.name = limit_on_io(u, t, &a, &v.cgroup);
	usage_fire(u, USAGE_STALL, &s->sample.who, &v, sizeof(v));
}

static bool is_short_of_memory(const struct usage *u)
{
	bool is_short = u->machine.counts.shortages || u->machine.counts.compactions ||
			paging_pool(&u->machine);

	hash_each(entry, &u->pools) {
		const struct pool *p = entry->value;

		is_short |= p->member && paging_pool(p);
	}
	return is_short;
}

void stalls_tell(struct usage *u)
{
	hash_each(entry, &u->stalls)
		tell_stall(u, entry->value);
	hash_free_values(&u->stalls);
	if (u->threads.count > MOST_THREADS)
		hash_free_values(&u->threads);
	if (is_short_of_memory(u))
		be_alert(u, now_ns());
}

void stalls_free(struct usage *u)
{
	hash_free_values(&u->stalls);
	hash_free_values(&u->threads);
}

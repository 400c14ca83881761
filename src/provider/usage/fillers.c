/* Who has filled the memory of a cgroup or of the machine, and usage:::oom. */
#include "provider/usage/state.h"

#define NEGLIGIBLE 200 /* A process with less than one such part of the limit is not counted. */

/* The processes of one name. */
struct namesakes {
	struct filler sum;
	const struct process *largest, *fastest;
};

static bool is_within(const struct process *process, const struct pool *pool)
{
	const struct pool *p = process->pool;

	while (p && p != pool)
		p = p->parent;
	return p;
}

/* The pages that a forked process shares with its parent, or that several have mapped, would
 * otherwise count once for each of them. */
static void add_namesake(struct namesakes *n, const struct process *p, int64_t limit)
{
	int64_t shared = p->sample.process.memory.shared, own = process_size(p) - shared;
	int64_t grown = MIN(process_growth(p), own);

	n->sum.count += (p->is_copy ? grown : own) >= limit / NEGLIGIBLE;
	n->sum.grown += grown;
	n->sum.size += p->is_copy ? grown : own;
	if (!n->largest || process_size(p) > process_size(n->largest))
		n->largest = p;
	if (!n->fastest || process_growth(p) > process_growth(n->fastest))
		n->fastest = p;
}

static struct filler filler_from(const struct namesakes *n, const struct process *p)
{
	struct filler f = n->sum;
	int64_t shared = p->sample.process.memory.shared;

	f.name = p->sample.who.name;
	f.count = MAX(f.count, 1);
	f.pid = p->sample.who.pid;
	f.size += shared;
	f.grown += MIN(shared, MAX(process_growth(p) - (process_size(p) - shared), 0));
	return f;
}

/* Those that have ended since the last census count only if the living leave much unexplained, as
 * they do after memory.oom.group has had them all killed. */
static bool counts_the_ended(const struct usage *u, const struct pool *pool, int64_t limit)
{
	int64_t explained = pool->now.shared;

	hash_each(entry, &u->processes) {
		const struct process *p = entry->value;

		if (p->round == u->round && is_within(p, pool))
			explained += process_size(p);
	}
	return explained < limit / 4 * 3;
}

/* What has grown lately has filled it, even beside something larger that has long been there. */
struct filler filler_of(const struct usage *u, const struct pool *pool, int64_t limit,
			bool with_ended)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct hash by_name = { &a };
	struct filler largest = { 0 }, fastest = { 0 };

	hash_each(entry, &u->processes) {
		const struct process *p = entry->value;
		struct namesakes *n = hash_find_text(&by_name, p->sample.who.name);

		if (!is_within(p, pool) || p->sample.who.marks & DW_MARK_OURS ||
		    (p->round != u->round && !with_ended))
			continue;
		if (!n)
			hash_insert_text(&by_name, p->sample.who.name,
					 n = arena_new(&a, struct namesakes));
		add_namesake(n, p, limit);
	}
	hash_each(entry, &by_name) {
		const struct namesakes *n = entry->value;
		struct filler by_size = filler_from(n, n->largest);
		struct filler by_growth = filler_from(n, n->fastest);

		largest = by_size.size > largest.size ? by_size : largest;
		fastest = by_growth.grown > fastest.grown ? by_growth : fastest;
	}
	if (fastest.grown >= limit / 8)
		return fastest;
	return largest.size >= limit / 4 ? largest : (struct filler){ 0 };
}

static int64_t mapped_shared_memory(const struct usage *u, const struct pool *pool)
{
	int64_t most = 0;

	hash_each(entry, &u->processes) {
		const struct process *p = entry->value;

		if (is_within(p, pool))
			most = MAX(most, p->sample.process.memory.shared);
	}
	return most;
}

void oom_take(struct usage *u, const struct oom_message *m)
{
	const struct sample *parties[] = { &m->victim, &m->trigger };

	for (size_t i = 0; i < ARRAY_SIZE(parties); i++)
		if (parties[i]->process.mapped && parties[i]->who.pid > 0)
			processes_update(u, parties[i])->round = u->round;
}

void oom_tell(struct usage *u, const struct oom_message *m)
{
	const struct pool *pool = pools_find(u, m->limiter);
	const struct footprint *had = &m->victim.process.memory;
	struct oom_values v = {
		.cgroup = m->cgroup,
		.limit = { .size = (int64_t)m->limit },
		.size = had->heap + had->swapped + had->shared + had->tables,
		.tmpfs = MAX(pool->now.shared - mapped_shared_memory(u, pool), 0),
		.filler = filler_of(u, pool, (int64_t)m->limit,
				    counts_the_ended(u, pool, (int64_t)m->limit)),
	};
	CLEANUP(buf_free) struct buf name = { 0 };

	buf_printf(&name, "the memory limit of cgroup %s", m->cgroup);
	v.limit.name = m->limiter ? buf_text(&name) : pool_limit(u, pool).name;

	/* It may have mapped pages that another cgroup is charged for. */
	v.filler.size = MIN(v.filler.size, v.limit.size);

	/* Files in tmpfs belong to no process. Whoever was writing one is known, if anyone is. */
	bool outweighs = *m->file ? v.tmpfs > v.filler.grown
				  : v.tmpfs > v.filler.size && v.filler.grown < v.limit.size / 8;

	if (outweighs && v.tmpfs >= v.limit.size / 8) {
		v.file = m->file;
		v.filler = *m->file ? (struct filler){ m->trigger.who.name, m->trigger.who.pid, 1 }
				    : (struct filler){ 0 };
	} else {
		v.tmpfs = 0;
	}
	usage_fire(u, USAGE_OOM, &m->victim.who, &v, sizeof(v));
}

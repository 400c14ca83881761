/* The memory of the machine and of the cgroups that watched processes are in. */
#include "provider/usage/state.h"

#define NOTICEABLE (MB / 4)
#define READ_AT_LEAST_EVERY (5 * NS_PER_SEC)
#define TELL_AT_LEAST_EVERY (10 * NS_PER_SEC)
#define MOST_MISSES 3
#define LEAST_PRESSURE NS_PER_MS

static struct pool *add_pool(struct usage *u, uint64_t id)
{
	struct cgroups *all = &u->memory_cgroups;
	struct pool *p = xcalloc(1, sizeof(*p));
	const struct cgroup_entry *found = NULL;

	*p = (struct pool){ id, .parent = &u->machine };
	hash_insert(&u->pools, &p->id, sizeof(p->id), p);
	if (!cgroups_path(all, id) && u->cgroups_round != u->round) {
		cgroups_read_controller(all, "memory");
		u->cgroups_round = u->round;
	}
	vec_each(e, &all->list)
		found = e->id == id ? e : found;
	if (!found)
		return p;
	p->path = xstrdup(found->path);
	if (found != all->list.at)
		p->parent = pools_find(u, all->list.at[found->parent].id);
	return p;
}

struct pool *pools_find(struct usage *u, uint64_t id)
{
	if (id <= DW_ROOT_CGROUP_ID)
		return &u->machine;
	return hash_find(&u->pools, &id, sizeof(id)) ?: add_pool(u, id);
}

/* The lower of its two limits, or 0. */
static int64_t ceiling(const struct memory_state *m)
{
	return m->high && (!m->limit || m->high < m->limit) ? m->high : m->limit;
}

bool pool_is_full(const struct pool *p)
{
	return p->is_known && ceiling(&p->now) && p->now.used >= ceiling(&p->now) / 4 * 3;
}

struct limit pool_limit(const struct usage *u, const struct pool *p)
{
	int64_t size = p->is_known ? ceiling(&p->now) : 0;
	int64_t swap = MIN(p->now.swap_room, u->machine.now.swap_room);

	return (struct limit){ p->parent ? p->limit_name : "the machine's memory", size,
			       size ? MAX(size - p->now.held, 0) + swap : 0 };
}

struct limit pool_nearest_limit(const struct usage *u, const struct pool *p)
{
	struct limit nearest = { 0 };

	for (; p; p = p->parent)
		limit_prefer(&nearest, pool_limit(u, p));
	return nearest;
}

static void name_limit(struct pool *p)
{
	CLEANUP(buf_free) struct buf name = { 0 };

	buf_printf(&name, "%s of cgroup %s",
		   ceiling(&p->now) == p->now.limit ? "the memory limit" : "memory.high", p->path);
	free(p->limit_name);
	p->limit_name = xstrdup(buf_text(&name));
}

/* A cgroup's statistics cost far more than its total, and on most machines most cgroups rest. */
static bool is_at_rest(const struct usage *u, const struct pool *p, uint64_t now)
{
	return p->is_known && !pool_is_full(p) && now < p->read_at + READ_AT_LEAST_EVERY &&
	       llabs(memory_used_by_cgroup(&u->memory_cgroups, p->path) - p->now.used) < NOTICEABLE;
}

static void read_pool(struct usage *u, struct pool *p)
{
	struct memory_state m;
	uint64_t now = now_ns();

	p->counts = (struct memory_counts){ 0 };
	if (p->parent ? !p->path || is_at_rest(u, p, now) ||
				!memory_of_cgroup(&u->memory_cgroups, p->path, &m)
		      : !memory_of_machine(&m))
		return;
	if (!p->is_known)
		p->now = p->told = m;
	p->counts = memory_counts_since(&m, &p->now);
	p->counted_for = now - p->read_at;
	p->now = m;
	p->read_at = now;
	p->is_known = true;
	if (p->parent)
		name_limit(p);
}

static void free_pool(struct pool *p)
{
	free(p->path);
	free(p->limit_name);
	free(p);
}

/* The processes that have ended since the last census still count, as those of an OOM kill do. */
static void find_members(struct usage *u)
{
	hash_each(entry, &u->pools)
		((struct pool *)entry->value)->member = NULL;
	hash_each(entry, &u->processes) {
		struct process *process = entry->value;

		for (struct pool *p = process->pool; p->parent; p = p->parent) {
			p->round = u->round;
			if (process->sample.is_watched &&
			    (!p->member || process_growth(process) > process_growth(p->member)))
				p->member = process;
		}
	}
}

void pools_read(struct usage *u)
{
	find_members(u);
	read_pool(u, &u->machine);
	hash_each(entry, &u->pools) {
		struct pool *p = entry->value;

		if (p->member) {
			p->last_member = p->member->sample.who;
			read_pool(u, p);
		} else if (p->round != u->round && !u->is_last_census) {
			usage_tell_end(u, &p->gauge, &p->last_member,
				       (struct level_values){ "cgroup", p->path });
			hash_remove(&u->pools, &p->id, sizeof(p->id));
			free_pool(p);
		}
	}
}

static bool has_news(const struct pool *p, const struct memory_counts *since)
{
	int64_t noticeable = MAX(NOTICEABLE, p->now.used / 256);

	return !p->told_at || now_ns() >= p->told_at + TELL_AT_LEAST_EVERY || since->shortages ||
	       since->compactions || since->stalled_ns >= (int64_t)LEAST_PRESSURE ||
	       since->refaulted + since->swapped_in + since->swapped_out >= NOTICEABLE ||
	       llabs(p->now.used - p->told.used) >= noticeable ||
	       llabs(p->now.held - p->told.held) >= noticeable;
}

static void tell_state(struct usage *u, struct pool *p)
{
	struct pool_values v = { p->path, p->now };

	v.state.counts = memory_counts_since(&p->now, &p->told);
	v.state.swap_room = MIN(v.state.swap_room, u->machine.now.swap_room);
	if (!has_news(p, &v.state.counts))
		return;
	usage_fire(u, p->parent ? USAGE_CGROUP : USAGE_MACHINE,
		   p->member ? &p->member->sample.who : NULL, &v, sizeof(v));
	p->told = p->now;
	p->told_at = now_ns();
}

static void tell_level(struct usage *u, struct pool *p)
{
	const struct memory_state *m = &p->now;
	struct level_values v = { "cgroup",
				  p->path,
				  .used = m->held + m->swapped,
				  .limit = pool_nearest_limit(u, p),
				  .heap = m->heap + m->swapped,
				  .shared = m->shared,
				  .tables = m->tables,
				  .kernel = m->held - m->heap - m->shared - m->tables };

	usage_tell(u, &p->gauge, NOTICEABLE, p->member, &v);
}

void pools_tell(struct usage *u)
{
	tell_state(u, &u->machine);
	hash_each(entry, &u->pools) {
		struct pool *p = entry->value;

		if (p->member && p->is_known) {
			tell_state(u, p);
			tell_level(u, p);
		} else if (p->member && ++p->misses == MOST_MISSES && !u->has_warned) {
			hooks_warn(u->hooks,
				   "cannot read the memory cgroup of pid %d, so its limits are "
				   "left out; "
				   "mount the host's /sys/fs/cgroup",
				   p->member->sample.who.pid);
			u->has_warned = true;
		}
	}
}

void pools_free(struct usage *u)
{
	hash_each(entry, &u->pools)
		free_pool(entry->value);
	hash_free(&u->pools);
	cgroups_free(&u->memory_cgroups);
}

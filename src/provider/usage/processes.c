/* The processes of a census, and their levels. */
#include "provider/usage/state.h"

#define LOW_MARKS_LAST (60 * NS_PER_SEC)
#define DESCRIPTION_LASTS (5 * NS_PER_SEC)

/* A level is first told at the LEAST_ size, and then in steps. */
#define LEAST_MEMORY MB
#define MEMORY_STEP (MB / 8)
#define LEAST_MAPPED (16 * MB)
#define MAPPED_STEP MB
#define LEAST_DESCRIPTORS 12
#define LEAST_ZOMBIES 3

#define RUNTIME_RESERVE (512 * MB)

/* So that any part of a recording has the large processes, even if they do not change. */
#define LARGE (64 * MB)
#define LARGE_RETOLD_EVERY (60 * NS_PER_SEC)

int64_t process_size(const struct process *p)
{
	const struct footprint *m = &p->sample.process.memory;

	return m->heap + m->swapped + m->shared + m->tables;
}

int64_t process_age(const struct process *p)
{
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return uptime.tv_sec * (int64_t)NS_PER_SEC + uptime.tv_nsec -
	       (int64_t)boottime_as_proc_shows(p->sample.who.image.start);
}

int64_t process_growth(const struct process *p)
{
	return process_size(p) - MIN(p->low.current, p->low.earlier);
}

struct process *processes_find(const struct usage *u, uint32_t tgid)
{
	return hash_find(&u->processes, &tgid, sizeof(tgid));
}

static void tell_end(struct usage *u, struct process *p, struct gauge *g, const char *resource)
{
	usage_tell_end(u, g, &p->sample.who, (struct level_values){ resource });
}

static void end_process(struct usage *u, struct process *p)
{
	tell_end(u, p, &p->memory, "memory");
	tell_end(u, p, &p->mapped, "mapped");
	tell_end(u, p, &p->descriptors, "descriptors");
	tell_end(u, p, &p->unreaped, "zombies");
	touches_forget(u, p);
	hash_remove(&u->processes, &p->sample.who.image.tgid, sizeof(uint32_t));
	free(p->opened);
	free(p);
}

/* A process that is new since the watch began has grown from nothing, or from what it shares with
 * its parent. */
static int64_t first_size(const struct usage *u, const struct process *p)
{
	const struct process *parent = processes_find(u, p->sample.parent);

	if (process_age(p) > (int64_t)(now_ns() - u->began) ||
	    (p->sample.process.is_forked && !parent))
		return process_size(p);
	return p->sample.process.is_forked ? MIN(process_size(p), process_size(parent)) : 0;
}

struct process *processes_update(struct usage *u, const struct sample *s)
{
	struct process *p = processes_find(u, s->who.image.tgid);
	bool is_new = !p || memcmp(&p->sample.who.image, &s->who.image, sizeof(s->who.image)) != 0;
	int64_t before = is_new ? 0 : process_size(p) + p->sample.process.memory.files;

	if (!p)
		p = xcalloc(1, sizeof(*p));
	p->sample = *s;
	hash_insert(&u->processes, &p->sample.who.image.tgid, sizeof(uint32_t), p);
	p->is_copy = s->process.is_forked && processes_find(u, s->parent);
	if (is_new)
		p->low.current = p->low.earlier = first_size(u, p);
	p->low.current = MIN(p->low.current, process_size(p));
	p->change = u->round > 1 ? process_size(p) + s->process.memory.files - before : 0;
	p->pool = pools_find(u, s->memory_cgroup);
	return p;
}

static void renew_low_marks(struct usage *u)
{
	if (now_ns() < u->low_marks_at + LOW_MARKS_LAST)
		return;
	u->low_marks_at = now_ns();
	hash_each(entry, &u->processes) {
		struct process *p = entry->value;

		p->low = (struct low_mark){ process_size(p), p->low.current };
	}
}

void processes_take(struct usage *u, const struct sample *samples, size_t count)
{
	renew_low_marks(u);
	for (const struct sample *s = samples; count && s < samples + count; s++) {
		if (s->kind != SAMPLE_PROCESS)
			continue;

		struct process *p = processes_update(u, s);

		p->round = u->round;
		p->is_busy = false;
		p->zombies = 0;
	}
	for (const struct sample *s = samples; count && s < samples + count; s++) {
		struct process *p =
			processes_find(u, s->kind == SAMPLE_ZOMBIE ? s->parent : s->who.image.tgid);

		if (p) {
			/* A server can be as busy as a job, but it has no end that gives all back.
			 */
			p->is_busy |= s->kind == SAMPLE_THREAD && !s->thread.has_socket;
			p->zombies += s->kind == SAMPLE_ZOMBIE;
		}
	}
}

/* A runtime that has reserved room for its heap makes more of that writable as it goes. */
static int64_t untouched_heap(const struct process_sample *s)
{
	if (s->mapped - s->data >= RUNTIME_RESERVE)
		return 0;
	return MAX((int64_t)(s->data - s->stacks) - s->memory.heap - s->memory.swapped, 0);
}

static void tell_memory(struct usage *u, struct process *p)
{
	const struct footprint *m = &p->sample.process.memory;
	struct level_values own = { "memory",
				    .used = process_size(p),
				    .limit = limit_on_memory(u, p),
				    .heap = m->heap + m->swapped,
				    .shared = m->shared,
				    .tables = m->tables,
				    .reserved = (int64_t)p->sample.process.mapped,
				    .untouched = untouched_heap(&p->sample.process) };

	if (own.used >= LARGE && now_ns() >= p->retold_at + LARGE_RETOLD_EVERY) {
		p->memory.told = 0;
		p->retold_at = now_ns();
	}
	usage_tell(u, &p->memory, p->memory.told ? MEMORY_STEP : LEAST_MEMORY, p, &own);
	usage_tell(u, &p->mapped, p->mapped.told ? MAPPED_STEP : LEAST_MAPPED, p,
		   &(struct level_values){ "mapped", .used = m->files });
}

static void tell_descriptors(struct usage *u, struct process *p)
{
	int64_t count = (int64_t)p->sample.process.descriptors;
	int64_t most = (int64_t)MIN(p->sample.process.most_descriptors, INT32_MAX);
	int64_t step = p->descriptors.told ? 2 : LEAST_DESCRIPTORS;
	struct level_values v = { "descriptors", .used = count,
				  .limit = { "RLIMIT_NOFILE", most, MAX(most - count, 0) } };

	if (gauge_has_moved(u, &p->descriptors, step, &v) && p->descriptors.rises >= 3 &&
	    now_ns() >= p->opened_at + DESCRIPTION_LASTS) {
		free(p->opened);
		p->opened = descriptors_describe(p->sample.who.pid, count);
		p->opened_at = now_ns();
	}
	v.detail = p->opened;
	usage_tell(u, &p->descriptors, step, p, &v);
}

static void tell_zombies(struct usage *u, struct process *p)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	int64_t step = p->unreaped.told ? 1 : LEAST_ZOMBIES;
	struct level_values v = { "zombies", .used = p->zombies };

	if (!gauge_has_moved(u, &p->unreaped, step, &v))
		return;
	v.limit = limit_on_processes(u, p, &a);
	usage_tell(u, &p->unreaped, step, p, &v);
}

void processes_tell(struct usage *u)
{
	hash_each(entry, &u->processes) {
		struct process *p = entry->value;

		if (p->round != u->round) {
			end_process(u, p);
			continue;
		}
		if (!p->sample.is_watched)
			continue;
		touches_follow(u, p);
		if (!hooks_enabled(u->hooks, USAGE_LEVEL))
			continue;
		tell_memory(u, p);
		tell_descriptors(u, p);
		tell_zombies(u, p);
	}
}

void processes_free(struct usage *u)
{
	hash_each(entry, &u->processes) {
		free(((struct process *)entry->value)->opened);
		free(entry->value);
	}
	hash_free(&u->processes);
}

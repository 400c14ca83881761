/* The usage probes: how much there is of memory, descriptors, zombies and disk space, and who is
 * held up for lack of memory. This file has the probes, and says when to look. */
#include "provider/usage/state.h"

#include "hook/calls.h"
#include "hook/task_iterator.h"
#include "system/file.h"
#include "system/thread.h"

#include <bpf/bpf.h>
#include <errno.h>

#define AT_FAULT SITE(0)

#define PERIOD NS_PER_SEC
#define LONGEST_PERIOD (3 * NS_PER_SEC)
#define PERIOD_PER_COST 400
#define STILL_RISING (3 * NS_PER_SEC)
#define FULL_RETOLD_EVERY (60 * NS_PER_SEC) /* a file system, as old levels are forgotten */
#define LEVELS_AT_ONCE 500		    /* so that the ring holds them */

#define NUMBER(name, type, member)                                                                 \
	{                                                                                          \
		name, "int64_t", FROM_ROUTINE, offsetof(struct type, member), "usage_number"       \
	}
#define TEXT(name, type, member)                                                                   \
	{                                                                                          \
		name, "string", FROM_ROUTINE, offsetof(struct type, member), "usage_text"          \
	}
#define LIMIT(type)                                                                                \
	TEXT("limit_name", type, limit.name), NUMBER("limit_size", type, limit.size),              \
		NUMBER("limit_room", type, limit.room)
#define FILLER(type)                                                                               \
	TEXT("filler_name", type, filler.name), NUMBER("filler_pid", type, filler.pid),            \
		NUMBER("filler_count", type, filler.count),                                        \
		NUMBER("filler_size", type, filler.size),                                          \
		NUMBER("filler_grown", type, filler.grown)

static const struct probe_value level_values[] = {
	TEXT("level_resource", level_values, resource),
	TEXT("level_object", level_values, object),
	TEXT("level_detail", level_values, detail),
	NUMBER("level_used", level_values, used),
	NUMBER("level_heap", level_values, heap),
	NUMBER("level_shared", level_values, shared),
	NUMBER("level_tables", level_values, tables),
	NUMBER("level_kernel", level_values, kernel),
	NUMBER("level_reserved", level_values, reserved),
	NUMBER("level_untouched", level_values, untouched),
	NUMBER("level_unseen", level_values, unseen),
	NUMBER("level_device", level_values, device),
	NUMBER("level_age", level_values, age),
	NUMBER("level_busy", level_values, is_busy),
	NUMBER("level_last", level_values, is_last),
	NUMBER("level_ended", level_values, has_ended),
	LIMIT(level_values),
	{ 0 },
};

static const struct probe_value stall_values[] = {
	TEXT("stall_cause", stall_values, cause),
	TEXT("stall_cgroup", stall_values, cgroup),
	TEXT("stall_disk", stall_values, disk),
	NUMBER("stall_ns", stall_values, ns),
	NUMBER("stall_samples", stall_values, samples),
	NUMBER("stall_paged_in", stall_values, paged_in),
	LIMIT(stall_values),
	FILLER(stall_values),
	{ 0 },
};

static const struct probe_value oom_values[] = {
	TEXT("oom_cgroup", oom_values, cgroup),
	TEXT("oom_file", oom_values, file),
	NUMBER("oom_size", oom_values, size),
	NUMBER("oom_tmpfs", oom_values, tmpfs),
	LIMIT(oom_values),
	FILLER(oom_values),
	{ 0 },
};

static const struct probe_value pool_values[] = {
	TEXT("memory_cgroup", pool_values, cgroup),
	NUMBER("memory_limit", pool_values, state.limit),
	NUMBER("memory_high", pool_values, state.high),
	NUMBER("memory_used", pool_values, state.used),
	NUMBER("memory_held", pool_values, state.held),
	NUMBER("memory_heap", pool_values, state.heap),
	NUMBER("memory_cache", pool_values, state.cache),
	NUMBER("memory_shared", pool_values, state.shared),
	NUMBER("memory_kernel", pool_values, state.kernel),
	NUMBER("memory_tables", pool_values, state.tables),
	NUMBER("memory_swapped", pool_values, state.swapped),
	NUMBER("memory_swap_room", pool_values, state.swap_room),
	NUMBER("memory_refaulted", pool_values, state.counts.refaulted),
	NUMBER("memory_swapped_in", pool_values, state.counts.swapped_in),
	NUMBER("memory_swapped_out", pool_values, state.counts.swapped_out),
	NUMBER("memory_shortages", pool_values, state.counts.shortages),
	NUMBER("memory_compactions", pool_values, state.counts.compactions),
	NUMBER("memory_stalled_ns", pool_values, state.counts.stalled_ns),
	{ 0 },
};

static const struct probe_value touch_values[] = {
	{ "touch_page", "int64_t", FROM_PAYLOAD(touch, page) },
	{ "touch_bytes", "int64_t", FROM_PAYLOAD(touch, bytes) },
	{ "touch_gone", "int", FROM_PAYLOAD(touch, is_gone) },
	{ 0 },
};

#define PROBE(name, id, values, site, flags)                                                       \
	[USAGE_##id] = { "usage", "", "", name, USAGE_##id, values, site, flags }

static const struct probe usage_probes[] = {
	PROBE("level", LEVEL, level_values, SITE_USER, 0),
	PROBE("stall", STALL, stall_values, SITE_USER, 0),
	PROBE("oom", OOM, oom_values, SITE_USER, 0),
	PROBE("machine", MACHINE, pool_values, SITE_USER, PROBE_UNFILTERED),
	PROBE("cgroup", CGROUP, pool_values, SITE_USER, 0),
	PROBE("touch", TOUCH, touch_values, AT_FAULT, PROBE_ACTOR_RUNS),
};

void usage_fire(struct usage *u, enum usage_probe probe, const struct dw_who *actor,
		const void *values, size_t size)
{
	struct dw_user_fire f = { .fire.probe = probe, .data_args = DW_IN_DATA(usage, values) };
	uint64_t end = size;

	if (actor) {
		f.fire.actor = DW_USER_GIVEN;
		f.actor = *actor;
	}
	memcpy(f.data, values, size);
	for (const struct probe_value *v = usage_probes[probe].values; v->name; v++) {
		const char *text;

		if (!streq(v->type, "string"))
			continue;
		memcpy(&text, f.data + v->number, sizeof(text));
		memcpy(f.data + v->number, &end, sizeof(end));

		size_t length = text ? strnlen(text, (sizeof(f.data) - end) / 2) : 0;

		memcpy(f.data + end, text ? text : "", length);
		end += length + 1;
	}
	hooks_fire(u->hooks, &f);
}

/* A small fall is not told, so that a level that only wavers is soon silent. A watch takes a while
 * to stop, so the last census says where each rising level has got to, and that it is the last. */
bool gauge_has_moved(const struct usage *u, const struct gauge *g, int64_t step,
		     const struct level_values *v)
{
	int64_t far = MAX(step, MIN(g->told, v->limit.room ?: g->told) / 8);

	if (u->is_last_census && g->rises && now_ns() < g->told_at + STILL_RISING)
		return true;
	if (v->limit.size && !v->limit.room &&
	    (v->used > g->told || (v->device && now_ns() >= g->told_at + FULL_RETOLD_EVERY)))
		return true;
	return v->used >= g->told + step || v->used <= g->told - far;
}

void usage_tell(struct usage *u, struct gauge *g, int64_t step, const struct process *actor,
		struct level_values *v)
{
	if (!gauge_has_moved(u, g, step, v) || !u->levels_left)
		return;
	u->levels_left--;
	*g = (struct gauge){ v->used, v->used > g->told ? g->rises + 1 : 0, now_ns() };
	v->unseen = u->census_gap > PERIOD * 5 / 4 ? (int64_t)u->census_gap : 0;
	v->is_last = u->is_last_census;
	if (actor) {
		v->age = process_age(actor) / (int64_t)NS_PER_SEC * (int64_t)NS_PER_SEC;
		v->is_busy = actor->is_busy;
	}
	usage_fire(u, USAGE_LEVEL, actor ? &actor->sample.who : NULL, v, sizeof(*v));
}

void usage_tell_end(struct usage *u, const struct gauge *g, const struct dw_who *actor,
		    struct level_values v)
{
	v.has_ended = true;
	if (g->told_at)
		usage_fire(u, USAGE_LEVEL, actor, &v, sizeof(v));
}

static bool walk(struct usage *u, bool is_census, struct buf *out)
{
	uint32_t zero = 0;

	bpf_map_update_elem(hooks_map_fd(u->hooks, "walk"), &zero,
			    &(struct walk_settings){ is_census }, BPF_ANY);

	CLEANUP(close_fd) int fd = bpf_iter_create(u->link);

	/* The kernel pauses after a million threads that wrote nothing. */
	while (fd >= 0 && file_read_fd(fd, SIZE_MAX - 1, out) < 0)
		if (errno != EAGAIN)
			return false;
	return fd >= 0;
}

static void look_for_stalls(struct usage *u, uint64_t now)
{
	CLEANUP(buf_free) struct buf samples = { 0 };
	uint64_t before = worked_ns();

	if (!walk(u, false, &samples))
		hooks_skipped(u->hooks, 1);
	u->walk_cost = worked_ns() - before;
	stalls_take(u, (const void *)samples.data, samples.length / sizeof(struct sample), now);
}

struct reading {
	struct usage *usage;
	const struct oom_message *oom; /* or NULL */
	bool has_failed;
	uint64_t cost;
};

/* The part of a census that reads the machine. */
static void read_all(void *reading)
{
	CLEANUP(buf_free) struct buf samples = { 0 };
	struct reading *r = reading;
	struct usage *u = r->usage;
	uint64_t before = worked_ns();

	r->has_failed = !walk(u, true, &samples);
	if (r->has_failed)
		return;
	u->round++;
	processes_take(u, (const void *)samples.data, samples.length / sizeof(struct sample));
	stalls_notice(u, (const void *)samples.data, samples.length / sizeof(struct sample),
		      now_ns());
	if (r->oom)
		oom_take(u, r->oom);
	pools_read(u);
	r->cost = worked_ns() - before;
	if (hooks_enabled(u->hooks, USAGE_LEVEL))
		volumes_read(u);
}

/* A short watch needs enough readings to go by, so at first they are frequent even if costly. */
static uint64_t census_period(const struct usage *u, uint64_t cost)
{
	if (now_ns() < u->began + EAGER_FOR)
		return MIN(MAX(PERIOD / 2, cost * PERIOD_PER_COST), PERIOD * 3 / 4);
	return MIN(MAX(PERIOD, cost * PERIOD_PER_COST), LONGEST_PERIOD);
}

/* A census slows the next down only if the one before it was costly too. */
static void take_census(struct usage *u, const struct oom_message *oom)
{
	struct reading r = { u, oom };
	uint64_t now = now_ns();

	thread_run(read_all, &r);

	uint64_t period = census_period(u, MIN(r.cost, u->census_cost));

	u->census_cost = r.cost;
	u->census_due = now + period;
	if (r.has_failed) {
		hooks_skipped(u->hooks, 1);
		return;
	}
	u->levels_left = LEVELS_AT_ONCE;
	u->census_gap = u->census_at ? now - u->census_at : 0;
	u->census_at = now;
	if (oom)
		oom_tell(u, oom);
	stalls_tell(u);
	pools_tell(u);
	volumes_tell(u);
	processes_tell(u);
	if (!u->levels_left)
		u->census_due = now + period / 4;
}

static int choose(struct hooks *h, struct diag *d)
{
	struct usage *u = hooks_state(h);
	struct memory_state m;

	*u = (struct usage){ .hooks = h, .writers_link = -1, .began = now_ns() };
	u->low_marks_at = u->walk_at = u->began;
	u->walk_due = hooks_enabled(h, USAGE_STALL) ? 0 : UINT64_MAX;
	if (!memory_of_machine(&m))
		return diag_unsupported(d, "/proc/meminfo cannot be read; mount all of /proc");
	hooks_use(h, "on_walk", 0);
	if (hooks_enabled(h, USAGE_LEVEL))
		hooks_use(h, "on_return", 0);
	if (hooks_enabled(h, USAGE_OOM))
		hooks_use(h, "on_oom", 0);
	if (hooks_enabled(h, USAGE_TOUCH))
		hooks_use(h, "on_fault", AT_FAULT);
	calls_configure(h, false);
	return 0;
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct usage *u = hooks_state(h);

	u->link = task_iterator_link(h, "on_walk", d);
	return u->link < 0 ? -1 : 0;
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct usage *u = hooks_state(h);

	if (now >= u->walk_due)
		look_for_stalls(u, now);
	if (now >= u->census_due)
		take_census(u, NULL);
	return MIN(u->walk_due, u->census_due);
}

static bool is_alert(struct hooks *h)
{
	return now_ns() < ((const struct usage *)hooks_state(h))->alert_until;
}

static void refresh(struct hooks *h, bool is_last)
{
	struct usage *u = hooks_state(h);

	u->is_last_census = is_last;
	take_census(u, NULL);
	u->is_last_census = false;
}

/* With memory.oom.group, one kill has many victims. */
static void message(struct hooks *h, const void *data, size_t size)
{
	struct usage *u = hooks_state(h);
	const struct oom_message *m = data;

	if (size < sizeof(*m) ||
	    !memcmp(&u->last_killed, &m->victim.who.image, sizeof(u->last_killed)))
		return;
	u->last_killed = m->victim.who.image;
	take_census(u, m);
	hooks_tick_by(h, MIN(u->walk_due, u->census_due));
}

static void release(struct hooks *h)
{
	struct usage *u = hooks_state(h);

	if (!u->hooks)
		return;
	volumes_free(u);
	stalls_free(u);
	processes_free(u);
	pools_free(u);
	cgroups_free(&u->pids_cgroups);
	cgroups_free(&u->io_cgroups);
}

const struct provider provider_usage = {
	.name = "usage",
	.probes = usage_probes,
	.probe_count = ARRAY_SIZE(usage_probes),
	.never_echoes = true,
	.state_size = sizeof(struct usage),
	.choose = choose,
	.prepare = prepare,
	.tick = tick,
	.is_alert = is_alert,
	.refresh = refresh,
	.message = message,
	.release = release,
};

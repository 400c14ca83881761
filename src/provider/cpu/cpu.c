/* cpu:::ran for each thread and cpu:::time for each CPU, once a second. */
#include "provider/cpu/cpu.h"

#include "hook/task_iterator.h"
#include "provider/cpu/times.h"
#include "system/file.h"

#include <bpf/bpf.h>

#define AT_WALK SITE(0)
#define AT_EXIT SITE(1)
#define PAUSE NS_PER_SEC

struct accounts {
	int link, walk; /* the second while is_walking */
	bool is_walking;
	struct ran_walk progress;
	uint64_t due;
	struct arena arena;
	cpu_times times; /* at the last look */
};

static const struct probe_value ran_values[] = {
	{ "ran_ns", "int64_t", FROM_PAYLOAD(ran, ns) },
	{ "ran_user_ns", "int64_t", FROM_PAYLOAD(ran, user_ns) },
	{ "ran_kernel_ns", "int64_t", FROM_PAYLOAD(ran, kernel_ns) },
	{ "ran_sleeps", "int64_t", FROM_PAYLOAD(ran, sleeps) },
	{ "ran_brief", "int", FROM_PAYLOAD(ran, brief) },
	{ "ran_exits", "int", FROM_PAYLOAD(ran, exits) },
	{ "ran_succeeds", "int", FROM_PAYLOAD(ran, succeeds) },
	{ 0 },
};

static const struct probe_value time_values[] = {
	{ "cpu_number", "int", FROM_PAYLOAD(time, cpu) },
	{ "cpu_user_ns", "int64_t", FROM_PAYLOAD(time, user_ns) },
	{ "cpu_kernel_ns", "int64_t", FROM_PAYLOAD(time, kernel_ns) },
	{ "cpu_interrupt_ns", "int64_t", FROM_PAYLOAD(time, interrupt_ns) },
	{ "cpu_stolen_ns", "int64_t", FROM_PAYLOAD(time, stolen_ns) },
	{ "cpu_idle_ns", "int64_t", FROM_PAYLOAD(time, idle_ns) },
	{ 0 },
};

static const struct probe cpu_probes[] = {
	{ "cpu", "", "", "ran", CPU_RAN, ran_values, AT_WALK | AT_EXIT },
	{ "cpu", "", "", "time", CPU_TIME, time_values, SITE_USER, PROBE_UNFILTERED },
};

/* The kernel lets idle time run backwards a little. */
static uint64_t since(uint64_t before, uint64_t now)
{
	return now > before ? now - before : 0;
}

static void fire_time(struct hooks *h, const struct cpu_time *before, const struct cpu_time *now)
{
	struct dw_user_fire u = { .fire.probe = CPU_TIME };

	*time_payload(&u.fire) = (struct time_payload){
		now->cpu,
		since(before->user, now->user),
		since(before->kernel, now->kernel),
		since(before->interrupt, now->interrupt),
		since(before->stolen, now->stolen),
		since(before->idle, now->idle),
	};
	hooks_fire(h, &u);
}

static void read_times(struct hooks *h, struct accounts *a)
{
	struct arena arena = { 0 };
	cpu_times now = cpu_times_read(&arena);
	const struct cpu_time *before = a->times.at;

	if (!now.count)
		hooks_skipped(h, 1);
	vec_each(t, &now) {
		while (before && before + 1 < a->times.at + a->times.count && before->cpu < t->cpu)
			before++;
		if (before && before->cpu == t->cpu)
			fire_time(h, before, t);
	}
	arena_release(&a->arena);
	a->arena = arena;
	a->times = now;
}

static void walk_on(struct hooks *h, struct accounts *a)
{
	uint32_t zero = 0;

	if (!a->is_walking)
		a->walk = bpf_iter_create(a->link);
	bpf_map_update_elem(hooks_map_fd(h, "walks"), &zero, &a->progress, BPF_ANY);

	enum task_walk result = task_iterator_resume(a->walk);

	a->is_walking = result == TASK_WALK_PAUSED;
	if (a->is_walking)
		return;
	if (result == TASK_WALK_FAILED)
		hooks_skipped(h, 1);
	close_fd(&a->walk);
	a->progress.is_for_all = false;
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct accounts *a = hooks_state(h);
	bool is_due = !a->is_walking && now >= a->due;

	if (is_due)
		a->due = now + PAUSE;
	if (is_due && hooks_enabled(h, CPU_TIME))
		read_times(h, a);
	if ((is_due || a->is_walking) && hooks_enabled(h, CPU_RAN))
		walk_on(h, a);
	return a->is_walking ? now : a->due;
}

static void start(struct hooks *h)
{
	struct accounts *a = hooks_state(h);

	a->progress.began = now_ns();
	tick(h, a->progress.began);
}

/* A walk that is under way has passed some threads already, so it is begun anew. */
static void refresh(struct hooks *h, bool is_last)
{
	struct accounts *a = hooks_state(h);

	if (a->is_walking)
		close_fd(&a->walk);
	a->is_walking = false;
	a->due = 0;
	a->progress.is_for_all = true;
	hooks_tick_by(h, tick(h, now_ns()));
}

static int choose(struct hooks *h, struct diag *d)
{
	CLEANUP(arena_release) struct arena a = { 0 };

	if (hooks_enabled(h, CPU_TIME) && !cpu_times_read(&a).count)
		return diag_unsupported(d, "/proc/stat cannot be read; mount the whole of /proc");
	if (!hooks_enabled(h, CPU_RAN))
		return 0;
	hooks_use(h, "on_walk", AT_WALK);
	hooks_use(h, "on_exit", AT_EXIT);
	hooks_use(h, "on_free", AT_EXIT);
	return 0;
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct accounts *a = hooks_state(h);

	a->link = hooks_enabled(h, CPU_RAN) ? task_iterator_link(h, "on_walk", d) : 0;
	return a->link < 0 ? -1 : 0;
}

static void release(struct hooks *h)
{
	struct accounts *a = hooks_state(h);

	if (a->is_walking)
		close_fd(&a->walk);
	arena_release(&a->arena);
}

const struct provider provider_cpu = {
	.name = "cpu",
	.probes = cpu_probes,
	.probe_count = ARRAY_SIZE(cpu_probes),
	.never_echoes = true,
	.state_size = sizeof(struct accounts),
	.choose = choose,
	.prepare = prepare,
	.start = start,
	.tick = tick,
	.refresh = refresh,
	.release = release,
};

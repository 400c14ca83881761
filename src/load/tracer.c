#include "load/loader.h"

#include "system/file.h"
#include "system/subprocess.h"
#include "system/symbols/symbols.h"

#include <errno.h>
#include <unistd.h>

#define LEAST_CLOCK_STEP_NS 100000
#define LOADED_AHEAD 3 /* providers */

static struct hooks *hooks_of(struct tracer *t, const struct provider *provider)
{
	vec_each(h, &t->hooks)
		if ((*h)->provider == provider)
			return *h;

	struct hooks *h = arena_new(&t->arena, struct hooks);

	h->tracer = t;
	h->provider = provider;
	h->types = -1;
	h->state = arena_alloc(&t->arena, provider->state_size + 1);
	h->config = t->config;
	h->config.hides_readers = false;
	vec_push(&t->arena, &t->hooks, h);
	return h;
}

static bool can_echo(const struct tracer *t, const struct class *class)
{
	const struct probe *first = class->probes.at[0];

	/* Whoever is picked by pid is wanted, and the command of --run reads no output. */
	if (t->config.filters & DW_FILTER_RUN ||
	    (t->config.filters & DW_FILTER_PID && !t->config.ancestry))
		return false;
	vec_each(c, &class->clauses)
		if ((*c)->prints && (*c)->is_filtered && !first->owner->never_echoes)
			return true;
	return false;
}

static void group_probes(struct tracer *t)
{
	for (size_t i = 0; i < t->program->classes.count; i++) {
		vec_each(p, &t->program->classes.at[i]->probes) {
			struct hooks *h = hooks_of(t, (*p)->owner);

			h->config.class_of[(*p)->id] = (uint16_t)(i + 1);
			h->config.hides_readers |= can_echo(t, t->program->classes.at[i]);
			t->config.hides_readers |= h->config.hides_readers;
			vec_push(&t->arena, &h->probes, *p);
		}
	}
}

void hooks_track(struct hooks *h, const struct provider *tracker, unsigned wants)
{
	struct hooks *asked = hooks_of(h->tracer, tracker);

	asked->wanted |= wants;
	vec_push(&h->tracer->arena, &h->trackers, asked);
}

unsigned hooks_wanted(const struct hooks *tracker)
{
	return tracker->wanted;
}

struct hooks *hooks_tracker(const struct hooks *h, const struct provider *tracker)
{
	vec_each(asked, &h->trackers)
		if ((*asked)->provider == tracker)
			return *asked;
	return NULL;
}

/* Trackers go to the front, so that their maps exist when the others load, and so that their hooks
 * run first where both have one. The process tracker stays the very first, and serves them all. */
static void add_trackers(struct tracer *t)
{
	for (size_t i = 0; i < t->hooks.count; i++)
		if (t->hooks.at[i]->provider->ask)
			t->hooks.at[i]->provider->ask(t->hooks.at[i]);
	for (size_t i = 1; t->processes && i < t->hooks.count; i++)
		hooks_track(t->hooks.at[i], t->processes->provider, 0);
	for (size_t i = 0, front = 0; i < t->hooks.count; i++) {
		struct hooks *h = t->hooks.at[i];

		if (!h->provider->shares)
			continue;
		for (size_t to = i; to > front; to--)
			t->hooks.at[to] = t->hooks.at[to - 1];
		t->hooks.at[front++] = h;
	}
	for (size_t i = 0; i < t->hooks.count; i++)
		t->hooks.at[i]->config.provider = (uint32_t)i;
}

/* Fails, with the tracker's reason, if a report has gone on without one that `h` asked for. */
static int check_trackers(const struct hooks *h, struct diag *d)
{
	vec_each(tracker, &h->trackers)
		if ((*tracker)->why_absent && !h->why_absent)
			return diag_unsupported(d, "%s", (*tracker)->why_absent);
	return 0;
}

/* The kernel takes probes off functions one at a time, and waits for a grace period after each. */
static bool is_slow_to_detach(int link)
{
	struct bpf_link_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(link, &info, &size) == 0 &&
	       info.type != BPF_LINK_TYPE_RAW_TRACEPOINT && info.type != BPF_LINK_TYPE_ITER;
}

/* The last goes first, here and among the providers: the kernel waits for a grace period when a
 * tracepoint loses the first of its two hooks. */
static void detach(links *all, const volatile sig_atomic_t *hurry)
{
	size_t first_left = all->count;

	for (size_t i = all->count; i--;) {
		if (hurry && *hurry && is_slow_to_detach(all->at[i]))
			all->at[--first_left] = all->at[i];
		else
			close(all->at[i]);
	}
	if (first_left < all->count)
		subprocess_close(all->at + first_left, all->count - first_left);
	all->count = 0;
}

/* Whether the failure in `d` can be borne, whatever its cause: only a report needs the provider,
 * and another is left. The report then gives the message's first line. */
static bool do_without(struct hooks *h, struct diag *d)
{
	struct tracer *t = h->tracer;
	size_t left = 0;

	vec_each(other, &t->hooks)
		left += *other != h && !(*other)->why_absent && (*other)->probes.count;
	if (!t->program->report || !left || h == t->processes || hooks_serve_more_than_report(h))
		return false;
	h->why_absent = arena_printf(&t->arena, "%.*s", (int)strcspn(d->text, "\n"), d->text);
	if (!d->unsupported && !t->first_fault)
		t->first_fault = arena_printf(&t->arena, "%s", d->text);
	detach(&h->links, NULL);
	h->uses.count = 0;
	diag_clear(d);
	return true;
}

const char *tracer_why_absent(const struct tracer *t, const struct provider *p)
{
	vec_each(h, &t->hooks)
		if ((*h)->provider == p)
			return (*h)->why_absent;
	return NULL;
}

static bool starts_subprocesses(const struct tracer *t)
{
	const struct program *program = t->program;
	bool names_containers = t->config.names_cgroups || t->config.jail.is_set;

	vec_each(c, &program->classes)
		vec_each(p, &(*c)->probes)
			if ((*p)->flags & PROBE_ASKS_HELPER)
				return true;
	return program->names_user_code || program->asks_helper || names_containers;
}

static bool is_settled(struct hooks *h, struct diag *d)
{
	if (h->why_absent)
		return true;
	if (hooks_await(h) < 0)
		return do_without(h, d);
	parts_keep_only(h);
	return true;
}

/* Takes each provider that is still there through one step of starting. */
static int advance(struct tracer *t, int (*step)(struct hooks *h, struct diag *d), struct diag *d)
{
	vec_each(h, &t->hooks)
		if (!(*h)->why_absent && (check_trackers(*h, d) < 0 || step(*h, d) < 0) &&
		    !do_without(*h, d))
			return -1;
	return 0;
}

static bool needs_symbols(const struct hooks *h)
{
	return h->provider->needs_symbols && h->provider->needs_symbols(h);
}

/* One that would wait for the symbols chooses only when those before it have been loaded. */
static int choose_early(struct hooks *h, struct diag *d)
{
	return needs_symbols(h) ? 0 : hooks_choose(h, d);
}

/* As early as can be, so that the types and the maps do not take up memory together. */
static void free_types_if_unneeded(struct tracer *t, struct hooks **next)
{
	for (; next < t->hooks.at + t->hooks.count; next++)
		if (needs_symbols(*next))
			return;
	if (t->types_fate == FREE_TYPES)
		kernel_free_types(t->kernel);
}

static int load_provider(struct tracer *t, struct hooks **h, struct diag *d)
{
	if (check_trackers(*h, d) < 0 || (needs_symbols(*h) && hooks_choose(*h, d) < 0))
		return -1;
	free_types_if_unneeded(t, h + 1);
	return hooks_load(*h, d);
}

/* Each provider is verified while the next few are loaded; more at once would take more memory. */
static int load_providers(struct tracer *t, struct diag *d)
{
	struct hooks **all = t->hooks.at;
	size_t count = t->hooks.count;

	for (size_t i = 0; i < count + LOADED_AHEAD; i++) {
		if (i < count && !all[i]->why_absent && load_provider(t, all + i, d) < 0 &&
		    !do_without(all[i], d))
			return -1;
		if (i >= LOADED_AHEAD && !is_settled(all[i - LOADED_AHEAD], d))
			return -1;
	}
	free_types_if_unneeded(t, all + count);
	return 0;
}

/* The objects are opened while the kernel's types are still being read. */
static int choose_and_load(struct tracer *t, struct diag *d)
{
	vec_each(h, &t->hooks)
		if (needs_symbols(*h))
			symbols_read_ahead();
	if (advance(t, hooks_open, d) < 0 || !kernel_types(t->kernel, d) ||
	    advance(t, choose_early, d) < 0)
		return -1;
	free_types_if_unneeded(t, t->hooks.at);
	return maps_create(t, d) < 0 ? -1 : load_providers(t, d);
}

static int load_all(struct tracer *t, const struct provider *processes, struct diag *d)
{
	t->config.pidns = kernel_pid_namespace();
	t->config.self = getpid();
	t->config.marking |= starts_subprocesses(t); /* so that they stay out of the output */
	t->config.caching = t->program->reads_other_args;
	maps_plan(t);
	if (processes->is_needed(&t->config))
		t->processes = hooks_of(t, processes);
	group_probes(t);
	add_trackers(t);

	int result = choose_and_load(t, d);

	symbols_await();
	return result;
}

const char *remedy_for_want(int error)
{
	if (error == ENOMEM)
		return "free some memory, or watch less at once";
	if (error == EMFILE || error == ENFILE)
		return "raise the limit, or watch less at once";
	return error == EFBIG ? "raise the limit on the size of files" : NULL;
}

struct tracer *tracer_load(const struct program *p, const struct dw_config *config,
			   const struct provider *processes, struct kernel *k, enum types_fate fate,
			   struct diag *d)
{
	struct tracer *t = xcalloc(1, sizeof(*t));

	t->program = p;
	t->kernel = k;
	t->types_fate = fate;
	t->config = *config;
	file_raise_limit(); /* each map, hook and sampled CPU takes descriptors */
	if (load_all(t, processes, d) == 0)
		return t;
	tracer_free(t);
	return NULL;
}

int tracer_verify(const struct program *p, const struct dw_config *config,
		  const struct provider *processes, struct kernel *k, struct diag *d)
{
	struct tracer *t = tracer_load(p, config, processes, k, KEEP_TYPES, d);

	if (t && t->first_fault)
		diag_set(d, false, "%s", t->first_fault);
	tracer_free(t);
	return diag_failed(d) ? -1 : 0;
}

static const char *describe_left_out(struct hooks *h)
{
	const struct probe *p = h->first_left_out;
	struct arena *a = &h->tracer->arena;

	return arena_printf(
		a, "the kernel will not attach to %s:%s:%s:%s (%s)%s", p->provider, p->module,
		p->function, p->name,
		strerror(h->why_left_out == KERNEL_ENOTSUPP ? ENOTSUP : h->why_left_out),
		h->left_out > 1 ? arena_printf(a, " or to %zu more", h->left_out - 1) : "");
}

static int prepare(struct hooks *h, struct diag *d)
{
	if (h->provider->prepare && h->provider->prepare(h, d) < 0)
		return -1;
	if (h->left_out && h->left_out >= h->probes.count)
		return diag_unsupported(
			d, "%s; probe its caller, or a tracepoint ('dwatch -l sdt' lists them)",
			describe_left_out(h));
	if (h->left_out)
		hooks_warn(h, "%s; the other probes are watched", describe_left_out(h));
	return 0;
}

int tracer_attach(struct tracer *t, struct diag *d)
{
	return advance(t, hooks_attach, d) < 0 ? -1 : advance(t, prepare, d);
}

/* BEGIN fires in its provider's `prepare`, and may have called exit(). */
void tracer_start(struct tracer *t)
{
	t->state->live = !t->state->exited;
	vec_each(h, &t->hooks)
		if (t->state->live && !(*h)->why_absent && (*h)->provider->start)
			(*h)->provider->start(*h);
}

static bool ticks(const struct hooks *h)
{
	return h->provider->tick && !h->why_absent && hooks_is_live(h);
}

/* Probes read the offset, so it is written only when the clock has been set. */
static void follow_wall_clock(struct tracer *t)
{
	uint64_t offset = wall_offset_ns();

	if (llabs((long long)(offset - t->state->wall_offset)) > LEAST_CLOCK_STEP_NS)
		t->state->wall_offset = offset;
}

void tracer_tick(struct tracer *t, uint64_t now)
{
	follow_wall_clock(t);
	sweep_thread_variables(t, now);
	vec_each(h, &t->hooks)
		if (ticks(*h) && (*h)->next_tick <= now)
			(*h)->next_tick = pace_tick(*h, now, (*h)->provider->tick(*h, now));
}

uint64_t tracer_next_tick(const struct tracer *t)
{
	uint64_t next = UINT64_MAX;

	vec_each(h, &t->hooks)
		if (ticks(*h))
			next = MIN(next, (*h)->next_tick);
	return next;
}

void tracer_refresh(struct tracer *t, bool is_last)
{
	follow_wall_clock(t);
	vec_each(h, &t->hooks)
		if (!(*h)->why_absent && (*h)->provider->refresh)
			(*h)->provider->refresh(*h, is_last);
}

const char *tracer_warning(struct tracer *t)
{
	return t->warned < t->warnings.count ? t->warnings.at[t->warned++] : NULL;
}

void tracer_deliver(struct tracer *t, const struct dw_header *message)
{
	struct hooks *h = t->hooks.at[message->probe];

	h->provider->message(h, message, message->length);
}

void tracer_stop(struct tracer *t, const volatile sig_atomic_t *hurry)
{
	if (t->state)
		t->state->live = 0;
	detach(&t->closer_links, hurry);
	for (size_t i = t->hooks.count; i--;)
		detach(&t->hooks.at[i]->links, hurry);
}

/* END comes last, so that it sees what the other providers had left to tell. */
void tracer_finish(struct tracer *t)
{
	for (int last = 0; last <= 1; last++)
		vec_each(h, &t->hooks)
			if (!(*h)->why_absent && (*h)->provider->finish &&
			    (*h)->provider->finishes_last == last)
				(*h)->provider->finish(*h);
}

void tracer_free(struct tracer *t)
{
	if (!t)
		return;
	tracer_stop(t, NULL);
	vec_each(h, &t->hooks) {
		if ((*h)->provider->release)
			(*h)->provider->release(*h);
		verify_await(*h, ECANCELED);
		clones_free(*h);
		close_fd(&(*h)->types);
		parts_free(*h);
	}
	maps_free(t);
	arena_release(&t->arena);
	free(t);
}

struct hooks *tracer_processes(const struct tracer *t)
{
	return t->processes;
}

volatile struct dw_state *tracer_state(struct tracer *t)
{
	return t->state;
}

const struct dw_config *tracer_config(const struct tracer *t)
{
	return &t->config;
}

int tracer_ring(const struct tracer *t, size_t index)
{
	if (!index)
		return t->maps.at[SHARED_RING];
	vec_each(h, &t->hooks) {
		int fd = (*h)->why_absent ? -1 : hooks_map_fd(*h, "dw_own_ring");

		if (fd >= 0 && !--index)
			return fd;
	}
	return -1;
}

int tracer_map(const struct tracer *t, size_t index)
{
	return t->maps.at[SHARED_MAPS + index];
}

void tracer_set_jail(const struct tracer *t, uint64_t cgroup, bool is_chosen)
{
	int map = t->maps.at[SHARED_JAILS];

	if (!is_chosen)
		bpf_map_delete_elem(map, &cgroup);
	else if (bpf_map_update_elem(map, &cgroup, "", BPF_ANY) < 0)
		vec_each(h, &t->hooks)
			hooks_lose(*h, DW_LOSS_ENTRY, 1);
}

uint64_t tracer_needs(const struct program *p)
{
	uint64_t needs = TRACING;

	vec_each(c, &p->classes)
		vec_each(probe, &(*c)->probes)
			needs |= (*probe)->capabilities | (*probe)->owner->capabilities;
	return needs;
}

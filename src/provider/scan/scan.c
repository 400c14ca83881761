/* The scan probes, and when to walk over the threads.
 *
 * A scan goes in steps, between which the reader empties the ring: a walk over all threads, which
 * may pause; walks over all open files, if the other ends of some are wanted; a reading of the
 * pthread mutexes that some threads wait for; and a second walk for the threads that needed those.
 */
#include "provider/scan/scan.h"

#include "base/units.h"
#include "hook/calls.h"
#include "hook/task_iterator.h"
#include "system/thread.h"
#include "system/file.h"
#include "track/peek/peek.h"
#include "track/thread/thread.h"

#include <bpf/bpf.h>
#include <stdatomic.h>
#include <time.h>

#define AT_WALK SITE(0)
#define AT_FILE SITE(2)
#define AT_LOCK SITE(3)

#define SHORTEST_PERIOD (200 * NS_PER_MS)
#define LONGEST_PERIOD (5 * NS_PER_SEC)
#define PERIOD_PER_COST 250 /* so that scans take 0.4% of a CPU */
#define SAMPLER_HASTE 2	    /* A script that samples short waits gets so many times as many. */
#define SAMPLER_URGENCY 12  /* And up to so many times as many, to have one each second. */
#define MOST_FILE_WALKS 3   /* to want a request's other end, to find it, and to tell of it */
#define MOST_SPREADS 12	    /* scans that follow each other at once, along a chain */
#define MUTEX_POLL (2 * NS_PER_MS)
#define MUTEX_PATIENCE (3 * NS_PER_SEC)
#define REFRESH_PATIENCE (200 * NS_PER_MS)

enum scan_step {
	STEP_IDLE,
	STEP_WALKING,
	STEP_READING_MUTEXES,
};

struct scanner {
	bool finds_holders, samples, is_asked_for_last;
	int link, mutex_link, file_link;
	unsigned file_walks, spreads;
	enum scan_step step;
	int walk; /* while walking */
	struct scan_progress progress;
	uint64_t reading_deadline;
	uint64_t cost, last_cost; /* CPU time */
};

static const struct probe_value sleep_values[] = {
	{ "sleep_site", "uint64_t", FROM_CONTEXT, 0, "scanned_site" },
	{ "sleep_has_terminal", "int", FROM_ROUTINE, 0, "sleep_has_terminal" },
	{ "sleep_hold", "int", FROM_ROUTINE, 0, "sleep_hold" },
	{ "sleep_holder", "party", FROM_ROUTINE, 0, "sleep_holder" },
	{ "sleep_cycle", "string", FROM_ROUTINE, 0, "sleep_cycle" },
	{ "sleep_peer", "party", FROM_ROUTINE, VIEW_WORD(other), "sleep_peer" },
	{ "sleep_more_peers", "int", FROM_ROUTINE, VIEW_WORD(others), "sleep_peer" },
	{ "sleep_is_unread", "int", FROM_ROUTINE, VIEW_WORD(is_unread), "sleep_peer" },
	{ .more = thread_sleep_values },
};

static const struct probe_value retry_values[] = {
	{ "wait_file", "string", FROM_ROUTINE, 0, "retry_file" },
	{ "wait_other", "party", FROM_PAYLOAD(retry, holder) },
	{ "wait_is_victim", "int", FROM_ROUTINE, 0, "dw_wanted" },
	{ 0 },
};

static const struct probe_value runnable_values[] = {
	{ "queue_ns", "int64_t", FROM_PAYLOAD(queue, ns) },
	{ "queue_cpu", "int", FROM_PAYLOAD(queue, cpu) },
	{ "queue_runner", "party", FROM_PAYLOAD(queue, runner) },
	{ 0 },
};

/* The scan is no event of the scheduler's, so "sched:::" leaves it out. */
static const struct probe scan_probes[] = {
	{ "scan", "", "", "asleep", SCAN_ASLEEP, sleep_values, AT_WALK, PROBE_TASK_STORAGE },
	{ "scan", "", "", "runnable", SCAN_RUNNABLE, runnable_values, AT_WALK, PROBE_TASK_STORAGE },
	{ "scan", "", "", "waiting", SCAN_WAITING, sleep_values, AT_WALK, PROBE_TASK_STORAGE },
	{ "wait", "", "", "open", SCAN_OPEN_WAIT, thread_wait_values, AT_WALK, PROBE_TASK_STORAGE },
	{ "wait", "", "", "request", SCAN_REQUEST, thread_wait_values, AT_FILE },
	{ "wait", "", "", "retry", SCAN_RETRY, retry_values, AT_LOCK, PROBE_ACTOR_RUNS },
};

static void ask(struct hooks *h)
{
	unsigned wants = hooks_enabled(h, SCAN_RUNNABLE) ? THREAD_WAITS : THREAD_TABLE;

	if (hooks_enabled(h, SCAN_OPEN_WAIT))
		wants |= THREAD_ACCOUNTS;
	hooks_track(h, &provider_thread, wants | thread_wants_wakers(h));
	peek_ask(h);
}

static bool reads_peers(const struct hooks *h)
{
	return hooks_reads(h, "sleep_peer") || hooks_reads(h, "sleep_more_peers") ||
	       hooks_reads(h, "sleep_is_unread");
}

static bool walks_files(const struct hooks *h)
{
	return hooks_enabled(h, SCAN_OPEN_WAIT) || hooks_enabled(h, SCAN_REQUEST) || reads_peers(h);
}

static int choose(struct hooks *h, struct diag *d)
{
	struct scanner *s = hooks_state(h);
	struct scan_settings settings = { 0 };

	s->samples = thread_configure_waits(h);
	settings.finds_holders = hooks_reads(h, "sleep_hold") || hooks_reads(h, "sleep_holder") ||
				 hooks_reads(h, "sleep_cycle");
	settings.finds_peers = reads_peers(h);
	settings.follows_victims = s->samples && hooks_config(h)->filters;
	s->finds_holders = settings.finds_holders || hooks_enabled(h, SCAN_OPEN_WAIT);
	hooks_use(h, "on_scan", AT_WALK);
	if (hooks_wants_site(h, AT_LOCK)) {
		hooks_use(h, "on_posix_lock", AT_LOCK);
		hooks_use(h, "on_flock", AT_LOCK);
	}
	if (s->finds_holders)
		hooks_use(h, "read_mutexes", 0);
	if (walks_files(h))
		hooks_use(h, "on_file", AT_FILE);
	else
		hooks_size_map(h, "peers", 1);
	hooks_configure(h, "settings", &settings, sizeof(settings));
	calls_configure(h, false);
	return 0;
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct scanner *s = hooks_state(h);

	s->link = task_iterator_link(h, "on_scan", d);
	if (s->link >= 0 && s->finds_holders)
		s->mutex_link = task_iterator_link(h, "read_mutexes", d);
	if (s->link >= 0 && s->mutex_link >= 0 && walks_files(h))
		s->file_link = task_iterator_link(h, "on_file", d);
	return s->link < 0 || s->mutex_link < 0 || s->file_link < 0 ? -1 : 0;
}

/* The thread that reads mutexes can block on a process's memory and outlive the scanner, so its
 * state is static. No second one is started meanwhile: it would block at the same place. */
static struct {
	atomic_bool is_busy;
	int walk;
	bool has_failed;
	uint64_t cost;
} mutex_reader;

static void *read_mutexes(void *unused)
{
	mutex_reader.has_failed = !task_iterator_finish(mutex_reader.walk);
	mutex_reader.cost = worked_ns();
	mutex_reader.is_busy = false;
	return NULL;
}

static bool start_reading_mutexes(const struct scanner *s)
{
	pthread_t thread;

	if (mutex_reader.is_busy)
		return false;
	mutex_reader.walk = bpf_iter_create(s->mutex_link);
	mutex_reader.is_busy = true;
	if (thread_start(&thread, read_mutexes, NULL)) {
		pthread_detach(thread);
		return true;
	}
	close_fd(&mutex_reader.walk);
	mutex_reader.is_busy = false;
	return false;
}

static void begin_walk(struct scanner *s, int link)
{
	s->walk = bpf_iter_create(link);
	s->step = STEP_WALKING;
	s->progress.work = 0;
}

static void begin_scan(struct scanner *s, uint64_t now)
{
	s->progress = (struct scan_progress){ now, s->progress.last_began,
					      .file_walks = s->progress.file_walks,
					      .is_last = s->is_asked_for_last };
	s->is_asked_for_last = false;
	s->cost = s->file_walks = 0;
	begin_walk(s, s->link);
}

static void begin_file_walk(struct scanner *s)
{
	s->file_walks++;
	s->progress.file_walks++;
	s->progress.wants_files = false;
	s->progress.is_in_files = true;
	begin_walk(s, s->file_link);
}

static void begin_second_walk(struct scanner *s)
{
	s->progress.is_second_walk = true;
	begin_walk(s, s->link);
}

/* Returns when the next scan is due. A single costly scan is often a burst of reports, so the scans
 * slow down only after two in a row. */
static uint64_t end_scan(struct scanner *s, uint64_t now)
{
	uint64_t period = MAX(MIN(s->cost, s->last_cost) * PERIOD_PER_COST, SHORTEST_PERIOD);

	s->last_cost = s->cost;
	s->step = STEP_IDLE;
	s->spreads = s->progress.has_spread ? s->spreads + 1 : 0;
	if (s->is_asked_for_last || (s->spreads && s->spreads <= MOST_SPREADS))
		return now;
	if (s->samples)
		period = MIN(period / SAMPLER_HASTE, MAX(NS_PER_SEC, period / SAMPLER_URGENCY));
	return s->progress.began + MIN(period, LONGEST_PERIOD);
}

/* After a walk. Returns when the next step is due. */
static uint64_t plan_step(struct hooks *h, struct scanner *s, uint64_t now)
{
	s->progress.is_in_files = false;
	if (s->progress.is_second_walk)
		return end_scan(s, now);
	if (s->progress.wants_files && s->file_walks < MOST_FILE_WALKS) {
		begin_file_walk(s);
		return now;
	}
	if (!s->progress.has_deferred)
		return end_scan(s, now);
	if (s->progress.has_mutex_waiters && start_reading_mutexes(s)) {
		s->step = STEP_READING_MUTEXES;
		s->reading_deadline = now + MUTEX_PATIENCE;
		return now + MUTEX_POLL;
	}
	if (s->progress.has_mutex_waiters)
		hooks_skipped(h, 1); /* A deadlock of mutexes may be missed. */
	begin_second_walk(s);
	return now;
}

static uint64_t walk_on(struct hooks *h, struct scanner *s, uint64_t now)
{
	int map = hooks_map_fd(h, "progress");
	uint64_t before = worked_ns();
	uint32_t zero = 0;

	s->progress.work = 0;
	bpf_map_update_elem(map, &zero, &s->progress, BPF_ANY);

	enum task_walk result = task_iterator_resume(s->walk);

	bpf_map_lookup_elem(map, &zero, &s->progress);
	s->cost += worked_ns() - before;
	if (result == TASK_WALK_PAUSED)
		return now;
	close_fd(&s->walk);
	if (result == TASK_WALK_FAILED)
		hooks_skipped(h, 1);
	else if (!s->progress.is_in_files)
		s->progress.last_began = s->progress.began;
	return plan_step(h, s, now);
}

/* Takes one step, and returns when the next is due. */
static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct scanner *s = hooks_state(h);

	if (s->step == STEP_IDLE) {
		begin_scan(s, now);
	} else if (s->step == STEP_READING_MUTEXES) {
		bool is_busy = mutex_reader.is_busy;

		if (is_busy && now < s->reading_deadline)
			return now + MUTEX_POLL;
		if (is_busy || mutex_reader.has_failed)
			hooks_skipped(h, 1);
		else
			s->cost += mutex_reader.cost;
		begin_second_walk(s);
	}
	return walk_on(h, s, now);
}

/* Scans can be seconds apart, and a table or a report should not lag by that much. The reader does
 * not run meanwhile, so a walk that pauses is left to the next tick. Time in which dwatch waits for
 * a CPU does not count against the walks. */
static void refresh(struct hooks *h, bool is_last)
{
	struct scanner *s = hooks_state(h);
	uint64_t limit = now_ns() + REFRESH_PATIENCE, most_work = worked_ns() + REFRESH_PATIENCE;

	if (!hooks_enabled(h, SCAN_RUNNABLE) && !hooks_enabled(h, SCAN_WAITING) &&
	    !hooks_enabled(h, SCAN_OPEN_WAIT))
		return;
	s->is_asked_for_last = true;

	uint64_t next = tick(h, now_ns());

	/* The files and the mutexes are no reason to leave the second walk out; and a chain that
	 * has grown is followed to its end. */
	while ((s->step == STEP_READING_MUTEXES || (s->step == STEP_IDLE && s->spreads) ||
		(s->step == STEP_WALKING && !s->progress.work)) &&
	       (s->step == STEP_READING_MUTEXES ? now_ns() < limit : worked_ns() < most_work)) {
		s->is_asked_for_last |= s->step == STEP_IDLE;
		if (s->step == STEP_READING_MUTEXES)
			nanosleep(&(struct timespec){ .tv_nsec = MUTEX_POLL }, NULL);
		next = tick(h, now_ns());
	}
	hooks_tick_by(h, next);
}

static void release(struct hooks *h)
{
	struct scanner *s = hooks_state(h);

	if (s->step == STEP_WALKING)
		close_fd(&s->walk);
}

const struct provider provider_scan = {
	.name = "scan",
	.probes = scan_probes,
	.probe_count = ARRAY_SIZE(scan_probes),
	.state_size = sizeof(struct scanner),
	.ask = ask,
	.choose = choose,
	.prepare = prepare,
	.tick = tick,
	.refresh = refresh,
	.release = release,
};

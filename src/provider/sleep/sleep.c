/* sched:::wakeup, and scan:::asleep, which a periodic scan of all threads fires. */
#include "provider/sleep/sleep.h"

#include "base/units.h"
#include "hook/calls.h"
#include "hook/interrupt.h"
#include "track/thread/threads.h"
#include "system/errand.h"
#include "system/file.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define AT_WAKING SITE(0)
#define AT_SCAN SITE(1)

#define SHORTEST_PAUSE (200 * NS_PER_MS)
#define LONGEST_PAUSE (5 * NS_PER_SEC)
#define PAUSE_PER_COST 250 /* so that scans take 0.4% of a CPU */
#define MUTEX_TIMEOUT_MS 100

struct scanner {
	bool is_used, finds_holders;
	int link, mutex_link;
	uint64_t last_cost;
};

static const struct probe_value values[] = {
	{ "sleep_ns", "int64_t", FROM_ARG, SLEEP_ARG_NS },
	{ "sleep_at_least", "int", FROM_ARG, SLEEP_ARG_AT_LEAST },
	{ "sleep_state", "char", FROM_ARG, SLEEP_ARG_STATE },
	{ "sleep_call", "string", FROM_ROUTINE, 0, "sleep_call" },
	{ "sleep_callclass", "uint64_t", FROM_ROUTINE, 0, "dw_call_class" },
	{ "sleep_file_type", "int", FROM_ROUTINE, 0, "sleep_file_type" },
	{ "sleep_object", "string", FROM_ROUTINE, 0, "sleep_object" },
	{ 0 },
};

static const struct probe_value wakeup_values[] = {
	{ "args[0]", "party", FROM_SUBJECT },
	{ "args[1]", "party", FROM_SUBJECT },
	{ "sched_priority", "int", FROM_ROUTINE, 0, "subject_priority" },
	{ "sleep_site", "uint64_t", FROM_CONTEXT, 0, "woken_site" },
	{ "wake_cause", "int", FROM_ROUTINE, 0, "dw_interrupt_cause" },
	{ .more = values },
};

static const struct probe_value holder_values[] = {
	{ "sleep_hold", "int", FROM_ROUTINE, SLEEP_ARG_HOLD, "sleep_finding" },
	{ "sleep_holder", "party", FROM_ROUTINE, SLEEP_ARG_HOLDER, "sleep_finding" },
	{ "sleep_cycle", "string", FROM_ROUTINE, 0, "sleep_cycle" },
	{ .more = values },
};

static const struct probe_value asleep_values[] = {
	{ "sleep_site", "uint64_t", FROM_CONTEXT, 0, "scanned_site" },
	{ "sleep_has_terminal", "int", FROM_ROUTINE, 0, "sleep_has_terminal" },
	{ .more = holder_values },
};

/* The scan is no event of the scheduler's, so "sched:::" leaves it out. */
static const struct probe sleep_probes[] = {
	{ "sched", "", "", "wakeup", SLEEP_WAKEUP, wakeup_values, AT_WAKING, PROBE_WAKES },
	{ "scan", "", "", "asleep", SLEEP_ASLEEP, asleep_values, AT_SCAN, PROBE_TASK_STORAGE },
	{ "scan", "", "", "waiting", SLEEP_WAITING, asleep_values, AT_SCAN, PROBE_TASK_STORAGE },
};

static int choose(struct hooks *h, struct diag *d)
{
	struct scanner *scanner = hooks_state(h);
	struct sleep_settings s = {
		.times_sleeps = hooks_wants_site(h, AT_WAKING) && hooks_reads(h, "sleep_ns"),
	};

	if (hooks_wants_site(h, AT_WAKING))
		hooks_use(h, "on_waking", AT_WAKING);
	if (s.times_sleeps)
		hooks_use(h, "on_sleep", 0);
	scanner->is_used = s.times_sleeps || hooks_wants_site(h, AT_SCAN);
	if (scanner->is_used) {
		threads_keep_notes(h);
		hooks_use(h, "on_scan", AT_SCAN);
	}
	s.finds_holders = scanner->finds_holders = threads_reads_any(h, holder_values);
	if (s.finds_holders)
		hooks_use(h, "read_mutexes", 0);
	hooks_configure(h, "settings", &s, sizeof(s));
	calls_configure(h, false);
	return interrupt_configure(h, d);
}

/* The program writes nothing, so the kernel hands back control only now and then. */
static bool visit_threads(int link)
{
	CLEANUP(close_fd) int fd = bpf_iter_create(link);
	ssize_t result = -1;
	char nothing;

	while (fd >= 0 && (result = read(fd, &nothing, 1)) < 0 && errno == EAGAIN)
		continue;
	return result >= 0;
}

static void scan(struct hooks *h)
{
	const struct scanner *scanner = hooks_state(h);
	uint64_t start = now_ns();
	uint32_t zero = 0;

	if (visit_threads(scanner->link))
		bpf_map_update_elem(hooks_map_fd(h, "last_scan"), &zero, &start, BPF_ANY);
	else
		hooks_skipped(h, 1);
}

struct mutex_errand {
	int link;
	uint64_t cost;
};

/* While one errand is stuck on a process's memory, the next would be too. */
static atomic_bool is_reading_mutexes;

static void visit_mutexes(void *data)
{
	struct mutex_errand *e = data;

	is_reading_mutexes = true;
	visit_threads(e->link);
	e->cost = worked_ns();
	is_reading_mutexes = false;
}

/* Reads the mutexes that the last scan asked for. Returns the CPU time of the thread that did. */
static uint64_t read_mutexes(struct hooks *h)
{
	const struct scanner *scanner = hooks_state(h);
	struct mutex_errand e = { scanner->mutex_link };
	int map = hooks_map_fd(h, "mutexes_wanted");
	uint64_t wanted = 0, no_more = 0;
	uint32_t zero = 0;

	if (is_reading_mutexes || bpf_map_lookup_elem(map, &zero, &wanted) < 0 || !wanted)
		return 0;
	bpf_map_update_elem(map, &zero, &no_more, BPF_ANY);
	errand_run(visit_mutexes, &e, sizeof(e), MUTEX_TIMEOUT_MS);
	return e.cost;
}

static int link_to_threads(struct hooks *h, const char *program, int *link, struct diag *d)
{
	*link = bpf_link_create(hooks_program_fd(h, program), 0, BPF_TRACE_ITER, NULL);
	if (*link < 0)
		return diag_unsupported(d,
					"the kernel will not list its threads: %s; see whether it "
					"is locked down",
					strerror(errno));
	hooks_keep(h, *link);
	return 0;
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct scanner *scanner = hooks_state(h);

	if (scanner->is_used && link_to_threads(h, "on_scan", &scanner->link, d) < 0)
		return -1;
	return scanner->finds_holders ? link_to_threads(h, "read_mutexes", &scanner->mutex_link, d)
				      : 0;
}

/* Before the ready notice, so that no sleep can end untimed after it. */
static void start(struct hooks *h)
{
	const struct scanner *scanner = hooks_state(h);

	if (scanner->is_used && !hooks_wants_site(h, AT_SCAN))
		scan(h);
}

/* A scan that reports many threads is dear, but says nothing about the next; two in a row do. */
static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct scanner *scanner = hooks_state(h);

	if (!hooks_wants_site(h, AT_SCAN))
		return UINT64_MAX;

	uint64_t before = worked_ns(), aside = read_mutexes(h);

	scan(h);

	uint64_t cost = worked_ns() - before + aside, usual = MIN(cost, scanner->last_cost);

	scanner->last_cost = cost;
	return now + MIN(MAX(usual * PAUSE_PER_COST, SHORTEST_PAUSE), LONGEST_PAUSE);
}

const struct provider provider_sleep = {
	.name = "sleep",
	.probes = sleep_probes,
	.probe_count = ARRAY_SIZE(sleep_probes),
	.state_size = sizeof(struct scanner),
	.choose = choose,
	.prepare = prepare,
	.start = start,
	.tick = tick,
};

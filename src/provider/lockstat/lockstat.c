/* The lockstat probes, under FreeBSD's names for the nearest classes of lock. */
#include "provider/lockstat/lockstat.h"

#include "hook/interrupt.h"
#include "system/process.h"
#include "system/symbols/symbols.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>

#define AT_END SITE(0)

/* The hooks cannot allocate, so the table is made with room for every thread to wait at once. */
#define LEAST_SLEEP_BITS 14
#define SLOTS_PER_THREAD 4

/* None has PROBE_TASK_STORAGE: that takes locks and allocates, so self-> is kept in a hash. */
#define SPINS PROBE_OWN_RING
#define SLEEPS (PROBE_OWN_RING | PROBE_ACTOR_RUNS)

static const struct probe_value values[] = {
	{ "arg0", "uint64_t", FROM_PAYLOAD(lock, address) },
	{ "arg1", "int64_t", FROM_PAYLOAD(lock, wait_ns) },
	{ "arg2", "int", FROM_PAYLOAD(lock, is_reader) },
	{ "lock_as_writer", "int", FROM_PAYLOAD(lock, is_writer) },
	{ "lock_slept", "int", FROM_PAYLOAD(lock, has_slept) },
	{ "lock_had_readers", "int", FROM_PAYLOAD(lock, had_readers) },
	{ "lockclass", "string", FROM_ROUTINE, 0, "lock_class" },
	{ "lockname", "string", FROM_ROUTINE, 0, "lock_name" },
	{ "lockfile", "string", FROM_ROUTINE, 0, "lock_file" },
	{ "lockcaller", "uint64_t", FROM_CONTEXT, 0, "lock_caller" },
	{ 0 },
};

static const struct probe lock_probes[] = {
	{ "lockstat", "", "", "adaptive-block", LOCK_ADAPTIVE_BLOCK, values, AT_END, SLEEPS },
	{ "lockstat", "", "", "adaptive-spin", LOCK_ADAPTIVE_SPIN, values, AT_END, SLEEPS },
	{ "lockstat", "", "", "lockmgr-block", LOCK_LOCKMGR_BLOCK, values, AT_END, SLEEPS },
	{ "lockstat", "", "", "rw-block", LOCK_RW_BLOCK, values, AT_END, SLEEPS },
	{ "lockstat", "", "", "sx-block", LOCK_SX_BLOCK, values, AT_END, SLEEPS },
	{ "lockstat", "", "", "rw-spin", LOCK_RW_SPIN, values, AT_END, SPINS },
	{ "lockstat", "", "", "spin-spin", LOCK_SPIN_SPIN, values, AT_END, SPINS },
	{ "lockstat", "", "", "thread-spin", LOCK_THREAD_SPIN, values, AT_END, SPINS },
};

/* Prefixes of functions that only take a lock, but lie outside the kernel's sections for locking.
 */
static const char *const wrappers[] = {
	"raw_spin_rq_lock", "_raw_spin_rq_lock", "task_rq_lock",	"__task_rq_lock",
	"_task_rq_lock",    "double_rq_lock",	 "mmap_read_lock",	"mmap_write_lock",
	"rwsem_down_",	    "__down_read",	 "__down_write",	"percpu_down_",
	"__percpu_down_",   "lock_task_sighand", "__lock_task_sighand",
};

/* Prefixes of the tracepoints' metadata. Those are most of the kernel's variables, and hold no
 * lock. */
static const char *const lockless[] = { "__", "event_", "print_fmt_", "trace_event_", "_entry" };

struct state {
	struct buf variables; /* of struct lock_symbol */
};

static bool starts_with_any(const char *name, const char *const *starts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (name[0] == starts[i][0] && starts_with(name, starts[i]))
			return true;
	return false;
}

static uint64_t address_of(const char *name)
{
	struct symbol s;

	return symbol_named(name, &s) ? s.start : 0;
}

static void find_locking_code(struct lock_settings *settings)
{
	struct symbol s;

	settings->sleeping_code = (struct lock_range){ address_of("__sched_text_start"),
						       address_of("__sched_text_end") };
	settings->locking_code[settings->range_count++] =
		(struct lock_range){ address_of("__lock_text_start"),
				     address_of("__lock_text_end") };
	for (size_t at = 0; settings->range_count < LOCK_MAX_RANGES && symbol_next(&at, &s);)
		if (s.is_code && starts_with_any(s.name, wrappers, ARRAY_SIZE(wrappers)) &&
		    (s.start < settings->sleeping_code.start ||
		     s.start >= settings->sleeping_code.end))
			settings->locking_code[settings->range_count++] =
				(struct lock_range){ s.start, s.end };
}

/* A kernel without CONFIG_KALLSYMS_ALL shows no variables, but only the bounds of its sections. */
static void find_variables(struct buf *variables)
{
	uint64_t writable = address_of("_sdata");
	struct symbol s;

	if (!address_of("tasklist_lock"))
		return;
	for (size_t at = 0; symbol_next(&at, &s);) {
		if (s.is_code || s.start < writable ||
		    starts_with_any(s.name, lockless, ARRAY_SIZE(lockless)))
			continue;

		struct lock_symbol variable = { s.start, (uint32_t)(s.end - s.start) };

		memcpy(variable.name, s.name, MIN(symbol_bare_length(&s), LOCK_SYMBOL_NAME - 1));
		buf_add(variables, &variable, sizeof(variable));
	}
}

static uint32_t variable_count(const struct state *state)
{
	return (uint32_t)(state->variables.length / sizeof(struct lock_symbol));
}

static bool names_callers(const struct hooks *h)
{
	return hooks_reads(h, "lockcaller");
}

static bool names_locks(const struct hooks *h)
{
	return hooks_reads(h, "lockname");
}

static bool needs_symbols(const struct hooks *h)
{
	return names_callers(h) || names_locks(h);
}

static int choose(struct hooks *h, struct diag *d)
{
	struct state *state = hooks_state(h);
	struct lock_settings settings = { .sleep_bits = LEAST_SLEEP_BITS };
	uint32_t slots = SLOTS_PER_THREAD * process_thread_count();

	while (1U << settings.sleep_bits < slots)
		settings.sleep_bits++;
	if (names_callers(h))
		find_locking_code(&settings);
	if (names_locks(h)) {
		find_variables(&state->variables);
		hooks_use(h, "find_pages", 0);
	}
	hooks_size_map(h, "dw_own_ring", hooks_config(h)->ring_size);
	hooks_size_map(h, "sleeps", 1U << settings.sleep_bits);
	hooks_size_map(h, "variables", MAX(variable_count(state), 1));
	hooks_configure(h, "lock_settings", &settings, sizeof(settings));
	hooks_use(h, "on_waiter_free", 0);
	hooks_use(h, "on_end", AT_END);
	hooks_use(h, "on_begin", 0);
	return interrupt_configure(h, d);
}

static void release(struct hooks *h)
{
	struct state *state = hooks_state(h);

	buf_free(&state->variables);
}

static int prepare_names(struct hooks *h, struct diag *d)
{
	struct state *state = hooks_state(h);
	uint32_t count = variable_count(state);
	CLEANUP(buf_free) struct buf keys = { 0 };

	for (uint32_t i = 0; i < count; i++)
		buf_add(&keys, &i, sizeof(i));
	if (count && bpf_map_update_batch(hooks_map_fd(h, "variables"), keys.data,
					  state->variables.data, &count, NULL) < 0)
		return diag_fail(d, "cannot store the names of the kernel's locks: %s",
				 strerror(errno));
	release(h);
	if (names_locks(h) && hooks_run(h, "find_pages", 0, 0) <= 0)
		hooks_warn(h, "cannot find this kernel's slab pages: locks in them are not named");
	return 0;
}

const struct provider provider_lockstat = {
	.name = "lockstat",
	.probes = lock_probes,
	.probe_count = ARRAY_SIZE(lock_probes),
	.state_size = sizeof(struct state),
	.needs_symbols = needs_symbols,
	.choose = choose,
	.prepare = prepare_names,
	.release = release,
};

/* The sched probes other than those at context switches and wake-ups, which are in track/thread. */
#include "provider/sched/sched.h"

#include "hook/calls.h"
#include "hook/interrupt.h"
#include "system/symbols/symbols.h"

#include <time.h>

#define AT_LOAD SITE(0)
#define AT_PI_SETPRIO SITE(1)
#define AT_CHANGE SITE(2)
#define AT_REMAIN SITE(3)
#define AT_TICK SITE(4)

static const struct probe_value subject_values[] = {
	{ "args[0]", "party", FROM_SUBJECT },
	{ "args[1]", "party", FROM_SUBJECT },
	{ 0 },
};

static const struct probe_value values[] = {
	{ "sched_priority", "int", FROM_ROUTINE, 0, "subject_priority" },
	{ .more = subject_values },
};

static const struct probe_value priority_values[] = {
	{ "sched_priority", "int", FROM_PAYLOAD(sched, old_priority) },
	{ "sched_new_priority", "int", FROM_PAYLOAD(sched, new_priority) },
	{ "args[2]", "int", FROM_PAYLOAD(sched, new_priority) },
	{ .more = subject_values },
};

static const struct probe_value load_values[] = {
	{ "queue_cpu", "int", FROM_PAYLOAD(sched, cpu) },
	{ "queue_length", "int", FROM_PAYLOAD(sched, length) },
	{ "args[0]", "int", FROM_PAYLOAD(sched, cpu) },
	{ "args[1]", "int", FROM_PAYLOAD(sched, length) },
	{ "sched_priority", "int", FROM_ROUTINE, 0, "subject_priority" },
	{ 0 },
};

static const struct probe sched_probes[] = {
	{ "sched", "", "", "change-pri", SCHED_CHANGE_PRI, priority_values, AT_CHANGE },
	{ "sched", "", "", "lend-pri", SCHED_LEND_PRI, priority_values, AT_PI_SETPRIO },
	{ "sched", "", "", "load-change", SCHED_LOAD_CHANGE, load_values, AT_LOAD },
	{ "sched", "", "", "remain-cpu", SCHED_REMAIN_CPU, values, AT_REMAIN },
	{ "sched", "", "", "tick", SCHED_TICK, values, AT_TICK,
	  .capabilities = CAPABILITY(CAP_SYSLOG) },
};

/* Hooks on one tracepoint run in this order. */
static const struct {
	const char *program;
	unsigned site;
} programs[] = {
	{ "on_load", AT_LOAD },		 { "on_pi_setprio", AT_PI_SETPRIO },
	{ "on_call_return", AT_CHANGE }, { "on_call_entry", AT_CHANGE },
	{ "on_timer", AT_TICK },
};

static void choose_remain_hooks(struct hooks *h)
{
	struct kernel *k = hooks_kernel(h);

	if (kernel_tracepoint(k, "sched_exit_tp")) {
		hooks_use(h, "on_sched_exit", AT_REMAIN);
	} else if (kernel_allows_function_probes(k)) {
		hooks_use(h, "on_scheduled", AT_REMAIN);
		hooks_use(h, "on_schedule", 0);
	} else {
		hooks_use(h, "on_yielded", AT_REMAIN);
		hooks_use(h, "on_yield", 0);
	}
}

/* The tick is a high-resolution timer, known by its function. */
static int find_tick(struct sched_settings *s, struct diag *d)
{
	static const char *const names[] = { "tick_nohz_highres_handler", "tick_sched_timer",
					     "tick_nohz_handler" };
	struct timespec resolution;
	struct symbol function;

	if (symbols_require(d) < 0)
		return -1;
	clock_getres(CLOCK_MONOTONIC, &resolution);
	for (size_t i = 0; resolution.tv_nsec == 1 && i < ARRAY_SIZE(names); i++) {
		if (symbol_named(names[i], &function)) {
			s->tick_function = function.start;
			return 0;
		}
	}
	return diag_unsupported(d, "sched:::tick needs high-resolution timers, which this kernel "
				   "does not use; boot with highres=on, or name the other probes");
}

static int choose(struct hooks *h, struct diag *d)
{
	struct sched_settings s = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		if (hooks_wants_site(h, programs[i].site))
			hooks_use(h, programs[i].program, programs[i].site);
	if (hooks_wants_site(h, AT_REMAIN))
		choose_remain_hooks(h);
	if (hooks_wants_site(h, AT_TICK) && find_tick(&s, d) < 0)
		return -1;
	if (hooks_wants_site(h, AT_CHANGE | AT_REMAIN))
		calls_configure(h, false);
	hooks_configure(h, "settings", &s, sizeof(s));
	return interrupt_configure(h, d);
}

const struct provider provider_sched = {
	.name = "sched",
	.probes = sched_probes,
	.probe_count = ARRAY_SIZE(sched_probes),
	.choose = choose,
};

/* The proc probes: processes, signals and cores. */
#include "hook/calls.h"
#include "hook/snapshot/snapshots.h"
#include "provider/proc/crash.h"
#include "hook/interrupt.h"

#define SPARE_TARGETS 128
#define TRACED_SENDERS 2048

#define ORIGIN(member) offsetof(struct proc_origin, member)
#define FAULT(member) offsetof(struct proc_fault, member)
#define AT(probe) SITE(PROC_##probe)
#define AT_CORE (AT(COREDUMP) | AT(COREDUMP_DIFFERS))
#define AT_SENDING (AT(SIGNAL_SEND) | AT(SIGNAL_DISCARD) | AT(SIGNAL_OUTCOME) | AT(COREDUMP))
#define AFTER_SENDING (AT(SIGNAL_CLEAR) | AT(SIGNAL_OUTCOME) | AT_CORE)
#define AT_SIGNAL (AT_SENDING | AT(SIGNAL_CLEAR) | AT_CORE)

static const struct probe_value create_values[] = {
	{ "args[0]", "party", FROM_PAYLOAD(create, child) },
	{ "args[1]", "party", FROM_PAYLOAD(create, parent) },
	{ 0 },
};

static const struct probe_value exec_values[] = {
	{ "args[0]", "string", FROM_ROUTINE, 0, "exec_path" },
	{ "exec_path", "string", FROM_ROUTINE, 0, "exec_path" },
	{ 0 },
};

static const struct probe_value failure_values[] = {
	CALL_FAILURE_VALUE,
	{ "args[0]", "int", FROM_PAYLOAD(exec, error) },
	{ .more = exec_values + 1 },
};

/* The tag is the parent's, but a test is about the new program, as on FreeBSD. */
static const struct probe_value rename_values[] = {
	{ "execname", "string", FROM_ROUTINE, 0, "subject_name" },
	{ "pid", "int", FROM_ROUTINE, DW_MEMBER_PID, "subject_number" },
	{ .more = exec_values },
};

static const struct probe_value exit_values[] = {
	{ "args[0]", "int", FROM_PAYLOAD(exit, code) },
	{ "exit_status", "int", FROM_PAYLOAD(exit, status) },
	{ "exit_age", "int64_t", FROM_ROUTINE, PROC_EXIT_AGE, "exit_number" },
	{ "exit_leads_session", "int", FROM_ROUTINE, PROC_EXIT_LEADS_SESSION, "exit_number" },
	{ "exit_is_shell_job", "int", FROM_ROUTINE, PROC_EXIT_IS_SHELL_JOB, "exit_number" },
	{ "exit_in_background", "int", FROM_ROUTINE, PROC_EXIT_IN_BACKGROUND, "exit_number" },
	{ "exit_has_execed", "int", FROM_ROUTINE, PROC_EXIT_HAS_EXECED, "exit_number" },
	{ "exit_parent_has_ended", "int", FROM_ROUTINE, PROC_EXIT_PARENT_HAS_ENDED, "exit_number" },
	{ "exit_parent_is_watched", "int", FROM_ROUTINE, PROC_EXIT_PARENT_IS_WATCHED,
	  "exit_number" },
	{ 0 },
};

static const struct probe_value origin_values[] = {
	{ "signal_number", "int", FROM_PAYLOAD(signal, number) },
	{ "signal_cause", "string", FROM_ROUTINE, ORIGIN(cause), "origin_text" },
	{ "signal_code", "int", FROM_ROUTINE, ORIGIN(code), "origin_number" },
	{ "signal_call", "string", FROM_ROUTINE, 0, "origin_call" },
	{ "signal_amount", "uint64_t", FROM_ROUTINE, ORIGIN(amount), "origin_number" },
	{ "signal_cgroup", "string", FROM_ROUTINE, 0, "origin_cgroup" },
	{ "signal_earlier_pid", "int", FROM_ROUTINE, ORIGIN(earlier), "origin_number" },
	{ "signal_earlier_name", "string", FROM_ROUTINE, ORIGIN(earlier_name), "origin_text" },
	{ "signal_raised_again", "int", FROM_ROUTINE, ORIGIN(is_raised_again), "origin_number" },
	{ "signal_from_tracer", "int", FROM_ROUTINE, ORIGIN(is_from_tracer), "origin_number" },
	{ 0 },
};

static const struct probe_value clear_values[] = {
	{ "args[0]", "int", FROM_PAYLOAD(signal, number) },
	{ .more = origin_values },
};

static const struct probe_value send_values[] = {
	{ "args[0]", "party", FROM_PAYLOAD(signal, thread) },
	{ "args[1]", "party", FROM_PAYLOAD(signal, target) },
	{ "args[2]", "int", FROM_PAYLOAD(signal, number) },
	{ "signal_disposition", "int", FROM_ROUTINE, 0, "signal_disposition" },
	{ "signal_inheritance", "int", FROM_ROUTINE, 0, "signal_inheritance" },
	{ .more = origin_values },
};

static const struct probe_value outcome_values[] = {
	{ "fault_place", "string", FROM_ROUTINE, FAULT(place), "fault_text" },
	{ "fault_lack", "string", FROM_ROUTINE, FAULT(lack), "fault_text" },
	{ "fault_file", "string", FROM_ROUTINE, FAULT(file), "fault_text" },
	{ "fault_offset", "uint64_t", FROM_ROUTINE, FAULT(file_offset), "fault_number" },
	{ "fault_size", "uint64_t", FROM_ROUTINE, FAULT(size), "fault_number" },
	{ "signal_outcome", "string", FROM_PAYLOAD_STRING(signal, outcome) },
	{ "exit_status", "int", FROM_PAYLOAD(signal, status) },
	{ .more = send_values },
};

static const struct probe_value core_values[] = {
	{ "core_verdict", "string", FROM_PAYLOAD_STRING(signal, outcome) },
	{ "core_path", "string", FROM_PAYLOAD_STRING(signal, core_path) },
	{ "core_limit", "uint64_t", FROM_PAYLOAD(signal, core_limit) },
	{ "core_limit_passed", "int", FROM_PAYLOAD(signal, is_limit_passed) },
	{ "core_size", "uint64_t", FROM_PAYLOAD(signal, core_size) },
	{ "exit_status", "int", FROM_PAYLOAD(signal, status) },
	{ .more = origin_values },
};

#define BY_RUNNING (PROBE_ACTOR_RUNS | PROBE_TASK_STORAGE)
#define PROBE(name, id, values, sites, flags)                                                      \
	{                                                                                          \
		"proc", "", "", name, PROC_##id, values, AT(id) | (sites), flags                   \
	}

static const struct probe proc_probes[] = {
	PROBE("create", CREATE, create_values, 0, BY_RUNNING),
	PROBE("exec", EXEC, exec_values, 0, 0),
	PROBE("exec-failure", EXEC_FAILURE, failure_values, 0, BY_RUNNING),
	PROBE("exec-success", EXEC_SUCCESS, exec_values, 0, BY_RUNNING),
	PROBE("exec-rename", EXEC_RENAME, rename_values, 0, 0),
	PROBE("exit", EXIT, exit_values, 0, 0),
	PROBE("signal-clear", SIGNAL_CLEAR, clear_values, 0, BY_RUNNING),
	PROBE("signal-discard", SIGNAL_DISCARD, send_values, 0, 0),
	PROBE("signal-send", SIGNAL_SEND, send_values, 0, 0),
	PROBE("signal-outcome", SIGNAL_OUTCOME, outcome_values, 0, 0),
	PROBE("coredump", COREDUMP, core_values, SITE_USER, PROBE_ASKS_HELPER),
	PROBE("coredump-differs", COREDUMP_DIFFERS, core_values, SITE_USER, PROBE_ASKS_HELPER),
};

static void choose_exit(struct hooks *h)
{
	struct kernel *k = hooks_kernel(h);

	if (kernel_tracepoint_arity(k, "sched_process_exit") > 1) {
		hooks_use(h, "on_exit", AT(EXIT) | AT(SIGNAL_OUTCOME));
		return;
	}
	hooks_use(h, "on_thread_exit", AT(EXIT) | AT(SIGNAL_OUTCOME));
	if (hooks_enabled(h, PROC_EXIT) && hooks_config(h)->caching &&
	    kernel_function(k, "do_exit") && kernel_allows_function_probes(k))
		hooks_use(h, "before_exit", 0);
}

static int choose(struct hooks *h, struct diag *d)
{
	static const struct {
		const char *program;
		unsigned fires, helps; /* the sites that it fires, and those that it gathers for */
	} programs[] = {
		{ "on_fork", AT(CREATE) },
		{ "on_entry", AT(EXEC) },
		{ "on_return", AT(EXEC) | AT(EXEC_FAILURE) | AT(SIGNAL_CLEAR) },
		{ "on_rename", 0, AT(EXEC_RENAME) },
		{ "on_exec", AT(EXEC) | AT(EXEC_SUCCESS) | AT(EXEC_RENAME) },
		{ "on_send", AT_SENDING, AT_SIGNAL },
		{ "on_delivery", AT(SIGNAL_OUTCOME) | AT(COREDUMP), AT_SIGNAL },
	};
	bool keeps_senders = hooks_wants_site(h, AFTER_SENDING);
	bool keeps_ancestors = keeps_senders && (hooks_config(h)->ancestry ||
						 hooks_reads_at(h, READS_PARENT, AFTER_SENDING));

	hooks_configure(h, "keeps_ancestors", &keeps_ancestors, sizeof(keeps_ancestors));
	snapshots_configure(h, false);
	calls_configure(h, false);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		if (hooks_wants_site(h, programs[i].fires | programs[i].helps))
			hooks_use(h, programs[i].program, programs[i].fires);
	if (hooks_wants_site(h, AT(EXIT) | AFTER_SENDING))
		choose_exit(h);
	if (hooks_reads(h, "signal_inheritance"))
		hooks_use(h, "on_inheriting", 0);
	if (keeps_senders)
		hooks_size_map(h, "spare_signals", SPARE_TARGETS);
	if (keeps_ancestors)
		hooks_size_map(h, "ancestors", TRACED_SENDERS >> hooks_config(h)->thrift);
	if (hooks_wants_site(h, AT_CORE))
		hooks_size_map(h, "crashes", MAX_CRASHES);
	return hooks_wants_site(h, AT_SIGNAL) ? interrupt_configure(h, d) : 0;
}

const struct provider provider_proc = {
	.name = "proc",
	.never_echoes = true,
	.probes = proc_probes,
	.probe_count = ARRAY_SIZE(proc_probes),
	.state_size = sizeof(struct crashes),
	.choose = choose,
	.message = crash_message,
	.release = crash_release,
};

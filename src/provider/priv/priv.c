/* priv: capability checks, and the refusals that involve no capability. */
#include "provider/priv/priv.h"

#include "hook/calls.h"
#include "hook/snapshot/snapshots.h"
#include "hook/interrupt.h"

#define AT_DENIAL SITE(0)
#define AT_GRANT SITE(1)
#define AT_REFUSAL SITE(2)
#define FLAGS (PROBE_TASK_STORAGE | PROBE_ACTOR_RUNS)

static const struct probe_value values[] = {
	{ "arg0", "int", FROM_PAYLOAD(priv, capability) },
	{ "args[0]", "int", FROM_PAYLOAD(priv, capability) },
	{ "priv_alternative", "int", FROM_PAYLOAD(priv, alternative) },
	{ "priv_harmless", "int", FROM_PAYLOAD(priv, is_harmless) },
	{ "priv_by", "string", FROM_ROUTINE, 0, "priv_by" },
	{ "priv_how", "string", FROM_ROUTINE, 0, "priv_how" },
	{ "priv_own_userns", "unsigned", FROM_PAYLOAD(priv, own_ns) },
	{ "priv_userns", "unsigned", FROM_PAYLOAD(priv, needed_ns) },
	CALL_FAILURE_VALUE,
	{ "callfile", "string", FROM_ROUTINE, 0, "dw_call_file" },
	{ .more = call_values },
};

static const struct probe priv_probes[] = {
	{ "priv", "kernel", "priv_check", "priv-err", PRIV_ERR, values, AT_DENIAL, FLAGS },
	{ "priv", "kernel", "priv_check", "priv-ok", PRIV_OK, values, AT_GRANT, FLAGS },
	{ "priv", "kernel", "seccomp", "refused", PRIV_SECCOMP, values, AT_REFUSAL, FLAGS },
	{ "priv", "kernel", "module", "refused", PRIV_MODULE, values, AT_REFUSAL, FLAGS },
	{ "priv", "kernel", "attribute", "refused", PRIV_ATTRIBUTE, values, AT_REFUSAL, FLAGS },
	{ "priv", "kernel", "file", "denied", PRIV_FILE, values, AT_REFUSAL, FLAGS },
};

#define TRACEPOINT_ROW(name) { "on_deny_" #name, "landlock_deny_" #name },
#define FUNCTION_ROW(name) { "after_" #name, "hook_" #name },

/* A program that notes a security module's refusal, and where it attaches. */
struct module_hook {
	const char *program, *target;
};

static const struct module_hook landlock_tracepoints[] = { LANDLOCK_TRACEPOINTS(TRACEPOINT_ROW) };
static const struct module_hook landlock_functions[] = { LANDLOCK_FUNCTIONS(FUNCTION_ROW) };
static const struct module_hook other_tracepoints[] = { { "on_selinux", "selinux_audited" } };
static const struct module_hook other_functions[] = {
	{ "after_apparmor", "aa_audit" },
	{ "after_lockdown", "security_locked_down" },
	{ "after_any_open", "security_file_open" },
};

/* Returns how many the kernel has. */
static size_t use_those_there(struct hooks *h, const struct module_hook *hook, size_t count,
			      int (*exists)(struct kernel *k, const char *name))
{
	size_t used = 0;

	for (; count--; hook++) {
		if (exists(hooks_kernel(h), hook->target)) {
			hooks_use(h, hook->program, 0);
			used++;
		}
	}
	return used;
}

static int choose_modules(struct hooks *h, struct diag *d)
{
	struct kernel *k = hooks_kernel(h);
	size_t landlock = use_those_there(h, landlock_tracepoints, ARRAY_SIZE(landlock_tracepoints),
					  kernel_tracepoint);
	size_t others = use_those_there(h, other_tracepoints, ARRAY_SIZE(other_tracepoints),
					kernel_tracepoint);

	if (kernel_allows_function_probes(k)) {
		others += use_those_there(h, other_functions, ARRAY_SIZE(other_functions),
					  kernel_function);
		if (!landlock)
			landlock = use_those_there(h, landlock_functions,
						   ARRAY_SIZE(landlock_functions), kernel_function);
	}
	if (!landlock && !others && !hooks_enabled(h, PRIV_ERR))
		return diag_unsupported(d, "this kernel has no tracepoints in its security modules "
					   "and allows no function probes; use -X errno-EACCES");
	return 0;
}

static int choose_checks(struct hooks *h, struct diag *d)
{
	struct kernel *k = hooks_kernel(h);

	if (kernel_tracepoint(k, "cap_capable"))
		hooks_use(h, "on_check", AT_DENIAL | AT_GRANT);
	else if (kernel_allows_function_probes(k))
		hooks_use(h, "after_check", AT_DENIAL | AT_GRANT);
	else
		return diag_unsupported(d, "this kernel has no tracepoint 'cap_capable' and allows "
					   "no function probes; use -X errno-EPERM,errno-ECAPMODE");
	return interrupt_configure(h, d);
}

static int choose(struct hooks *h, struct diag *d)
{
	snapshots_configure(h, false);
	calls_configure(h, false);
	/* The entry is attached first, since a return without an entry is taken for a refusal by
	 * seccomp. */
	if (hooks_wants_site(h, AT_DENIAL | AT_REFUSAL)) {
		hooks_use(h, "on_entry", 0);
		hooks_use(h, "on_return", AT_DENIAL | AT_REFUSAL);
	}
	if (hooks_enabled(h, PRIV_SECCOMP))
		hooks_use(h, "on_exit", AT_REFUSAL);
	if (hooks_enabled(h, PRIV_MODULE) && choose_modules(h, d) < 0)
		return -1;
	if ((hooks_wants_site(h, AT_DENIAL | AT_GRANT) || hooks_enabled(h, PRIV_ATTRIBUTE)) &&
	    choose_checks(h, d) < 0)
		return -1;
	hooks_omit_but_in(h, "on_return", "dw_call_failure");
	return 0;
}

const struct provider provider_priv = {
	.name = "priv",
	.never_echoes = true,
	.probes = priv_probes,
	.probe_count = ARRAY_SIZE(priv_probes),
	.choose = choose,
};

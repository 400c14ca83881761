/* jail:::set, attach, get and remove: the life of containers, which are namespaces and cgroups. */
#include "provider/jail/jail.h"

#include "hook/calls.h"
#include "hook/snapshot/snapshots.h"

#define AT_SET SITE(0)
#define AT_ATTACH SITE(1)
#define AT_GET SITE(2)
#define AT_REMOVE SITE(3)
#define FLAGS (PROBE_TASK_STORAGE | PROBE_ACTOR_RUNS)

static const struct probe_value values[] = {
	{ "arg0", "long", FROM_PAYLOAD(jail, jid) },
	{ "args[0]", "long", FROM_PAYLOAD(jail, jid) },
	{ "jail_action", "string", FROM_ROUTINE, 0, "jail_action" },
	{ "jail_kinds", "unsigned", FROM_PAYLOAD(jail, kinds) },
	{ "jail_namespaces", "string", FROM_ROUTINE, 0, "jail_namespaces" },
	{ "jail_cgroup", "string", FROM_ROUTINE, 0, "jail_cgroup" },
	{ "jail_hierarchy", "int", FROM_ROUTINE, 0, "jail_hierarchy" },
	{ "jail_setting", "string", FROM_ROUTINE, 0, "jail_setting" },
	{ "jail_value", "string", FROM_ROUTINE, 0, "jail_value" },
	{ "jail_request", "int", FROM_ROUTINE, JAIL_QUERY, "jail_detail" },
	{ "jail_status", "int", FROM_ROUTINE, JAIL_END, "jail_detail" },
	CALL_FAILURE_VALUE,
	{ .more = call_values },
};

static const struct probe jail_probes[] = {
	{ "jail", "kernel", "container", "set", JAIL_SET, values, AT_SET, FLAGS },
	{ "jail", "kernel", "container", "attach", JAIL_ATTACH, values, AT_ATTACH, FLAGS },
	{ "jail", "kernel", "container", "get", JAIL_GET, values, AT_GET, FLAGS },
	{ "jail", "kernel", "container", "remove", JAIL_REMOVE, values, AT_REMOVE, FLAGS },
};

/* The probes that each kind of call can fire. */
static const unsigned sites_by_decoder[] = {
	[DECODE_CHROOT] = AT_SET,
	[DECODE_CLONE] = AT_SET,
	[DECODE_CLONE3] = AT_SET | AT_ATTACH,
	[DECODE_IOCTL] = AT_GET,
	[DECODE_LISTNS] = AT_GET,
	[DECODE_PIVOT_ROOT] = AT_SET,
	[DECODE_SETHOSTNAME] = AT_SET,
	[DECODE_SETNS] = AT_ATTACH,
	[DECODE_UNSHARE] = AT_SET,
	[DECODE_WRITE] = AT_SET | AT_ATTACH,
};

static int choose(struct hooks *h, struct diag *d)
{
	struct jail_settings settings = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sites_by_decoder); i++)
		if (hooks_wants_site(h, sites_by_decoder[i]))
			settings.decoders |= 1ULL << i;
	hooks_configure(h, "settings", &settings, sizeof(settings));
	snapshots_configure(h, false);
	calls_configure(h, false);
	if (hooks_wants_site(h, AT_SET | AT_ATTACH | AT_GET))
		hooks_use(h, "on_return", AT_SET | AT_ATTACH | AT_GET);
	if (hooks_wants_site(h, AT_SET | AT_ATTACH))
		hooks_use(h, "on_fork", AT_SET | AT_ATTACH);
	if (hooks_wants_site(h, AT_ATTACH))
		hooks_use(h, "on_move", AT_ATTACH);
	if (hooks_wants_site(h, AT_REMOVE)) {
		hooks_use(h, "on_exit", AT_REMOVE);
		hooks_use(h, "on_rmdir", AT_REMOVE);
	}
	hooks_omit_but_in(h, "on_return", "dw_call_failure");
	return 0;
}

const struct provider provider_jail = {
	.name = "jail",
	.never_echoes = true,
	.probes = jail_probes,
	.probe_count = ARRAY_SIZE(jail_probes),
	.choose = choose,
};

#include "cli/privileges.h"

#include "base/buf.h"
#include "load/provider.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The capabilities that tracing uses. Any other is printed by its number. */
static const char *const capability_names[64] = {
	[CAP_BPF] = "CAP_BPF",
	[CAP_DAC_READ_SEARCH] = "CAP_DAC_READ_SEARCH",
	[CAP_KILL] = "CAP_KILL",
	[CAP_NET_ADMIN] = "CAP_NET_ADMIN",
	[CAP_PERFMON] = "CAP_PERFMON",
	[CAP_SYS_ADMIN] = "CAP_SYS_ADMIN",
	[CAP_SYS_PTRACE] = "CAP_SYS_PTRACE",
	[CAP_SYSLOG] = "CAP_SYSLOG",
};

uint64_t privileges_missing(uint64_t needs)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[2] = { 0 };

	syscall(SYS_capget, &header, data);

	uint64_t have = data[0].effective | (uint64_t)data[1].effective << 32;

	if (have & CAPABILITY(CAP_SYS_ADMIN))
		have |= TRACING;
	return needs & ~have;
}

/* sudo clears the environment, and may not let it be set, so the settings go as arguments. */
static void exec_sudo(char **argv)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	char self[PATH_MAX] = "";
	strings words = { 0 };

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return;
	vec_push(&a, &words, "sudo");
	vec_push(&a, &words, "--");
	vec_push(&a, &words, self);
	for (char **v = environ; *v; v++)
		if (starts_with(*v, "DWATCH_") || starts_with(*v, "NO_COLOR=") ||
		    starts_with(*v, "TZ=") || starts_with(*v, "PATH="))
			vec_push(&a, &words, arena_printf(&a, "--setenv=%s", *v));
	do
		vec_push(&a, &words, *++argv);
	while (*argv);
	execvp("sudo", (char **)words.at);
}

/* In falling order of their numbers, which puts CAP_BPF first. */
static void add_names(struct buf *out, uint64_t capabilities)
{
	for (size_t number = ARRAY_SIZE(capability_names); number-- > 0;) {
		if (!(capabilities & CAPABILITY(number)))
			continue;
		buf_add_text(out, out->length ? " and " : "");
		if (capability_names[number])
			buf_add_text(out, capability_names[number]);
		else
			buf_printf(out, "capability %zu", number);
	}
}

int privileges_gain(uint64_t missing, char **argv, struct diag *d)
{
	CLEANUP(buf_free) struct buf names = { 0 };

	if (geteuid())
		exec_sudo(argv);
	add_names(&names, missing);
	if (geteuid())
		return diag_fail(
			d,
			"tracing needs %s, and there is no sudo; run dwatch as root, or give "
			"it those capabilities",
			buf_text(&names));
	return diag_fail(d,
			 "tracing needs %s, which root lacks here; in a container, add them or run "
			 "it privileged",
			 buf_text(&names));
}

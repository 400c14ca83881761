/* fbt:MODULE:FUNCTION:entry and :return, for each of the kernel's functions. */
#include "hook/calls.h"
#include "hook/signature.h"

#include <linux/btf.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_PROBES 128

extern const struct provider provider_fbt; /* below */

/* These run while a hook holds the lock of its ring, so a probe there would hang the CPU. */
static bool is_deadly(const char *name)
{
	return starts_with(name, "_raw_spin_") || strstr(name, "queued_spin_") ||
	       strstr(name, "bpf_ringbuf_");
}

static void offer(struct listing *l, const struct signature *s)
{
	struct probe p = { "fbt",
			   s->module_name,
			   s->name,
			   "entry",
			   PROBE_NEXT_ID,
			   .sites = SITE(0),
			   .flags = PROBE_ACTOR_RUNS };

	if ((!l->near && !pattern_allows(l->pattern.function, s->name)) || is_deadly(s->name) ||
	    signature_is_variadic(s))
		return;
	signature_complete(l, s, listing_offer(l, &p));
	p.name = "return";
	signature_complete(l, s, listing_offer(l, &p));
}

/* Names a probe that does work, if one goes by the function's name or by the end of it. */
static int refuse(struct kernel *k, const char *function, struct diag *d)
{
	char instead[160] = "";

	for (const char *name = function; *name && !*instead; name += strcspn(name, "_")) {
		name += strspn(name, "_");
		if (kernel_tracepoint(k, name))
			snprintf(instead, sizeof(instead), "try sdt:::%s, or ", name);
		else if (calls_find(name) >= 0)
			snprintf(instead, sizeof(instead), "try syscall::%s:entry, or ", name);
	}
	return diag_unsupported(d,
				"this kernel does not allow function probes (fbt); %suse a "
				"tracepoint ('dwatch -l sdt'), a system call or profile-997",
				instead);
}

static int list(struct listing *l, struct diag *d)
{
	if (!pattern_allows(l->pattern.provider, "fbt"))
		return 0;
	if (signature_each(l, BTF_KIND_FUNC, "", offer, d) < 0)
		return -1;
	/* It would be no help to narrow the pattern. */
	if (l->overfull == &provider_fbt && !geteuid() &&
	    !kernel_allows_function_probes(l->catalog->kernel))
		return refuse(l->catalog->kernel, "", d);
	return 0;
}

static int choose(struct hooks *h, struct diag *d)
{
	if (!kernel_allows_function_probes(hooks_kernel(h)))
		return refuse(hooks_kernel(h), hooks_probes(h)->at[0]->function, d);
	return signature_use_all(h, d);
}

const struct provider provider_fbt = {
	.name = "fbt",
	.list = list,
	.unstable = true,
	.most_probes = MOST_PROBES,
	.choose = choose,
};

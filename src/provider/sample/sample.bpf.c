/* profile-N: a sample of what a CPU is running. */
#include "bpf/interrupt.h"
#include "bpf/provider.h"
#include "bpf/registers.h"

/* The sample is itself an interrupt. The task is the culprit unless it was interrupted already. */
DW_HOOK("perf_event") int on_sample(struct pt_regs *ctx)
{
	struct dw_fire fire = { .probe = bpf_get_attach_cookie(ctx) };

	if (dw_was_in_user_code(ctx)) {
		fire.arg[1] = dw_program_counter(ctx);
		fire.actor = dw_current();
	} else {
		fire.arg[0] = dw_program_counter(ctx);
		fire.actor = dw_preempt_count() & DW_SERVING_SOFTIRQ ? 0 : dw_current();
	}
	dw_fire(ctx, &fire, NULL);
	return 0;
}

DW_PROVIDER();

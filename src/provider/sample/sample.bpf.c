/* profile-N: a sample of what a CPU is running. */
#include "bpf/interrupt.h"
#include "bpf/provider.h"
#include "bpf/registers.h"

/* D's arg0 and arg1. One of the two is 0. */
struct sample_payload {
	__u64 kernel_pc, user_pc;
};

DW_PAYLOAD(sample);

/* The sample is itself an interrupt. The task is the culprit unless it was interrupted already. */
DW_HOOK("perf_event") int on_sample(struct pt_regs *ctx)
{
	struct dw_fire fire = { .probe = bpf_get_attach_cookie(ctx) };

	if (dw_was_in_user_code(ctx)) {
		sample_payload(&fire)->user_pc = dw_program_counter(ctx);
		fire.actor = dw_current();
	} else {
		sample_payload(&fire)->kernel_pc = dw_program_counter(ctx);
		fire.actor = dw_preempt_count() & DW_SERVING_SOFTIRQ ? 0 : dw_current();
	}
	dw_fire(ctx, &fire, NULL);
	return 0;
}

DW_PROVIDER();

/* cloned.bpf.h - the hook for any tracepoint, and for the entry or return of any function. */
#pragma once

#include "bpf/interrupt.h"
#include "bpf/provider.h"
#include "hook/cloned.h"

DW_HOOK("cloned") int on_probe(__u64 *ctx)
{
	__u64 constant;

	asm volatile("%0 = %1 ll" : "=r"(constant) : "i"(DW_CLONE_PLACEHOLDER * 0x100000001));

	struct dw_fire fire = { .probe = CLONE_PROBE(constant), .actor = dw_actor() };
	__u64 words = CLONE_WORDS(constant);

	if (CLONE_AT_RETURN(constant))
		raw_payload(&fire)->arg[1] = dw_read64(dw_address(ctx) + words * sizeof(*ctx));
	else
		bpf_probe_read_kernel(raw_payload(&fire)->arg,
				      dw_at_most(words, DW_FIRE_ARGS) * sizeof(*ctx),
				      (void *)dw_address(ctx));
	dw_fire(ctx, &fire, NULL);
	return 0;
}

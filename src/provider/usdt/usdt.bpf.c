/* The static probes of a process. libbpf finds their arguments. */
#include "bpf/provider.h"
#include "provider/usdt/usdt.h"

#include <bpf/bpf_tracing.h>

/* libbpf needs this only on kernels without cookies, and this object serves both architectures. */
#undef PT_REGS_IP
#define PT_REGS_IP(regs) 0

#define BPF_USDT_MAX_SPEC_CNT 4096
#define BPF_USDT_MAX_IP_CNT 1

#pragma clang diagnostic ignored "-Wsign-compare"
#include <bpf/usdt.bpf.h>

DW_INLINE int hit(struct pt_regs *ctx)
{
	__u64 cookie = bpf_usdt_cookie(ctx);
	struct dw_fire fire = { .probe = USDT_COOKIE_PROBE(cookie), .actor = dw_current() };
	long pid = dw_member(fire.actor, DW_MEMBER_PID), count = bpf_usdt_arg_cnt(ctx);

	/* A child inherits the breakpoints, and until its exec the command is a copy of dwatch. */
	if (pid != USDT_COOKIE_PID(cookie) || (pid == dw_config.child && !dw_state.child_started))
		return 0;
	for (int i = 0; i < DW_FIRE_ARGS && i < count; i++) {
		if (bpf_usdt_arg(ctx, i, (long *)&raw_payload(&fire)->arg[i])) {
			dw_skipped();
			return 0;
		}
	}
	dw_fire(ctx, &fire, bpf_get_current_task_btf());
	return 0;
}

DW_HOOK("uprobe") int on_one(struct pt_regs *ctx)
{
	return hit(ctx);
}

DW_HOOK("bulk_uprobe") int on_any(struct pt_regs *ctx)
{
	return hit(ctx);
}

DW_PROVIDER();

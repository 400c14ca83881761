#include "hook/interrupt.h"

#include "bpf/interrupt_abi.h"

#include <bpf/btf.h>

/* A kernel that counts nested disabling of interrupts does so in the count's third byte. */
#define HARD_MASK 0x00ff0000U
#define HARD_MASK_ABOVE_DISABLE_COUNT 0xff000000U

#ifdef __aarch64__
#define COUNT_IS_IN_TASK true
#else
#define COUNT_IS_IN_TASK false
#endif

static const struct btf_var_secinfo *variable(const struct btf *btf, int section, const char *name)
{
	const struct btf_type *all = btf__type_by_id(btf, (uint32_t)section);

	for (int i = 0; section > 0 && i < btf_vlen(all); i++) {
		const struct btf_var_secinfo *v = btf_var_secinfos(all) + i;

		if (streq(btf__name_by_offset(btf, btf__type_by_id(btf, v->type)->name_off), name))
			return v;
	}
	return NULL;
}

static int64_t distance(const struct btf_var_secinfo *from, const struct btf_var_secinfo *to)
{
	return to ? (int64_t)to->offset - from->offset : 0;
}

int interrupt_configure(struct hooks *h, struct diag *d)
{
	const struct btf *btf = kernel_btf(hooks_kernel(h), d);

	if (!btf)
		return -1;

	int section = kernel_type(hooks_kernel(h), ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_var_secinfo *queue = variable(btf, section, "runqueues");
	const struct btf_var_secinfo *count = variable(btf, section, "__preempt_count");
	const struct btf_var_secinfo *timers = variable(btf, section, "timer_bases");

	if (!count)
		count = variable(btf, section, "pcpu_hot");
	if (!queue || !(count || COUNT_IS_IN_TASK) ||
	    !kernel_function(hooks_kernel(h), "alloc_fair_sched_group"))
		return diag_unsupported(
			d, "this kernel does not show whether a hook runs in an interrupt; boot "
			   "one with CONFIG_FAIR_GROUP_SCHED=y and per-CPU variables in its BTF, "
			   "such as your distribution's own");

	struct dw_cpu_layout layout = {
		.preempt_count = distance(queue, count),
		.hrtimer_bases = distance(queue, variable(btf, section, "hrtimer_bases")),
		.timer_bases = distance(queue, timers),
		.timer_bases_size = timers ? timers->size : 0,
		.hard_mask = variable(btf, section, "local_interrupt_disable_state")
				     ? HARD_MASK_ABOVE_DISABLE_COUNT
				     : HARD_MASK,
	};

	hooks_configure(h, "dw_cpu_layout", &layout, sizeof(layout));
	return 0;
}

#include "hook/interrupt.h"

#include "bpf/interrupt_abi.h"

/* A kernel that counts nested disabling of interrupts does so in the count's third byte. */
#define HARD_MASK 0x00ff0000U
#define HARD_MASK_ABOVE_DISABLE_COUNT 0xff000000U

#ifdef __aarch64__
#define COUNT_IS_IN_TASK true
#else
#define COUNT_IS_IN_TASK false
#endif

static const struct btf_var_secinfo *variable(const struct type_table *types, int section,
					      const char *name)
{
	const struct btf_type *all = section ? type_table_at(types, (uint32_t)section) : NULL;

	for (int i = 0; all && i < btf_vlen(all); i++) {
		const struct btf_var_secinfo *v = btf_var_secinfos(all) + i;

		if (streq(type_table_name(types, v->type), name))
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
	const struct type_table *types = kernel_types(hooks_kernel(h), d);

	if (!types)
		return -1;

	int section = kernel_type(hooks_kernel(h), ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_var_secinfo *queue = variable(types, section, "runqueues");
	const struct btf_var_secinfo *count = variable(types, section, "__preempt_count");
	const struct btf_var_secinfo *timers = variable(types, section, "timer_bases");

	if (!count)
		count = variable(types, section, "pcpu_hot");
	if (!queue || !(count || COUNT_IS_IN_TASK) ||
	    !kernel_function(hooks_kernel(h), "alloc_fair_sched_group"))
		return diag_unsupported(
			d, "this kernel does not show whether a hook runs in an interrupt; boot "
			   "one with CONFIG_FAIR_GROUP_SCHED=y and per-CPU variables in its BTF, "
			   "such as your distribution's own");

	struct dw_cpu_layout layout = {
		.preempt_count = distance(queue, count),
		.hrtimer_bases = distance(queue, variable(types, section, "hrtimer_bases")),
		.timer_bases = distance(queue, timers),
		.cpustat = distance(queue, variable(types, section, "kernel_cpustat")),
		.timer_bases_size = timers ? timers->size : 0,
		.hard_mask = variable(types, section, "local_interrupt_disable_state")
				     ? HARD_MASK_ABOVE_DISABLE_COUNT
				     : HARD_MASK,
	};

	hooks_configure(h, "dw_cpu_layout", &layout, sizeof(layout));
	return 0;
}

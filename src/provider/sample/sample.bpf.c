/* profile-N and cpu:::sample: what a CPU is running. */
#include "bpf/interrupt.h"
#include "provider/sample/repeats.bpf.h"

DW_SETTINGS(struct sample_settings, settings);

/* A CPU's totals at its last sample. */
struct taken {
	__u64 is_known, interrupt_ns, stolen_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct taken));
} taken_times SEC(".maps");

/* What a CPU's glances have found since its last sample. */
struct glances {
	__u64 count, interrupted, in_vain;
	__u64 tid, progress; /* of the thread that the last one found */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct glances));
} glances SEC(".maps");

/* The sample is itself an interrupt. Returns whether it has interrupted a soft one. */
DW_INLINE bool note_place(struct dw_fire *fire, struct pt_regs *ctx)
{
	if (dw_was_in_user_code(ctx)) {
		sample_payload(fire)->user_pc = dw_program_counter(ctx);
		return false;
	}
	sample_payload(fire)->kernel_pc = dw_program_counter(ctx);
	return dw_preempt_count() & DW_SERVING_SOFTIRQ;
}

DW_HOOK("perf_event") int on_sample(struct pt_regs *ctx)
{
	struct dw_fire fire = { .probe = bpf_get_attach_cookie(ctx) };

	fire.actor = note_place(&fire, ctx) ? 0 : dw_current();
	dw_fire(ctx, &fire, NULL);
	return 0;
}

/* No sample can fall into a hard interrupt, or into time that the hypervisor took. */
DW_ROUTINE long note_taken_time(struct dw_fire *fire)
{
	__u32 zero = 0;
	struct taken *before = bpf_map_lookup_elem(&taken_times, &zero);

	if (!fire || !before || !dw_cpu_layout.cpustat)
		return 0;

	__u64 totals = dw_run_queue() + dw_cpu_layout.cpustat +
		       bpf_core_field_offset(struct kernel_cpustat, cpustat);
	struct taken now = {
		true,
		dw_read64(totals +
			  sizeof(__u64) * bpf_core_enum_value(enum cpu_usage_stat, CPUTIME_IRQ)),
		dw_read64(totals +
			  sizeof(__u64) * bpf_core_enum_value(enum cpu_usage_stat, CPUTIME_STEAL)),
	};

	if (before->is_known) {
		sample_payload(fire)->interrupt_ns = now.interrupt_ns - before->interrupt_ns;
		sample_payload(fire)->stolen_ns = now.stolen_ns - before->stolen_ns;
	}
	*before = now;
	return 0;
}

/* A call is in vain if the thread has neither slept nor moved a byte since the glance before. */
DW_ROUTINE long note_vain_call(struct glances *g, bool is_in_call)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 progress = task->nvcsw + traffic_of((void *)task);

	if (!g)
		return 0;
	if (g->tid != (__u64)task->pid)
		g->in_vain = 0;
	else if (is_in_call && progress == g->progress)
		g->in_vain++;
	g->tid = task->pid;
	g->progress = progress;
	return 0;
}

DW_HOOK("perf_event") int on_busy(struct pt_regs *ctx)
{
	__u32 zero = 0;
	struct glances *g = bpf_map_lookup_elem(&glances, &zero);
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_fire fire = { .probe = bpf_get_attach_cookie(ctx), .actor = dw_current() };
	struct sample_payload *s = sample_payload(&fire);
	bool is_in_softirq = note_place(&fire, ctx);
	bool is_users = task->pid && !(task->flags & PF_KTHREAD);
	bool has_called = is_users && dw_call_number(own_registers()) >= 0;
	bool is_interrupt = is_in_softirq && (!task->pid || (is_users && !has_called));

	if (!g)
		return 0;
	note_vain_call(g, has_called && !s->user_pc);
	g->interrupted += is_interrupt && task->pid;
	if (++g->count < settings.glances)
		return 0;
	note_taken_time(&fire);
	s->ns = settings.glances * settings.glance_ns;
	s->interrupt_ns += task->pid ? g->interrupted * settings.glance_ns : s->ns;
	s->vain_ns = g->in_vain * settings.glance_ns;
	s->mode = is_interrupt ? SAMPLE_INTERRUPT : s->user_pc ? SAMPLE_USER : SAMPLE_KERNEL;
	g->count = g->interrupted = g->in_vain = 0;
	if (!task->pid && !is_in_softirq)
		return 0;
	if (!is_interrupt)
		count_repeats(&fire);
	dw_fire(ctx, &fire, NULL);
	return 0;
}

DW_PROVIDER();

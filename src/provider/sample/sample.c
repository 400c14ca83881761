/* profile:::profile-N, which fires at that rate on every CPU; and cpu:::sample, which fires on
 * those that are busy, and says what it stands for. */
#include "provider/sample/sample.h"

#include "base/units.h"
#include "catalog/catalog.h"
#include "hook/interrupt.h"
#include "system/file.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREFIX "profile-"
#define SHORTEST_PERIOD (NS_PER_SEC / 5000)
#define MOST_RATES 8
#define USUAL_PERIOD (NS_PER_SEC / 99)
#define LONGEST_GLANCE (NS_PER_SEC / 18)
#define CPUS_AT_FULL_RATE 16 /* more CPUs share as many samples, so that the cost has a bound */
#define AT_PROFILE SITE(0)
#define AT_BUSY SITE(1)
#define LOOK_EVERY NS_PER_SEC

/* The kernel stops a CPU's clocks for good when it goes off line. This one is read to notice. */
struct witness {
	int fd; /* -1 while the CPU is off line */
	uint64_t ns;
};

struct cpus {
	struct witness *at;
	int count;
	struct sample_settings settings;
};

static const struct probe_value busy_values[] = {
	{ "sample_ns", "int64_t", FROM_PAYLOAD(sample, ns) },
	{ "sample_mode", "int", FROM_PAYLOAD(sample, mode) },
	{ "sample_interrupt_ns", "int64_t", FROM_PAYLOAD(sample, interrupt_ns) },
	{ "sample_stolen_ns", "int64_t", FROM_PAYLOAD(sample, stolen_ns) },
	{ "sample_repeats", "int", FROM_PAYLOAD(sample, repeats) },
	{ "sample_counts", "int", FROM_PAYLOAD(sample, counts) },
	{ "sample_vain_ns", "int64_t", FROM_PAYLOAD(sample, vain_ns) },
	{ 0 },
};

/* A few samples a second cannot tell how a CPU's time divides. Glances between them can, and cost
 * little, as they take no stack. */
static struct sample_settings busy_settings(const struct hooks *h)
{
	uint64_t period = MAX(hooks_config(h)->sample_period ?: USUAL_PERIOD, SHORTEST_PERIOD);
	uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), CPUS_AT_FULL_RATE);
	uint64_t glances = MAX(period / LONGEST_GLANCE, 1);

	return (struct sample_settings){ glances, period * cpus / CPUS_AT_FULL_RATE / glances };
}

/* The period of "profile-997" or "profile-10ms"; else 0. */
static uint64_t period_of(const char *name)
{
	uint64_t period;

	return parse_period(name + strlen(PREFIX), &period) ? period : 0;
}

static int list(struct listing *l, struct diag *d)
{
	const char *name = listing_made_up_name(l, PREFIX, PREFIX "997");

	listing_offer(l, &(struct probe){ "cpu", "", "", "sample", PROBE_NEXT_ID, busy_values,
					  AT_BUSY, PROBE_ACTOR_RUNS });
	if (!name)
		return 0;
	if (period_of(name) < SHORTEST_PERIOD)
		return diag_fail(d,
				 "'%s' is no usable rate; give at most 5000 a second, as in "
				 "profile-997, profile-97hz or profile-10ms",
				 name);
	listing_offer(l, &(struct probe){ "profile", "", "", name, PROBE_NEXT_ID,
					  .sites = AT_PROFILE, .flags = PROBE_ACTOR_RUNS });
	return 0;
}

static int choose(struct hooks *h, struct diag *d)
{
	struct cpus *all = hooks_state(h);

	all->settings = busy_settings(h);
	hooks_configure(h, "settings", &all->settings, sizeof(all->settings));
	if (hooks_wants_site(h, AT_PROFILE))
		hooks_use(h, "on_sample", AT_PROFILE);
	if (hooks_wants_site(h, AT_BUSY))
		hooks_use(h, "on_busy", AT_BUSY);
	return interrupt_configure(h, d);
}

/* Returns -1 with errno set, which is ENODEV for a CPU that is off line. */
static int sample_cpu(struct hooks *h, struct cpus *all, int cpu)
{
	struct perf_event_attr clock = { PERF_TYPE_SOFTWARE, sizeof(clock),
					 PERF_COUNT_SW_CPU_CLOCK };
	int fd = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	all->at[cpu] = (struct witness){ fd, UINT64_MAX };
	if (fd < 0)
		return -1;
	vec_each(p, hooks_probes(h)) {
		bool is_busy = (*p)->sites == AT_BUSY;

		clock.sample_period = is_busy ? all->settings.glance_ns : period_of((*p)->name);
		if (hooks_attach_event(h, is_busy ? "on_busy" : "on_sample", &clock, -1, cpu,
				       (*p)->id) < 0)
			return -1;
	}
	return 0;
}

/* Mainline kernels take 3 as they take 2. Debian's and Ubuntu's then want CAP_SYS_ADMIN. */
static bool is_restricted(void)
{
	CLEANUP(buf_free) struct buf level = { 0 };

	return file_read("/proc/sys/kernel/perf_event_paranoid", BUFSIZ, &level) == 0 &&
	       strtol(buf_text(&level), NULL, 10) > 2;
}

static int explain_refusal(int cpu, int error, struct diag *d)
{
	if (error == EACCES && is_restricted())
		return diag_unsupported(
			d, "sampling needs CAP_SYS_ADMIN here, since "
			   "kernel.perf_event_paranoid is over 2; run dwatch with that "
			   "capability, or set the sysctl to 2");
	return diag_unsupported(d,
				"the kernel will not sample CPU %d: %s; see whether seccomp or a "
				"security module forbids perf_event_open(2), or use a tick- probe",
				cpu, strerror(error));
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct cpus *all = hooks_state(h);
	int possible = libbpf_num_possible_cpus();

	if (possible < 0)
		return diag_fail(d, "cannot count the CPUs to sample: %s; mount sysfs on /sys",
				 strerror(-possible));
	all->at = xcalloc((size_t)possible, sizeof(*all->at));
	while (all->count < possible) {
		int cpu = all->count++;

		if (sample_cpu(h, all, cpu) < 0 && errno != ENODEV)
			return explain_refusal(cpu, errno, d);
	}
	return 0;
}

static bool has_advanced(struct witness *w)
{
	uint64_t before = w->ns;

	return read(w->fd, &w->ns, sizeof(w->ns)) == sizeof(w->ns) && w->ns != before;
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct cpus *all = hooks_state(h);

	for (int cpu = 0; cpu < all->count; cpu++) {
		if (has_advanced(&all->at[cpu]))
			continue;
		close_fd(&all->at[cpu].fd);
		if (sample_cpu(h, all, cpu) == 0)
			hooks_warn(h, "CPU %d has come online, and went unsampled for up to 2 s",
				   cpu);
		else if (errno != ENODEV)
			hooks_warn(h, "cannot sample CPU %d: %s", cpu, strerror(errno));
	}
	return now + LOOK_EVERY;
}

static void release(struct hooks *h)
{
	struct cpus *all = hooks_state(h);

	for (int cpu = 0; cpu < all->count; cpu++)
		close_fd(&all->at[cpu].fd);
	free(all->at);
}

const struct provider provider_sample = {
	.name = "sample",
	.never_echoes = true,
	.list = list,
	.most_probes = MOST_RATES,
	.state_size = sizeof(struct cpus),
	.choose = choose,
	.prepare = prepare,
	.tick = tick,
	.release = release,
};

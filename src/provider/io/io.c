/* io:::start and io:::done, and io:::pending for a request that is taking its time. */
#include "provider/io/io.h"

#include "hook/interrupt.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define AT_START SITE(0)
#define AT_DONE SITE(1)
#define AT_PENDING SITE(2)

#define SHORTEST_PAUSE (100 * NS_PER_MS)
#define LONGEST_PAUSE (200 * NS_PER_MS) /* a new request is seen before it is due */
#define LEAST_AGE (250 * NS_PER_MS)	/* younger requests are reported only as they complete */
#define SWEEP_EVERY (10 * NS_PER_SEC)
#define BATCH 128

struct scanner {
	bool has_entries_due; /* the last scan left entries that may yet be due */
	uint64_t next_sweep;
};

#define FLAG(flag) FROM_ROUTINE, IO_DETAIL_FLAG + (flag), "io_detail"

static const struct probe_value values[] = {
	{ "arg0", "uint64_t", FROM_PAYLOAD(io, id) },
	{ "args[0]->b_bcount", "long", FROM_PAYLOAD(io, bytes) },
	{ "args[0]->b_blkno", "long", FROM_ROUTINE, IO_DETAIL_SECTOR, "io_detail" },
	{ "args[0]->b_cmd", "int", FROM_PAYLOAD(io, op) },
	{ "args[0]->b_error", "int", FROM_PAYLOAD(io, error) },
	{ "args[0]->b_flags", "unsigned", FROM_ROUTINE, IO_DETAIL_OPF, "io_detail" },
	{ "args[1]->dev_name", "string", FROM_PAYLOAD_STRING(io, disk) },
	{ "args[1]->dev_statname", "string", FROM_PAYLOAD_STRING(io, disk) },
	{ "args[1]->dev_major", "int", FROM_ROUTINE, IO_DETAIL_MAJOR, "io_detail" },
	{ "args[1]->dev_minor", "int", FROM_ROUTINE, IO_DETAIL_MINOR, "io_detail" },
	{ "io_flags", "string", FROM_ROUTINE, 0, "io_flags" },
	{ "io_elapsed", "int64_t", FROM_PAYLOAD(io, elapsed) },
	{ "io_queued", "int64_t", FROM_PAYLOAD(io, queue_ns) },
	{ "io_retries", "int", FROM_ROUTINE, IO_DETAIL_RETRIES, "io_detail" },
	{ "io_is_layer", "int", FLAG(IO_BIO_BASED) },
	{ "io_is_writeback", "int", FLAG(IO_WRITEBACK) },
	{ "io_is_adopted", "int", FLAG(IO_NO_SUBMITTER) },
	{ "io_is_undated", "int", FLAG(IO_UNDATED) },
	{ "io_file", "string", FROM_ROUTINE, 0, "io_file" },
	{ 0 },
};

static const struct probe io_probes[] = {
	{ "io", "", "", "start", IO_START, values, AT_START },
	{ "io", "", "", "done", IO_DONE, values, AT_DONE },
	{ "io", "", "", "pending", IO_PENDING, values, AT_PENDING },
};

static int choose(struct hooks *h, struct diag *d)
{
	struct io_settings settings = { 0 };
	int64_t bit;

	if (!kernel_constant(hooks_kernel(h), "BIO_TRACE_COMPLETION", &bit))
		return diag_unsupported(d, "this kernel does not trace its block layer; boot one "
					   "with CONFIG_BLOCK=y, such as your distribution's own");
	settings.traced_bit = (uint32_t)bit;
	hooks_configure(h, "io_settings", &settings, sizeof(settings));
	hooks_use(h, "on_complete", AT_DONE);
	hooks_use(h, "on_bio_complete", AT_DONE);
	hooks_use(h, "on_issue", AT_START);
	hooks_use(h, "on_merge", 0);
	hooks_use(h, "on_split", 0);
	hooks_use(h, "on_submit", AT_START);
	hooks_use(h, "on_sweep", 0);
	if (hooks_enabled(h, IO_PENDING)) {
		hooks_use(h, "on_pending", AT_PENDING);
		hooks_use(h, "on_busy_disk", 0);
	}
	return interrupt_configure(h, d);
}

static void run(struct hooks *h, const char *program, uint64_t first, uint64_t second)
{
	if (hooks_run(h, program, first, second) < 0)
		hooks_skipped(h, 1);
}

/* A disk may have hung before the watch. The hook finds its queue through its directory in sysfs,
 * because opening the device itself could block. */
static void find_issued_requests(struct hooks *h)
{
	DIR *disks = hooks_enabled(h, IO_PENDING) ? opendir("/sys/block") : NULL;

	if (!disks)
		return;
	for (const struct dirent *disk; (disk = readdir(disks));) {
		int fd = disk->d_name[0] == '.'
				 ? -1
				 : openat(dirfd(disks), disk->d_name, O_DIRECTORY | O_CLOEXEC);

		if (fd < 0)
			continue;
		run(h, "on_busy_disk", (uint64_t)fd, 0);
		close(fd);
	}
	closedir(disks);
}

/* Until a clause reports it, the probe fires again whenever the age has grown by a quarter. */
static uint64_t due_time(const struct io_entry *e)
{
	return e->reported_ns == IO_REPORTED
		       ? UINT64_MAX
		       : e->queued + MAX(LEAST_AGE, e->reported_ns + e->reported_ns / 4);
}

/* Fires for the entries that are due. Returns the earliest time at which any was or will be. */
static uint64_t scan(struct hooks *h, uint64_t now)
{
	struct io_entry inflight[BATCH];
	uint64_t keys[BATCH], earliest = UINT64_MAX;
	uint32_t place = 0;

	for (int result = 0; !result;) {
		uint32_t count = BATCH;

		result = bpf_map_lookup_batch(hooks_map_fd(h, "inflight"), &place, &place, keys,
					      inflight, &count, NULL);
		if (result && result != -ENOENT) {
			hooks_skipped(h, 1);
			return now;
		}
		for (uint32_t i = 0; i < count; i++) {
			earliest = MIN(earliest, due_time(&inflight[i]));
			if (now >= due_time(&inflight[i]))
				run(h, "on_pending", keys[i], inflight[i].queued);
		}
	}
	return earliest;
}

static bool take_has_new(struct hooks *h)
{
	int map = hooks_map_fd(h, "has_new_entry");
	uint32_t zero = 0, has_new = true;

	bpf_map_lookup_elem(map, &zero, &has_new);
	if (has_new)
		bpf_map_update_elem(map, &zero, &zero, BPF_ANY);
	return has_new;
}

/* A scan steps through the whole table, however empty, so idle disks get none. */
static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct scanner *s = hooks_state(h);

	if (now >= s->next_sweep) {
		if (s->next_sweep)
			run(h, "on_sweep", now - SWEEP_EVERY, 0);
		s->next_sweep = now + SWEEP_EVERY;
	}
	if (!hooks_enabled(h, IO_PENDING))
		return s->next_sweep;

	uint64_t due = take_has_new(h) || s->has_entries_due ? scan(h, now) : UINT64_MAX;

	s->has_entries_due = due != UINT64_MAX;
	return MIN(MAX(due, now + SHORTEST_PAUSE), now + LONGEST_PAUSE);
}

const struct provider provider_io = {
	.name = "io",
	.probes = io_probes,
	.probe_count = ARRAY_SIZE(io_probes),
	.state_size = sizeof(struct scanner),
	.choose = choose,
	.start = find_issued_requests,
	.tick = tick,
};

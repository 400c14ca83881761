#include "system/memory.h"

#include "system/file.h"

#include <stdio.h>
#include <unistd.h>

#define MOST_TEXT (1 << 16)
#define KB 1024
#define NS_PER_US 1000
#define NO_V1_LIMIT (1LL << 62) /* and all above */

/* The sum of the numbers on the lines that start with `key`. */
static int64_t value_of(struct buf *text, const char *key)
{
	const char *start = buf_text(text);
	int64_t sum = 0;

	for (const char *at = start; (at = strstr(at, key)); at++)
		if (at == start || at[-1] == '\n')
			sum += strtoll(at + strcspn(at, " "), NULL, 10);
	return sum;
}

/* The total on the first line of a pressure file, which is that of "some". */
static int64_t stalled_ns(struct buf *text)
{
	const char *total = strstr(buf_text(text), "total=");

	return total ? strtoll(total + strlen("total="), NULL, 10) * NS_PER_US : 0;
}

bool pressure_of_machine(const char *resource, struct pressure *p)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/pressure/%s", resource);
	if (file_read(path, MOST_TEXT, &text) < 0)
		return false;
	*p = (struct pressure){ stalled_ns(&text) };
	return true;
}

static struct memory_counts counts_of_machine(void)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	int64_t page = sysconf(_SC_PAGESIZE);
	struct pressure pressure = { 0 };

	file_read("/proc/vmstat", MOST_TEXT, &text);
	pressure_of_machine("memory", &pressure);
	return (struct memory_counts){
		.refaulted = value_of(&text, "workingset_refault_file ") * page,
		.swapped_in = (value_of(&text, "pswpin ") + value_of(&text, "zswpin ")) * page,
		.swapped_out = (value_of(&text, "pswpout ") + value_of(&text, "zswpout ")) * page,
		.reclaimed =
			(value_of(&text, "pgsteal_kswapd ") + value_of(&text, "pgsteal_direct ")) *
			page,
		.shortages = value_of(&text, "allocstall_"),
		.compactions = value_of(&text, "compact_stall "),
		.stalled_ns = pressure.some_ns,
	};
}

int64_t memory_in_unreclaimable_slabs(void)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	file_read("/proc/meminfo", MOST_TEXT, &text);
	return value_of(&text, "SUnreclaim:") * KB;
}

bool memory_of_machine(struct memory_state *m)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	if (file_read("/proc/meminfo", MOST_TEXT, &text) < 0 || !value_of(&text, "MemTotal:"))
		return false;
	*m = (struct memory_state){
		.limit = value_of(&text, "MemTotal:") * KB,
		.heap = value_of(&text, "AnonPages:") * KB,
		.shared = value_of(&text, "Shmem:") * KB,
		.kernel = (value_of(&text, "Slab:") + value_of(&text, "KernelStack:") +
			   value_of(&text, "Percpu:")) *
			  KB,
		.tables = value_of(&text, "PageTables:") * KB,
		.swap_room = value_of(&text, "SwapFree:") * KB,
		.counts = counts_of_machine(),
	};
	m->used = m->limit - value_of(&text, "MemFree:") * KB;
	m->held = m->limit - value_of(&text, "MemAvailable:") * KB;
	m->cache = (value_of(&text, "Cached:") + value_of(&text, "Buffers:")) * KB - m->shared;
	m->swapped = value_of(&text, "SwapTotal:") * KB - m->swap_room;
	return true;
}

int64_t memory_used_by_cgroup(const struct cgroups *c, const char *path)
{
	return cgroups_number(c, path, c->is_v1 ? "memory.usage_in_bytes" : "memory.current", -1);
}

static void read_v1(const struct cgroups *c, const char *path, struct buf *stat,
		    struct memory_state *m)
{
	int64_t page = sysconf(_SC_PAGESIZE);
	int64_t with_swap = cgroups_number(c, path, "memory.memsw.limit_in_bytes", NO_V1_LIMIT);

	m->limit = cgroups_number(c, path, "memory.limit_in_bytes", NO_V1_LIMIT);
	m->heap = value_of(stat, "total_rss ");
	m->shared = value_of(stat, "total_shmem ");
	m->cache = value_of(stat, "total_cache ") - m->shared;
	m->kernel = cgroups_number(c, path, "memory.kmem.usage_in_bytes", 0);
	m->held = m->heap + m->shared; /* v1 does not say how much of the kernel's is cache */
	m->swapped = value_of(stat, "total_swap ");
	m->swap_room = with_swap < NO_V1_LIMIT ? with_swap - m->limit - m->swapped : INT64_MAX;
	m->limit = m->limit < NO_V1_LIMIT ? m->limit : 0;
	m->counts = (struct memory_counts){
		.refaulted = value_of(stat, "total_workingset_refault_file ") * page,
		.swapped_in = value_of(stat, "total_workingset_refault_anon ") * page,
		.reclaimed = value_of(stat, "total_pgpgout ") * page, /* or simply freed */
		.shortages = cgroups_number(c, path, "memory.failcnt", 0) +
			     cgroups_number(c, path, "memory.memsw.failcnt", 0),
	};
}

static void read_v2(const struct cgroups *c, const char *path, struct buf *stat,
		    struct memory_state *m)
{
	CLEANUP(buf_free) struct buf events = { 0 };
	CLEANUP(buf_free) struct buf pressure = { 0 };
	int64_t page = sysconf(_SC_PAGESIZE);

	cgroups_add_file(c, path, "memory.events", &events);
	cgroups_add_file(c, path, "memory.pressure", &pressure);
	m->limit = cgroups_number(c, path, "memory.max", 0);
	m->high = cgroups_number(c, path, "memory.high", 0);
	m->heap = value_of(stat, "anon ");
	m->shared = value_of(stat, "shmem ");
	m->cache = value_of(stat, "file ") - m->shared;
	m->tables = value_of(stat, "pagetables ");
	m->kernel = value_of(stat, "kernel ") + value_of(stat, "sock ") - m->tables;
	m->held = m->heap + m->shared + m->tables + m->kernel - value_of(stat, "slab_reclaimable ");
	m->swapped = cgroups_number(c, path, "memory.swap.current", 0);
	m->swap_room = cgroups_number(c, path, "memory.swap.max", INT64_MAX) - m->swapped;
	m->counts = (struct memory_counts){
		.refaulted = value_of(stat, "workingset_refault_file ") * page,
		.swapped_in = value_of(stat, "workingset_refault_anon ") * page,
		.reclaimed = value_of(stat, "pgsteal ") * page,
		.shortages = value_of(&events, "high ") + value_of(&events, "max "),
		.stalled_ns = stalled_ns(&pressure),
	};
}

bool memory_of_cgroup(const struct cgroups *c, const char *path, struct memory_state *m)
{
	CLEANUP(buf_free) struct buf stat = { 0 };

	*m = (struct memory_state){ .used = memory_used_by_cgroup(c, path) };
	if (m->used < 0 || !cgroups_add_file(c, path, "memory.stat", &stat))
		return false;
	(c->is_v1 ? read_v1 : read_v2)(c, path, &stat, m);
	m->swap_room = MAX(m->swap_room, 0);
	return true;
}

struct memory_counts memory_counts_since(const struct memory_state *now,
					 const struct memory_state *before)
{
	const struct memory_counts *a = &now->counts, *b = &before->counts;

	return (struct memory_counts){
		.refaulted = a->refaulted - b->refaulted,
		.swapped_in = a->swapped_in - b->swapped_in,
		.swapped_out = a->swapped_out - b->swapped_out,
		.reclaimed = a->reclaimed - b->reclaimed,
		.shortages = MAX(a->shortages - b->shortages, 0), /* v1's can be reset */
		.compactions = a->compactions - b->compactions,
		.stalled_ns = a->stalled_ns - b->stalled_ns,
	};
}

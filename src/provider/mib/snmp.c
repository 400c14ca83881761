#include "provider/mib/snmp.h"

#include "provider/mib/mib.h"
#include "hook/iterator.h"
#include "system/counters.h"
#include "system/thread.h"
#include "system/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMED_NAMESPACES "/run/netns"

/* A search takes one part in FAST_SHARE of a CPU while namespaces come and go. Otherwise it takes
 * one in SLOW_SHARE, unless that would leave more than SLOW_PAUSE between two searches. */
#define FAST_SHARE 50
#define SLOW_SHARE 600
#define SLOW_PAUSE NS_PER_SEC
#define FAST_FOR NS_PER_SEC /* a new namespace may not have its process yet */

#define OPEN_TIMEOUT_MS 500

/* The open files keep the namespace alive, so they are closed once a search no longer finds it. */
struct netns_counters {
	struct netns_counters *next;
	uint32_t netns;
	bool is_present, has_values;
	int fds[COUNTER_FILES];
	uint64_t values[];
};

/* The counter files of one namespace, as they are being opened. */
struct counter_fds {
	char path[sizeof(NAMED_NAMESPACES) + NAME_MAX + 1];
	unsigned files;
	int fds[COUNTER_FILES];
	int error;
};

static uint32_t inode_at(const char *directory, const char *name)
{
	char path[PATH_MAX];
	struct stat s;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return stat(path, &s) < 0 ? 0 : (uint32_t)s.st_ino;
}

static void close_all(const int *fds)
{
	for (size_t i = 0; i < COUNTER_FILES; i++)
		close_fd(&fds[i]);
}

static struct counter_fds counter_fds_for(const struct snmp *s)
{
	struct counter_fds o = { .files = s->files };

	memset(o.fds, -1, sizeof(o.fds));
	return o;
}

/* `process` is a directory in /proc. */
static void open_files(struct counter_fds *o, const char *process)
{
	for (size_t i = 0; i < COUNTER_FILES; i++) {
		char path[PATH_MAX];

		if (!(o->files >> i & 1))
			continue;
		snprintf(path, sizeof(path), "%s/net/%s", process, counter_files[i]);
		o->fds[i] = open(path, O_RDONLY | O_CLOEXEC);
		if (o->fds[i] < 0)
			o->error = errno;
	}
}

/* Only the thread that runs this enters the namespace. */
static void open_from_inside(void *counter_fds)
{
	struct counter_fds *o = counter_fds;
	CLEANUP(close_fd) int fd = open(o->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || setns(fd, CLONE_NEWNET) < 0)
		o->error = errno;
	else
		open_files(o, "/proc/thread-self");
}

static bool mark_present(struct snmp *s, uint32_t netns)
{
	for (struct netns_counters *n = s->namespaces; n; n = n->next)
		if (n->netns == netns)
			return n->is_present = true;
	return false;
}

/* All that a new namespace has counted happened during the watch. */
static void add(struct snmp *s, struct hooks *h, uint32_t netns, const struct counter_fds *o,
		bool is_new)
{
	size_t count;

	counters_known(&count);

	struct netns_counters *n = xcalloc(1, sizeof(*n) + count * sizeof(*n->values));

	*n = (struct netns_counters){ s->namespaces, netns, true, is_new };
	memcpy(n->fds, o->fds, sizeof(n->fds));
	s->namespaces = n;
	if (o->error)
		hooks_skipped(h, 1);
}

static void add_of_process(struct snmp *s, struct hooks *h, const struct netns_member *r)
{
	struct counter_fds o = counter_fds_for(s);

	if (mark_present(s, r->netns))
		return;
	snprintf(o.path, sizeof(o.path), "/proc/%d", r->tid);
	open_files(&o, o.path);

	/* The task may have ended or moved meanwhile. Without CAP_SYS_PTRACE that cannot be
	 * checked. */
	uint32_t now_in = inode_at(o.path, "ns/net");

	if (now_in ? now_in == r->netns : errno == EACCES)
		add(s, h, r->netns, &o, r->is_new);
	else
		close_all(o.fds);
}

/* Those of "ip netns", which need no process. */
static void add_named(struct snmp *s, struct hooks *h)
{
	DIR *directory = opendir(NAMED_NAMESPACES);

	for (struct dirent *e; directory && (e = readdir(directory));) {
		uint32_t netns = e->d_type == DT_DIR ? 0 : inode_at(NAMED_NAMESPACES, e->d_name);
		struct counter_fds o = counter_fds_for(s);

		if (!netns || mark_present(s, netns))
			continue;
		snprintf(o.path, sizeof(o.path), NAMED_NAMESPACES "/%s", e->d_name);
		/* EINVAL is for a file that has no namespace mounted on it yet. */
		if (thread_run_timed(open_from_inside, &o, sizeof(o), OPEN_TIMEOUT_MS) &&
		    o.error != EINVAL)
			add(s, h, netns, &o, false);
	}
	if (directory)
		closedir(directory);
}

static void search(struct snmp *s, struct hooks *h)
{
	CLEANUP(buf_free) struct buf found = { 0 };
	const struct dw_config *config = hooks_config(h);
	uint64_t start = now_ns(), worked = worked_ns();

	if (iterator_run(h, "on_task", &found) < 0) {
		hooks_skipped(h, 1);
		return;
	}
	for (struct netns_counters *n = s->namespaces; n; n = n->next)
		n->is_present = false;
	/* The command of --run starts in ours, and may be over before the next search. */
	if (!(config->filters & ~DW_FILTER_RUN))
		add_of_process(
			s, h,
			&(struct netns_member){ inode_at("/proc/self", "ns/net"), config->self });
	for (size_t i = 0; i < found.length / sizeof(struct netns_member); i++)
		add_of_process(s, h, (struct netns_member *)found.data + i);
	if (!config->filters)
		add_named(s, h);
	s->searched = start;
	s->search_cost = worked_ns() - worked;
}

/* A search visits every thread, so a cheap walk over the namespaces decides how often to search. */
static bool is_search_due(struct snmp *s, struct hooks *h)
{
	int netns_digest = hooks_run(h, "on_namespaces", false, 0);
	uint64_t now = now_ns(), pause = s->search_cost * FAST_SHARE;

	if (netns_digest != s->netns_digest) {
		s->changed = now;
		hooks_run(h, "on_sweep", 0, 0);
	}
	s->netns_digest = netns_digest;
	if (s->searched > s->changed + FAST_FOR)
		pause = MAX(pause, MIN(s->search_cost * SLOW_SHARE, SLOW_PAUSE));
	return !s->searched || now >= s->searched + pause;
}

static void fire(struct hooks *h, uint32_t netns, unsigned probe, uint64_t increase)
{
	struct dw_user_fire u = { .data_args = DW_IN_DATA(flow, flow) };

	mib_describe(&u.fire, &(struct mib_event){ 0 });
	u.fire.probe = probe;
	flow_payload(&u.fire)->amount = increase;
	mib_payload(&u.fire)->is_sampled = true;
	memcpy(u.data, &(struct flow){ .netns = netns }, sizeof(struct flow));
	hooks_fire(h, &u);
}

static void compare(struct netns_counters *n, struct hooks *h)
{
	uint64_t values[MAX_COUNTERS];
	size_t count;

	counters_known(&count);
	memcpy(values, n->values, count * sizeof(*values));
	for (size_t i = 0; i < COUNTER_FILES; i++)
		if (n->fds[i] >= 0 && counters_read(n->fds[i], values) < 0)
			hooks_skipped(h, 1);
	for (unsigned i = 0; i < count; i++) {
		if (n->has_values && values[i] > n->values[i] &&
		    hooks_enabled(h, MIB_FIRST_SAMPLED + i))
			fire(h, n->netns, MIB_FIRST_SAMPLED + i, values[i] - n->values[i]);
		n->values[i] = values[i];
	}
	n->has_values = true;
}

static void drop(struct netns_counters **link)
{
	struct netns_counters *n = *link;

	*link = n->next;
	close_all(n->fds);
	free(n);
}

void snmp_sample(struct snmp *s, struct hooks *h)
{
	if (s->files && is_search_due(s, h))
		search(s, h);
	for (struct netns_counters **link = &s->namespaces; *link;) {
		compare(*link, h);
		if ((*link)->is_present)
			link = &(*link)->next;
		else
			drop(link);
	}
}

void snmp_start(struct snmp *s, struct hooks *h)
{
	size_t count;
	const struct counter *known = counters_known(&count);

	for (unsigned i = 0; i < count; i++)
		if (hooks_enabled(h, MIB_FIRST_SAMPLED + i))
			s->files |= 1U << known[i].file;
	s->netns_digest = hooks_run(h, "on_namespaces", true, 0);
	if (s->netns_digest < 0)
		hooks_skipped(h, 1);
	snmp_sample(s, h);
}

void snmp_free(struct snmp *s)
{
	while (s->namespaces)
		drop(&s->namespaces);
}

#include "system/process.h"

#include "system/thread.h"
#include "system/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE_MS 50
#define START_PATIENCE_MS 2000
#define START_TIME_FIELD 22

struct query {
	struct dw_who who;
	struct dw_args args;
};

static bool read_proc(int pid, const char *name, size_t most, struct buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read(path, most, out) == 0;
}

static uint64_t start_in(const char *stat)
{
	const char *at = strrchr(stat, ')');

	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : UINT64_MAX;
}

static void read_start(void *data)
{
	CLEANUP(buf_free) struct buf stat = { 0 };
	uint64_t *value = data;

	read_proc((int)*value, "stat", 1024, &stat);
	*value = start_in(buf_text(&stat));
}

uint64_t process_start_ticks(int pid)
{
	uint64_t value = (uint64_t)pid;

	return thread_run_timed(read_start, &value, sizeof(value), START_PATIENCE_MS) ? value
										      : UINT64_MAX;
}

/* A pid can be reused, and a process can exec. Its start time and its name tell. */
static bool is_still(const struct dw_who *who)
{
	CLEANUP(buf_free) struct buf stat = { 0 };

	if (!read_proc(who->pid, "stat", 1024, &stat))
		return false;

	const char *name = strchr(buf_text(&stat), '(');

	if (!name || strncmp(name + 1, who->name, strnlen(who->name, DW_NAME_MAX)) != 0)
		return false;
	return start_in(stat.data) == boottime_as_proc_shows(who->image.start) /
					      (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void read_args(void *data)
{
	CLEANUP(buf_free) struct buf raw = { 0 };
	struct query *q = data;

	if (!read_proc(q->who.pid, "cmdline", DW_ARGS_MAX, &raw) || !is_still(&q->who))
		return;
	q->args.cut = raw.length > DW_ARGS_MAX;
	q->args.length = (uint32_t)MIN(raw.length, DW_ARGS_MAX);
	memcpy(q->args.bytes, raw.data, q->args.length);
}

bool process_args(const struct dw_who *who, struct dw_args *out)
{
	struct query q = { *who };

	if (who->pid <= 0 || !thread_run_timed(read_args, &q, sizeof(q), PATIENCE_MS))
		return false;
	*out = q.args;
	return out->length > 0;
}

/* Unlike stat, status waits for no lock of the process. This allocates nothing. */
static uint64_t status_number(int pid, const char *label, int base)
{
	char path[32], text[16384];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);

	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, text, sizeof(text) - 1);

	text[MAX(length, 0)] = '\0';

	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

int process_parent(int pid)
{
	return (int)status_number(pid, "\nPPid:", 10);
}

static int by_pid(const void *a, const void *b)
{
	return ((const struct process_entry *)a)->pid - ((const struct process_entry *)b)->pid;
}

static int by_depth(const void *a, const void *b)
{
	const struct process_entry *x = a, *y = b;

	return x->depth == y->depth ? by_pid(a, b) : (int)x->depth - (int)y->depth;
}

/* /proc is in the order of pids. A pid that is reused meanwhile can make a cycle of parents. */
struct process_entry *process_list(size_t *count)
{
	struct buf list = { 0 };
	DIR *proc = opendir("/proc");
	uint64_t pid;

	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		if (!parse_digits(entry->d_name, &pid))
			continue;

		struct process_entry e = { (int)pid, process_parent((int)pid) };

		buf_add(&list, &e, sizeof(e));
	}
	if (proc)
		closedir(proc);

	struct process_entry *all = (struct process_entry *)buf_text(&list);

	*count = list.length / sizeof(*all);
	for (struct process_entry *e = all; e < all + *count; e++) {
		const struct process_entry *above = e;

		while (e->depth < *count &&
		       (above = bsearch(&(struct process_entry){ above->parent }, all, *count,
					sizeof(*all), by_pid)))
			e->depth++;
	}
	qsort(all, *count, sizeof(*all), by_depth);
	return all;
}

bool process_has_pending(int pid, int signal)
{
	return status_number(pid, "\nShdPnd:", 16) >> (signal - 1) & 1;
}

bool process_add_name(int pid, struct buf *out)
{
	size_t before = out->length;

	if (!read_proc(pid, "comm", NAME_MAX, out) || out->length == before)
		return false;
	out->length--; /* the newline */
	return true;
}

struct name_query {
	int pid;
	char name[NAME_MAX + 1];
};

static bool extend_name(struct name_query *q, const char *path)
{
	const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;

	return starts_with(last, q->name) && snprintf(q->name, sizeof(q->name), "%s", last);
}

/* A script, or a program that was started through a link, has its name only among its arguments. */
static void read_uncut_name(void *data)
{
	CLEANUP(buf_free) struct buf args = { 0 };
	struct name_query *q = data;
	char link[32], program[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/exe", q->pid);
	if (readlink(link, program, sizeof(program) - 1) < 0)
		return;
	if (strstr(program, " (deleted)"))
		*strstr(program, " (deleted)") = '\0';
	if (extend_name(q, program))
		return;
	read_proc(q->pid, "cmdline", DW_ARGS_MAX, &args);
	for (size_t at = 0; at < args.length && !extend_name(q, buf_text(&args) + at);)
		at += strlen(args.data + at) + 1;
}

bool process_uncut_name(int pid, char name[NAME_MAX + 1])
{
	CLEANUP(buf_free) struct buf cut = { 0 };
	struct name_query q = { pid };

	if (!process_add_name(pid, &cut) || cut.length != DW_NAME_MAX - 1)
		return false;
	memcpy(q.name, cut.data, cut.length);
	if (!thread_run_timed(read_uncut_name, &q, sizeof(q), PATIENCE_MS))
		return false;
	memcpy(name, q.name, sizeof(q.name));
	return true;
}

bool process_is_running(int tid)
{
	CLEANUP(buf_free) struct buf stat = { 0 };
	const char *end = read_proc(tid, "stat", 256, &stat) ? strrchr(buf_text(&stat), ')') : NULL;

	return end && starts_with(end, ") R");
}

/* The file reads "0.20 0.18 0.12 1/80 11206", for 80 threads. */
uint32_t process_thread_count(void)
{
	CLEANUP(buf_free) struct buf load = { 0 };
	const char *slash = NULL;

	if (file_read("/proc/loadavg", 256, &load) == 0)
		slash = strchr(buf_text(&load), '/');
	return slash ? (uint32_t)strtoul(slash + 1, NULL, 10) : 0;
}

int process_of_thread(int tid)
{
	return (int)status_number(tid, "\nTgid:", 10);
}

uint32_t process_pid_limit(void)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	if (file_read("/proc/sys/kernel/pid_max", 16, &text) < 0)
		return DW_PID_LIMIT;
	return (uint32_t)strtoul(buf_text(&text), NULL, 10);
}

bool process_any_named(bool (*test)(const void *context, const char *name), const void *context)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	size_t count;
	struct process_entry *all = process_list(&count);
	bool is_found = false;

	for (size_t i = 0; i < count && !is_found; i++, name.length = 0)
		is_found = process_add_name(all[i].pid, &name) && test(context, buf_text(&name));
	free(all);
	return is_found;
}

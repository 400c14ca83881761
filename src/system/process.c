#include "system/process.h"

#include "system/errand.h"
#include "system/file.h"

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

	return errand_run(read_start, &value, sizeof(value), START_PATIENCE_MS) ? value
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
	return start_in(stat.data) ==
	       who->image.start / (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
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

	if (who->pid <= 0 || !errand_run(read_args, &q, sizeof(q), PATIENCE_MS))
		return false;
	*out = q.args;
	return out->length > 0;
}

bool process_is_running(int tid)
{
	CLEANUP(buf_free) struct buf stat = { 0 };
	const char *end = read_proc(tid, "stat", 256, &stat) ? strrchr(buf_text(&stat), ')') : NULL;

	return end && starts_with(end, ") R");
}

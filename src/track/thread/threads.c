#include "track/thread/threads.h"

#include "system/file.h"

#define SPARE_NOTES 32768

/* The whole machine's, in any pid namespace: "0.20 0.18 0.12 1/80 11206". */
static uint32_t count_threads(void)
{
	CLEANUP(buf_free) struct buf load = { 0 };
	const char *slash = NULL;

	if (file_read("/proc/loadavg", 256, &load) == 0)
		slash = strchr(buf_text(&load), '/');
	return slash ? (uint32_t)strtoul(slash + 1, NULL, 10) : 0;
}

void threads_keep_notes(struct hooks *h)
{
	hooks_size_map(h, "thread_notes",
		       (SPARE_NOTES >> hooks_config(h)->thrift) + 2 * count_threads());
	hooks_use(h, "on_thread_free", 0);
}

bool threads_reads_any(const struct hooks *h, const struct probe_value *values)
{
	for (; values->name; values++)
		if (hooks_reads(h, values->name))
			return true;
	return false;
}

#include "run/pressure.h"

#include "system/file.h"
#include "system/memory.h"

#include <unistd.h>

#define FIRST_LINE 255
#define SHORTEST_MS 100 /* The kernel counts in ticks. */

static const char *const names[PRESSURE_KINDS] = { "busy", "cpu", "memory", "io" };

/* Of an average CPU, from "cpu user nice system idle iowait irq softirq steal". */
static int64_t busy_time(void)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	int64_t ticks = 0;

	if (file_read("/proc/stat", FIRST_LINE, &text) < 0)
		return -1;

	char *at = buf_text(&text) + strcspn(buf_text(&text), " ");

	for (int column = 0; column < 8; column++) {
		int64_t value = strtoll(at, &at, 10);

		ticks += column == 3 || column == 4 ? 0 : value;
	}
	return ticks * (1000000 / sysconf(_SC_CLK_TCK)) / sysconf(_SC_NPROCESSORS_ONLN);
}

static int64_t stalled_time(const char *resource)
{
	struct pressure p;

	return pressure_of_machine(resource, &p) ? p.some_ns / 1000 : -1;
}

void pressure_send(struct pressure_gauge *g, int64_t time, struct fact_sink to)
{
	int64_t ms = (time - g->time) / (int64_t)NS_PER_MS;
	struct fact f;

	if (g->was_read && ms < SHORTEST_MS)
		return;
	fact_begin(&f, FACT_PRESSURE, time);
	fact_set_number(&f, "ms", ms);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		int64_t total = i ? stalled_time(names[i]) : busy_time();
		int64_t share = MIN(MAX(total - g->totals[i], 0) / MAX(ms, 1), 1000);

		fact_set_number(&f, names[i], total < 0 ? -1 : share);
		g->totals[i] = total;
	}
	if (g->was_read)
		fact_send(to, &f);
	g->time = time;
	g->was_read = true;
}

/* The input is a recording, which is replayed through triage as text and as JSON, and as a
 * window with its page. Plain text is also tried under zstd, whole and cut, since a mutation seldom
 * leaves a frame's checksum right. */
#include "fuzz/fuzz.h"

#include "fact/window.h"
#include "report/chart.h"
#include "report/fact_filter.h"
#include "report/history.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

static struct job triage;

static void compile_triage(void)
{
	struct profile *p = arena_new(&triage.arena, struct profile);
	struct diag d = { 0 };

	job_init(&triage);
	vec_push(&triage.arena, &triage.request.questions, ((struct question){ p }));
	if (store_find(&triage.store, "triage", p, &d) < 0 || job_compile(&triage, 0, &d) < 0)
		abort();
}

static void take(void *reporter, const struct fact *f)
{
	fact_filter_learn(((struct reporter *)reporter)->context, f);
	reporter_take(reporter, f);
}

static void replay(const void *bytes, size_t size, bool as_json)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	CLEANUP(fact_filter_free)
	struct fact_filter filter = { &triage.filters, &triage.settings.config,
				      as_json ? "web" : NULL };
	CLEANUP(reporter_free)
	struct reporter r = { triage.program.report,
			      &triage.filters,
			      { as_json, false, false, 80, 24 },
			      &out,
			      .wants = fact_filter_wants,
			      .context = &filter };
	struct recording_flaws flaws = { 0 };
	struct fact end;

	reporter_open(&r);
	recording_decode(bytes, size, (struct fact_sink){ take, &r }, &flaws);
	fact_begin(&end, FACT_END, 10 * NS_PER_SEC);
	reporter_take(&r, &end);
	if (strchr(buf_text(&out), '\033')) /* nothing in a recording may drive the terminal */
		abort();
}

static void take_in_window(void *history, const struct fact *f)
{
	history_take(history, f);
	chart_take(((struct history *)history)->whole.chart, f);
}

static void replay_window(const void *bytes, size_t size)
{
	CLEANUP(buf_free) struct buf out = { 0 }, html = { 0 };
	struct chart chart = { 0 };
	CLEANUP(history_free)
	struct history h = { { triage.program.report,
			       &triage.filters,
			       { .width = 80, .height = 24 },
			       &out,
			       .html = &html,
			       .chart = &chart } };
	int fd = memfd_create("recording", 0);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
	history_open(&h);
	window_read(path, (struct window){ 1, NO_UNTIL }, (struct fact_sink){ take_in_window, &h },
		    &(struct recording_flaws){ 0 }, &(struct diag){ 0 });
	history_finish(&h, NULL);
	if (strchr(buf_text(&out), '\033'))
		abort();
	close(fd);
	arena_release(&chart.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buf_free) struct buf frame = { 0 };
	size_t room = ZSTD_compressBound(size);

	if (!triage.source)
		compile_triage();
	frame.length = ZSTD_compress(buf_reserve(&frame, room), room, data, size, 1);
	replay(data, size, false);
	replay_window(data, size);
	replay(frame.data, frame.length, true);
	if (size)
		frame.data[data[size - 1] * frame.length / 256] ^= 1;
	replay(frame.data, frame.length - (size & 1), false);
	return 0;
}

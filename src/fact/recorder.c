#include "fact/recorder.h"

#include "fact/line.h"
#include "fact/recording.h"
#include "fact/segment.h"

#include <zstd.h>

#define LEVEL 9
#define LEAST_MATCH 7 /* Shorter ones are mostly chance runs of digits. */
#define WINDOW_LOG 19
#define TABLE_LOG 16
#define BATCH (64 << 10) /* of lines, which are compressed without being asked for */

/* A frame is flushed many times, so that its later lines can refer to the earlier ones. Its end has
 * the checksum, and is where a reader picks up after damage. */
#define LONGEST_FRAME (60 * (int64_t)NS_PER_SEC)

/* A cap removes one segment at a time, which must be a small part of what it allows. */
#define SEGMENTS_IN_CAP 8
#define LARGEST_SEGMENT (16ULL << 20)

struct recorder {
	struct archive *archive;
	int64_t longest_segment;
	uint64_t largest_segment;
	ZSTD_CCtx *zstd;
	struct buf lines, packed;

	/* What each segment starts with. */
	struct arena arena;
	struct fact watch;
	struct buf unseen;
	int64_t wall_offset_us;

	int64_t latest, segment_began, frame_began;
	int64_t new_segment; /* for archive_add() */
	uint64_t segment_size;
	bool is_in_frame, wants_births;
	bool is_dropping; /* the rest of this segment, since a part of it found no room */
};

struct recorder *recorder_open(const char *directory, struct archive_policy policy, struct diag *d)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	struct archive *archive = zstd ? archive_open(directory, policy, d) : NULL;

	if (!archive) {
		diag_set(d, false, "cannot start to record: out of memory");
		ZSTD_freeCCtx(zstd);
		return NULL;
	}

	struct recorder *r = xcalloc(1, sizeof(*r));

	r->archive = archive;
	r->zstd = zstd;
	r->longest_segment = (int64_t)MIN((policy.most_age ?: UINT64_MAX) / SEGMENTS_IN_CAP,
					  LONGEST_SEGMENT_S * NS_PER_SEC);
	r->largest_segment =
		MIN((policy.most_bytes ?: UINT64_MAX) / SEGMENTS_IN_CAP, LARGEST_SEGMENT);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, true);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, LEAST_MATCH);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, TABLE_LOG);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_chainLog, TABLE_LOG);
	return r;
}

static bool compress(struct recorder *r, ZSTD_EndDirective how)
{
	ZSTD_inBuffer in = { r->lines.data, r->lines.length, 0 };
	size_t left;

	r->packed.length = 0;
	do {
		ZSTD_outBuffer out = { buf_reserve(&r->packed, BATCH), BATCH, 0 };

		left = ZSTD_compressStream2(r->zstd, &out, &in, how);
		r->packed.length += out.pos;
	} while (left && !ZSTD_isError(left));
	return !left;
}

static void pass_on(struct recorder *r, ZSTD_EndDirective how)
{
	if (!r->lines.length && !(r->is_in_frame && how == ZSTD_e_end))
		return;
	r->is_dropping = r->is_dropping || !compress(r, how) ||
			 !archive_add(r->archive, r->new_segment, r->packed.data, r->packed.length);
	r->new_segment = SAME_SEGMENT;
	r->segment_size += r->packed.length;
	r->lines.length = 0;
	r->is_in_frame = how != ZSTD_e_end;
	if (!r->is_in_frame)
		r->frame_began = r->latest;
}

/* Its head is a frame of its own, which is quick to read. */
static void begin_segment(struct recorder *r, int64_t time, bool may_continue, bool is_after_loss)
{
	int64_t wall_us = r->wall_offset_us + time / 1000;
	struct fact version;

	pass_on(r, ZSTD_e_end);
	fact_set_number(&r->watch, "continues", may_continue && !r->is_dropping);
	fact_set_number(&r->watch, "after_loss", is_after_loss || r->is_dropping);
	fact_set_number(&r->watch, "wall_us", wall_us);
	r->watch.time = r->latest = r->segment_began = time;
	r->new_segment = wall_us / 1000000;
	r->segment_size = 0;
	r->is_dropping = false;
	ZSTD_CCtx_reset(r->zstd, ZSTD_reset_session_only);
	fact_begin(&version, FACT_RECORDING, 0);
	fact_set_number(&version, "version", RECORDING_VERSION);
	fact_write_line(&r->lines, &version);
	fact_write_line(&r->lines, &r->watch);
	pass_on(r, ZSTD_e_end);
	buf_add(&r->lines, r->unseen.data, r->unseen.length);
}

static void follow_clock(struct recorder *r, const struct fact *f)
{
	r->wall_offset_us = fact_number(f, "wall_us") - f->time / 1000;
}

static void take_watch(struct recorder *r, const struct fact *f)
{
	arena_release(&r->arena);
	r->watch = *f;
	fact_keep(&r->watch, &r->arena);
	r->unseen.length = 0;
	follow_clock(r, f);
	begin_segment(r, f->time, fact_number(f, "continues"), fact_number(f, "after_loss"));
}

static void next_segment(struct recorder *r, int64_t time)
{
	begin_segment(r, MAX(time, r->latest), time - r->latest <= LONGEST_SILENCE, false);
	r->wants_births = true;
}

/* A birth is the commonest fact, and only -p reads it, so it is written without its parties. A
 * periodic watch also rounds its time to milliseconds. A single watch keeps the nanoseconds, since
 * its replay must print the same bytes. */
static void write_line(struct recorder *r, const struct fact *f)
{
	struct fact bare;

	if (fact_is(f, FACT_BIRTH)) {
		int64_t grain = fact_number(&r->watch, "is_periodic") ? NS_PER_MS : 1;

		fact_begin(&bare, f->kind, f->time - f->time % grain);
		for (const struct fact_value *v = f->values; v < f->values + f->count; v++)
			if (!strchr(v->name, '.'))
				bare.values[bare.count++] = *v;
		f = &bare;
	}
	fact_write_line(&r->lines, f);
}

void recorder_take(void *recorder, const struct fact *f)
{
	struct recorder *r = recorder;

	if (fact_is(f, FACT_WATCH)) {
		take_watch(r, f);
		return;
	}
	if (fact_is(f, FACT_CLOCK)) {
		follow_clock(r, f);
		next_segment(r, f->time);
		return;
	}
	if (f->time - r->segment_began >= r->longest_segment ||
	    f->time - r->latest > LONGEST_SILENCE || r->segment_size >= r->largest_segment)
		next_segment(r, f->time);
	r->latest = MAX(r->latest, f->time);
	write_line(r, f);
	if (fact_is(f, FACT_UNSEEN))
		fact_write_line(&r->unseen, f);
	if (r->lines.length >= BATCH)
		pass_on(r, ZSTD_e_flush);
}

void recorder_flush(struct recorder *r, int64_t time)
{
	struct fact tick;

	if (r->is_dropping)
		next_segment(r, time);
	fact_begin(&tick, FACT_TICK, time);
	if (time > r->latest)
		recorder_take(r, &tick);
	pass_on(r, time - r->frame_began >= LONGEST_FRAME ? ZSTD_e_end : ZSTD_e_flush);
}

bool recorder_wants_births(struct recorder *r)
{
	bool wants = r->wants_births && !r->is_dropping;

	r->wants_births &= !wants;
	return wants;
}

const char *recorder_obstacle(struct recorder *r)
{
	int error = archive_error(r->archive);

	return error ? strerror(error) : r->is_dropping ? "its disk does not keep up" : NULL;
}

int recorder_close(struct recorder *r, struct diag *d)
{
	if (!r)
		return 0;
	pass_on(r, ZSTD_e_end);

	int result = archive_close(r->archive, d);

	if (r->is_dropping)
		result = diag_fail(d, "the disk did not keep up, so the recording lacks its end");
	ZSTD_freeCCtx(r->zstd);
	buf_free(&r->lines);
	buf_free(&r->packed);
	buf_free(&r->unseen);
	arena_release(&r->arena);
	free(r);
	return result;
}

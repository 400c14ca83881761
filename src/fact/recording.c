/* Reads one file of a recording. It comes from elsewhere, so nothing in it is trusted. */
#include "fact/recording.h"

#include "fact/line.h"
#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#define MAX_WINDOW_LOG 25 /* 32 MB, which is all the memory that a frame can ask for */
#define FRAME_MAGIC "\x28\xb5\x2f\xfd"

struct decoder {
	ZSTD_DCtx *zstd;
	struct fact_sink to;
	struct recording_flaws *flaws;
	uint64_t lines; /* that have ended */
	struct buf line;
	bool is_too_long; /* the line that is being read */
};

enum frame_state {
	FRAME_WHOLE,
	FRAME_CUT,
	FRAME_BAD,
};

static void note_bad_line(struct decoder *r)
{
	if (!r->flaws->bad_lines++)
		r->flaws->first_bad_line = r->lines;
}

static void end_line(struct decoder *r)
{
	struct fact f;
	char *line = buf_text(&r->line), *end = line + r->line.length;

	r->lines++;
	line += starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	line += strspn(line, " \t\r");
	if (r->is_too_long || line < end) {
		if (r->is_too_long || !fact_read_line(&f, line, (size_t)(end - line)))
			note_bad_line(r);
		else if (streq(f.kind, FACT_RECORDING))
			r->flaws->version = MAX(r->flaws->version, fact_number(&f, "version"));
		else
			fact_send(r->to, &f);
	}
	r->line.length = 0;
	r->is_too_long = false;
}

static void take_text(struct decoder *r, const char *text, size_t size)
{
	while (size) {
		const char *newline = memchr(text, '\n', size);
		size_t length = newline ? (size_t)(newline - text) : size;

		r->is_too_long |= r->line.length + length > MAX_FACT_LINE;
		if (!r->is_too_long)
			buf_add(&r->line, text, length);
		if (!newline)
			return;
		end_line(r);
		text += length + 1;
		size -= length + 1;
	}
}

/* Goes through the frame at in->pos. Its text is used only with `is_checked`. */
static enum frame_state decompress(struct decoder *r, ZSTD_inBuffer *in, bool is_checked)
{
	char text[16 << 10];

	ZSTD_DCtx_reset(r->zstd, ZSTD_reset_session_only);
	for (;;) {
		ZSTD_outBuffer out = { text, sizeof(text), 0 };
		size_t wanted = ZSTD_decompressStream(r->zstd, &out, in);

		if (ZSTD_isError(wanted))
			return FRAME_BAD;
		if (is_checked)
			take_text(r, text, out.pos);
		if (!wanted)
			return FRAME_WHOLE;
		if (in->pos == in->size && out.pos < out.size)
			return FRAME_CUT;
	}
}

/* A frame's checksum comes at its end, so each is decompressed once before it is believed. Returns
 * where the next one starts. */
static size_t read_frame(struct decoder *r, const char *bytes, size_t size, size_t start)
{
	ZSTD_inBuffer trial = { bytes, size, start }, in = trial;
	enum frame_state state = decompress(r, &trial, false);

	if (state == FRAME_WHOLE) {
		decompress(r, &in, true);
		return in.pos;
	}

	const char *next =
		memmem(bytes + start + 1, size - start - 1, FRAME_MAGIC, strlen(FRAME_MAGIC));

	/* After a power cut, a file can end in zeros where its last write should be. */
	if (state == FRAME_BAD && !next) {
		while (in.size > start && !bytes[in.size - 1])
			in.size--;
		trial = in;
		state = decompress(r, &trial, false);
	}
	if (state == FRAME_CUT && !next) {
		r->flaws->is_cut_short = true;
		decompress(r, &in, true);
	} else {
		r->flaws->bad_frames++;
	}
	r->line.length = 0;
	r->is_too_long = false;
	return next ? (size_t)(next - bytes) : size;
}

void recording_decode(const void *bytes, size_t size, struct fact_sink to,
		      struct recording_flaws *flaws)
{
	struct decoder r = { .zstd = ZSTD_createDCtx(), .to = to, .flaws = flaws };

	if (!r.zstd)
		return;
	ZSTD_DCtx_setParameter(r.zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	if (!memmem(bytes, size, FRAME_MAGIC, strlen(FRAME_MAGIC))) /* as from zstdcat or jq -c */
		take_text(&r, bytes, size);
	else
		for (size_t at = 0; at < size;)
			at = read_frame(&r, bytes, size, at);
	if (r.line.length || r.is_too_long)
		end_line(&r);
	ZSTD_freeDCtx(r.zstd);
	buf_free(&r.line);
}

/* Looks before it opens, since to open a device or a FIFO can block or have an effect. */
static int open_regular(const char *path, struct stat *st)
{
	if (stat(path, st) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(st->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

int recording_fail(const char *path, struct diag *d)
{
	if (errno == EACCES)
		return diag_fail(d,
				 "cannot read the recording '%s': %s; only its owner may, so use "
				 "sudo or have it given to you",
				 path, strerror(errno));
	return diag_fail(d,
			 "there is no recording at '%s': %s; name the directory that --record made",
			 path, errno == EINVAL ? "it is not a regular file" : strerror(errno));
}

/* The length of the first frame, or else of all. */
static size_t head_size(const void *bytes, size_t size)
{
	size_t length = ZSTD_findFrameCompressedSize(bytes, size);

	return ZSTD_isError(length) ? size : length;
}

int recording_read_file(const char *path, enum recording_part part, struct fact_sink to,
			struct recording_flaws *flaws, struct diag *d)
{
	struct stat st;
	CLEANUP(close_fd) int fd = open_regular(path, &st);

	if (fd < 0)
		return recording_fail(path, d);
	if (!st.st_size)
		return 0;

	size_t size = (size_t)st.st_size;
	const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return recording_fail(path, d);
	if (*bytes || memcmp(bytes, bytes + 1, size - 1) != 0) /* not only zeros */
		recording_decode(bytes, part == READ_HEAD ? head_size(bytes, size) : size, to,
				 flaws);
	munmap((void *)bytes, size);
	return 0;
}

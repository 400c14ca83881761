/* Writes a recording. */
#include "fact/recording.h"

#include "fact/line.h"
#include "system/file.h"
#include "system/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#define FRAME_SIZE (128 << 10) /* of lines, at which a frame is written without being asked for */

struct recorder {
	int fd, error;
	char *path;
	ZSTD_CCtx *zstd;
	struct buf lines, frame;
};

struct recorder *recorder_open(const char *directory, struct diag *d)
{
	CLEANUP(buf_free) struct buf path = { 0 };
	struct fact version;

	buf_printf(&path, "%s/" RECORDING_FILE, directory);

	CLEANUP(close_fd) int folder = output_directory_open(AT_FDCWD, directory);
	int fd = folder < 0 ? -1 : output_file_open(folder, RECORDING_FILE, O_EXCL);

	if (folder >= 0 && fd < 0 && errno == EEXIST) {
		diag_set(d, false, "'%s' holds a recording already; name a new directory",
			 directory);
		return NULL;
	}
	if (fd < 0) {
		output_file_fail(d, "--record", directory, errno);
		return NULL;
	}

	struct recorder *r = xcalloc(1, sizeof(*r));

	*r = (struct recorder){ .fd = fd, .path = xstrdup(path.data), .zstd = ZSTD_createCCtx() };
	if (r->zstd)
		ZSTD_CCtx_setParameter(r->zstd, ZSTD_c_checksumFlag, true);
	else
		r->error = ENOMEM;
	fact_begin(&version, FACT_RECORDING, 0);
	fact_set_number(&version, "version", RECORDING_VERSION);
	recorder_add(r, &version);
	return r;
}

void recorder_add(struct recorder *r, const struct fact *f)
{
	fact_write_line(&r->lines, f);
	if (r->lines.length >= FRAME_SIZE)
		recorder_flush(r);
}

static int write_frame(struct recorder *r)
{
	size_t room = ZSTD_compressBound(r->lines.length);
	char *frame = buf_reserve(&r->frame, room);
	size_t size = ZSTD_compress2(r->zstd, frame, room, r->lines.data, r->lines.length);

	if (ZSTD_isError(size))
		return ENOMEM;
	for (size_t done = 0; done < size;) {
		ssize_t written = write(r->fd, frame + done, size - done);

		if (written < 0 && errno != EINTR)
			return errno;
		done += (size_t)MAX(written, 0);
	}
	return 0;
}

void recorder_flush(struct recorder *r)
{
	if (r->lines.length && !r->error)
		r->error = write_frame(r);
	r->lines.length = 0;
}

bool recorder_has_failed(const struct recorder *r)
{
	return r->error;
}

int recorder_close(struct recorder *r, struct diag *d)
{
	if (!r)
		return 0;
	recorder_flush(r);
	if (close(r->fd) < 0 && !r->error)
		r->error = errno;

	int result = r->error ? diag_fail(d,
					  "cannot write '%s': %s; what it holds so far can be "
					  "replayed",
					  r->path, strerror(r->error))
			      : 0;

	ZSTD_freeCCtx(r->zstd);
	buf_free(&r->lines);
	buf_free(&r->frame);
	free(r->path);
	free(r);
	return result;
}

#include "output/page_file.h"

#include "output/sink.h"
#include "system/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int page_file_open(struct page_file *f, const char *option, const char *path, struct diag *d)
{
	if (!path)
		return 0;
	f->fd = streq(path, "-") ? STDOUT_FILENO : output_file_open(AT_FDCWD, path, 0);
	if (f->fd < 0)
		return output_file_fail(d, option, path, errno);
	f->path = path;
	return 0;
}

int page_file_close(struct page_file *f, struct diag *d)
{
	struct sink out = { f->fd, f->path, f->text };

	if (!f->path)
		return 0;
	/* A pipe or a device has no length to cut. */
	if (f->text.length && f->fd != STDOUT_FILENO && ftruncate(f->fd, 0) < 0 && errno != EINVAL)
		out.error = errno;
	sink_flush(&out);
	sink_close(&out);
	*f = (struct page_file){ 0 };
	if (!out.error || out.error == EPIPE)
		return 0;
	return diag_fail(d, "cannot write to %s: %s; make room there, or name another file",
			 out.name, strerror(out.error));
}

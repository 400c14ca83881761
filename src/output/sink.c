#include "output/sink.h"

#include "system/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

int sink_open(struct sink *s, const char *path, struct diag *d)
{
	s->fd = STDOUT_FILENO;
	s->name = "standard output";
	if (!path || streq(path, "-"))
		return 0;
	s->name = path;
	s->fd = output_file_open(AT_FDCWD, path, O_APPEND);
	return s->fd < 0 ? output_file_fail(d, "-o", path, errno) : 0;
}

bool is_capable_terminal(int fd)
{
	const char *kind = getenv("TERM");

	return isatty(fd) && !(kind && streq(kind, "dumb"));
}

void sink_measure(const struct sink *s, size_t *width, size_t *height)
{
	struct winsize size;
	bool is_known = ioctl(s->fd, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row;

	*width = is_known ? size.ws_col : 80;
	*height = is_known ? size.ws_row : 24;
}

/* An indented line belongs to the event above it. */
static uint64_t count_events(const char *text)
{
	uint64_t count = 0;

	while ((text = strchr(text, '\n')))
		count += *++text != ' ' && *text != '\t';
	return count;
}

void sink_flush(struct sink *s)
{
	size_t done = 0;

	while (done < s->pending.length && !s->error) {
		ssize_t count = write(s->fd, s->pending.data + done, s->pending.length - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ s->fd, POLLOUT }, 1, -1);
		else if (errno != EINTR)
			s->error = errno;
		if (done < s->pending.length && s->give_up && *s->give_up)
			s->error = EINTR;
	}
	if (s->error == EINTR)
		s->unwritten += count_events(buf_text(&s->pending) + done);
	s->pending.length = 0;
}

/* The descriptor keeps its number, so that the output of system() goes along. */
int sink_reopen(struct sink *s, const char *path)
{
	if (!s->first_fd)
		s->first_fd = fcntl(s->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	int fd = *path ? output_file_open(AT_FDCWD, path, O_APPEND) : dup(s->first_fd);
	int result = fd < 0 ? -1 : dup3(fd, s->fd, s->fd > STDERR_FILENO ? O_CLOEXEC : 0);

	if (fd >= 0)
		close(fd);
	return result;
}

/* As in DTrace, it does nothing to a terminal or a pipe. */
void sink_truncate(struct sink *s)
{
	if (ftruncate(s->fd, 0) == 0)
		lseek(s->fd, 0, SEEK_SET);
}

void sink_close(struct sink *s)
{
	if (s->fd > STDERR_FILENO)
		close(s->fd);
	if (s->first_fd > 0)
		close(s->first_fd);
	s->fd = s->first_fd = -1;
	buf_free(&s->pending);
}

int sink_result(const struct sink *s, struct diag *d)
{
	if (!s->error || s->error == EPIPE || s->error == EINTR)
		return 0;
	return diag_fail(d,
			 "cannot write to %s: %s; make room there, or send the events elsewhere "
			 "with -o",
			 s->name, strerror(s->error));
}

#include "system/readers.h"

#include "base/arena.h"
#include "system/thread.h"
#include "system/file.h"
#include "system/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCH_MS 500
#define NEAR 16
#define MOST_FDS 256 /* of one process: a server's sockets are not worth the time */

/* One end of a pipe or of a pseudo-terminal. */
struct end {
	int pid, fd;
	bool is_terminal, reads;
	uint64_t number; /* the pipe's inode, or the terminal's index */
};

struct search {
	int fds[2];
	struct readers found;
};

typedef VEC(struct end) ends;
typedef VEC(int) pids;

static bool terminal_index(int pid, const char *fd, uint64_t *index)
{
	CLEANUP(buf_free) struct buf info = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%s", pid, fd);
	file_read(path, 1024, &info);

	const char *line = strstr(buf_text(&info), "tty-index:");

	*index = line ? strtoull(line + strlen("tty-index:"), NULL, 10) : 0;
	return line;
}

/* Only the link is looked at, never the file, which may be on a dead mount. */
static bool describe(int directory, const char *fd, struct end *e)
{
	char target[32] = "";
	struct stat link;

	if (readlinkat(directory, fd, target, sizeof(target) - 1) < 0)
		return false;
	e->fd = (int)strtol(fd, NULL, 10);
	e->is_terminal = starts_with(target, "/dev/pt");
	e->reads = streq(target, "/dev/ptmx") || streq(target, "/dev/pts/ptmx");
	if (e->reads)
		return terminal_index(e->pid, fd, &e->number);
	if (e->is_terminal)
		return parse_digits(target + strlen("/dev/pts/"), &e->number);
	if (!starts_with(target, "pipe:[") ||
	    fstatat(directory, fd, &link, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	e->number = strtoull(target + strlen("pipe:["), NULL, 10);
	e->reads = link.st_mode & S_IRUSR;
	return true;
}

static void add_ends(struct arena *a, int pid, ends *all)
{
	DIR *fds = opendir(arena_printf(a, "/proc/%d/fd", pid));
	struct dirent *entry;

	for (int seen = 0; fds && seen < MOST_FDS && (entry = readdir(fds)); seen++) {
		struct end e = { pid };

		if (describe(dirfd(fds), entry->d_name, &e))
			vec_push(a, all, e);
	}
	if (fds)
		closedir(fds);
}

static bool is_found(const struct readers *r, int pid)
{
	for (size_t i = 0; i < r->count; i++)
		if (r->at[i].pid == pid)
			return true;
	return false;
}

static void add_reader(struct readers *r, int pid)
{
	CLEANUP(buf_free) struct buf name = { 0 };

	if (pid == getpid() || is_found(r, pid))
		return;
	if (r->count == DW_MAX_READERS) {
		r->is_partial = true;
		return;
	}
	process_add_name(pid, &name);
	r->at[r->count].pid = pid;
	snprintf(r->at[r->count++].name, DW_NAME_MAX, "%s", buf_text(&name));
}

/* A reader passes text on by its standard output or, as tmux does, by a terminal that it holds. */
static bool carries_output(const struct search *s, const struct end *e)
{
	if (e->reads)
		return false;
	if (e->pid == getpid())
		return e->fd == s->fds[0] || e->fd == s->fds[1];
	return is_found(&s->found, e->pid) && (e->fd == STDOUT_FILENO || e->is_terminal);
}

static bool is_among(const pids *list, int pid)
{
	vec_each(one, list)
		if (*one == pid)
			return true;
	return false;
}

/* The other members of a pipeline have pids near ours, and a terminal is one of our ancestors. */
static pids likely_readers(struct arena *a)
{
	pids likely = { 0 };

	for (int pid = MAX(getpid() - NEAR, 1); pid <= getpid() + NEAR; pid++)
		vec_push(a, &likely, pid);
	for (int pid = getppid(), depth = 0; pid > 0 && depth < NEAR; depth++) {
		if (!is_among(&likely, pid))
			vec_push(a, &likely, pid);
		pid = process_parent(pid);
	}
	return likely;
}

/* The likely processes come first. Returns false if there was no time for all the others. */
static bool add_all_ends(struct arena *a, ends *all)
{
	uint64_t end = now_ns() + SEARCH_MS * NS_PER_MS, pid;
	pids likely = likely_readers(a);
	DIR *proc = opendir("/proc");
	struct dirent *e;

	vec_each(one, &likely)
		add_ends(a, *one, all);
	if (!proc)
		return false;
	while ((e = readdir(proc)) && now_ns() < end)
		if (parse_digits(e->d_name, &pid) && !is_among(&likely, (int)pid))
			add_ends(a, (int)pid, all);

	bool is_whole = !e;

	closedir(proc);
	return is_whole;
}

static void search(void *data)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct search *s = data;
	ends all = { 0 };

	s->found.is_partial = !add_all_ends(&a, &all);
	for (size_t known = SIZE_MAX; known != s->found.count;) {
		known = s->found.count;
		vec_each(from, &all) {
			if (!carries_output(s, from))
				continue;
			vec_each(to, &all)
				if (to->reads && to->is_terminal == from->is_terminal &&
				    to->number == from->number)
					add_reader(&s->found, to->pid);
		}
	}
}

static bool can_have_readers(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && (S_ISFIFO(st.st_mode) || isatty(fd));
}

struct readers readers_of(int fd, int other_fd)
{
	struct search s = { { fd, other_fd } };

	if ((can_have_readers(fd) || can_have_readers(other_fd)) &&
	    !thread_run_timed(search, &s, sizeof(s), 2 * SEARCH_MS))
		s.found.is_partial = true;
	return s.found;
}

#include "system/elf.h"

#include "system/elf_digest.h"
#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define MAX_DIGEST (512U << 20)
#define LOOK_MS 50
#define MAX_STALLED_MS 1000 /* without progress */
#define MAX_BUSY (20 * NS_PER_SEC)

struct elf {
	struct buf digest;
	struct digest_head head;
	const struct digest_function *functions;
	const struct unwind_rule *rules;
	const char *names;
};

/* Root that may not change its user still loses every capability. */
static bool give_up_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EPERM)
		return false;
	return syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

/* A child that hangs must hold neither the probes nor the user's pipe, so it closes them all. */
static _Noreturn void be_child(int answer, int (*open_it)(const void *), const void *what,
			       bool with_rules)
{
	struct buf out = { 0 };
	struct digest_head failure = { 0 };

	if (dup2(answer, 0) < 0 || syscall(SYS_close_range, 1, ~0U, 0) < 0)
		_exit(1);

	int fd = open_it(what);

	failure.error = fd < 0 || !give_up_privileges() ? errno : elf_digest(fd, with_rules, &out);
	if (failure.error)
		buf_add(&out, &failure, sizeof(failure));
	for (size_t at = 0; at < out.length;) {
		ssize_t count = write(0, out.data + at, out.length - at);

		if (count < 0 && errno != EINTR)
			_exit(1);
		at += (size_t)MAX(count, 0);
	}
	_exit(0);
}

static bool is_running(pid_t pid)
{
	CLEANUP(buf_free) struct buf stat = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file_read(path, 256, &stat);
	return strstr(buf_text(&stat), ") R ") != NULL;
}

/* A large file takes time, and so does a busy machine. Only a child that sleeps is soon given up.
 */
static bool collect(pid_t child, int fd, struct buf *out)
{
	uint64_t end = now_ns() + MAX_BUSY;

	for (int stalled = 0; stalled < MAX_STALLED_MS && now_ns() < end;) {
		if (poll(&(struct pollfd){ fd, POLLIN }, 1, LOOK_MS) <= 0) {
			stalled = is_running(child) ? 0 : stalled + LOOK_MS;
			continue;
		}

		ssize_t count = read(fd, buf_reserve(out, 1 << 16), 1 << 16);

		if (count == 0 || out->length > MAX_DIGEST)
			return true;
		out->length += (size_t)MAX(count, 0);
	}
	return false;
}

/* The child has read a stranger's file, so its answer is checked too. Returns 0 or an errno. */
static int take_apart(struct elf *e)
{
	const struct digest_head *h = &e->head;

	if (e->digest.length < sizeof(*h))
		return ENOEXEC;
	memcpy(&e->head, e->digest.data, sizeof(*h));
	if (h->error)
		return (int)h->error;
	if (e->digest.length != sizeof(*h) + h->functions * sizeof(*e->functions) +
					h->rules * sizeof(*e->rules) + h->name_bytes)
		return ENOEXEC;
	e->digest.data = xrealloc(buf_text(&e->digest), e->digest.length + 1);
	e->functions = (const struct digest_function *)(e->digest.data + sizeof(*h));
	e->rules = (const struct unwind_rule *)(e->functions + h->functions);
	e->names = (const char *)(e->rules + h->rules);
	for (size_t i = 0; i < h->functions; i++)
		if (e->functions[i].name >= h->name_bytes)
			return ENOEXEC;
	return 0;
}

static int ask_child(struct elf *e, int (*open_it)(const void *), const void *what, bool with_rules)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;

	CLEANUP(close_fd) int answer = ends[0];
	pid_t child = fork();
	int error = errno;

	if (child == 0)
		be_child(ends[1], open_it, what, with_rules);
	close(ends[1]);
	if (child < 0)
		return error;

	bool answered = collect(child, answer, &e->digest);

	kill(child, SIGKILL);
	while (waitpid(child, NULL, answered ? 0 : WNOHANG) < 0 && errno == EINTR)
		continue;
	return answered ? take_apart(e) : ETIMEDOUT;
}

static struct elf *read_file(int (*open_it)(const void *), const void *what, bool with_rules)
{
	struct elf *e = xcalloc(1, sizeof(*e));
	int error = ask_child(e, open_it, what, with_rules);

	if (!error)
		return e;
	elf_free(e);
	errno = error;
	return NULL;
}

struct elf *elf_read_with(int (*open_it)(const void *what), const void *what)
{
	return read_file(open_it, what, true);
}

static int open_path(const void *path)
{
	struct stat s;

	if (stat(path, &s) == 0 && !S_ISREG(s.st_mode)) {
		errno = ENOEXEC;
		return -1;
	}
	return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

struct elf *elf_read(const char *path, struct diag *d)
{
	struct elf *e = read_file(open_path, path, false);

	if (!e && errno == ENOEXEC)
		diag_set(d, false, "'%s' is no ELF file; name a compiled program or library", path);
	else if (!e)
		diag_set(d, false, "cannot read '%s': %s; check the path and its file system", path,
			 strerror(errno));
	return e;
}

void elf_free(struct elf *e)
{
	if (e)
		buf_free(&e->digest);
	free(e);
}

bool elf_next(const struct elf *e, size_t *cursor, struct elf_function *out)
{
	if (*cursor >= e->head.functions)
		return false;

	const struct digest_function *f = &e->functions[(*cursor)++];

	*out = (struct elf_function){ e->names + f->name, f->offset, f->size, f->is_indirect };
	return true;
}

/* How many rows start at or below the offset, which is the first member of each. */
static size_t count_up_to(const void *rows, size_t count, size_t size, uint64_t offset)
{
	size_t low = 0;

	while (count) {
		size_t half = count / 2;
		bool is_below =
			*(const uint32_t *)((const char *)rows + (low + half) * size) <= offset;

		low += is_below ? half + 1 : 0;
		count = is_below ? count - half - 1 : half;
	}
	return low;
}

bool elf_function_at(const struct elf *e, uint64_t offset, struct elf_function *out)
{
	size_t index = count_up_to(e->functions, e->head.functions, sizeof(*e->functions), offset);

	if (!index--)
		return false;
	while (index && e->functions[index - 1].offset == e->functions[index].offset)
		index--;
	while (elf_next(e, &index, out) && out->offset <= offset)
		if (offset - out->offset < MAX(out->size, 1))
			return true;
	return false;
}

const struct unwind_rule *elf_rule_at(const struct elf *e, uint64_t offset)
{
	size_t count = count_up_to(e->rules, e->head.rules, sizeof(*e->rules), offset);

	return count && e->rules[count - 1].base != UNWIND_NO_RULE ? &e->rules[count - 1] : NULL;
}

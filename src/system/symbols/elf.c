#include "system/symbols/elf.h"

#include "system/symbols/elf_digest.h"
#include "system/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define MOST_RULES_OF_FUNCTION 4096

struct elf {
	struct buf digest;
	struct digest_head head;
	const struct digest_function *functions;
	const struct unwind_rule *rules;
	const char *names;
};

/* If the user cannot be changed, as in some containers, the capabilities are still dropped. */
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

struct question {
	int (*open_it)(const void *what);
	const void *what;
	bool is_for_frames;
};

static void digest_file(const void *question, struct buf *out)
{
	const struct question *q = question;
	struct digest_head failure = { 0 };
	int fd = q->open_it(q->what);

	elf_version(EV_CURRENT);
	if (fd < 0 || !give_up_privileges())
		failure.error = errno;
	else
		failure.error =
			elf_digest(elf_begin(fd, ELF_C_READ_MMAP, NULL), q->is_for_frames, out);
	if (failure.error)
		buf_add(out, &failure, sizeof(failure));
}

/* The child has parsed an untrusted file, so its answer is untrusted too. Returns 0 or an errno. */
static int validate_digest(struct elf *e)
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

static struct elf *read_file(int (*open_it)(const void *), const void *what, bool is_for_frames)
{
	struct elf *e = xcalloc(1, sizeof(*e));
	int error = subprocess_output(
		digest_file, &(struct question){ open_it, what, is_for_frames }, &e->digest);

	if (!error)
		error = validate_digest(e);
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

int elf_open_confined(const char *path)
{
	int fd = open_path(path);

	return fd >= 0 && give_up_privileges() ? fd : -1;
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

unsigned elf_traits(const struct elf *e)
{
	return e->head.traits;
}

unsigned elf_python(const struct elf *e)
{
	return e->head.python;
}

size_t elf_size(const struct elf *e)
{
	return e->digest.length;
}

bool elf_next_function(const struct elf *e, size_t *cursor, struct elf_function *out)
{
	if (*cursor >= e->head.functions)
		return false;

	const struct digest_function *f = &e->functions[(*cursor)++];

	*out = (struct elf_function){ e->names + f->name, f->offset, f->size, f->is_indirect };
	return true;
}

/* How many rows start at or below the offset, which is the first member of each. */
static size_t upper_bound(const void *rows, size_t count, size_t size, uint64_t offset)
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
	size_t index = upper_bound(e->functions, e->head.functions, sizeof(*e->functions), offset);

	if (!index--)
		return false;
	while (index && e->functions[index - 1].offset == e->functions[index].offset)
		index--;
	while (elf_next_function(e, &index, out) && out->offset <= offset)
		if (offset - out->offset < MAX(out->size, 1))
			return true;
	return false;
}

const struct unwind_rule *elf_rule_at(const struct elf *e, uint64_t offset)
{
	size_t count = upper_bound(e->rules, e->head.rules, sizeof(*e->rules), offset);

	return count && e->rules[count - 1].base != UNWIND_NO_RULE ? &e->rules[count - 1] : NULL;
}

uint64_t elf_function_start(const struct elf *e, uint64_t offset)
{
	const struct unwind_rule *rule = elf_rule_at(e, offset);

	for (size_t i = 0; rule && rule->base != UNWIND_NO_RULE && i < MOST_RULES_OF_FUNCTION;
	     i++) {
		if (rule->starts_function)
			return rule->offset;
		rule = rule > e->rules ? rule - 1 : NULL;
	}
	return offset;
}

/* Programs that are there, and still cannot be run. */
#include "reason/explainers.h"
#include "reason/look.h"
#include "system/file.h"
#include "system/symbols/code_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HEAD_SIZE 256 /* what the kernel reads */
#define MOST_INTERPRETERS 5
#define STRING_PAGES 32 /* the kernel's MAX_ARG_STRLEN */
#define LEAST_ARGUMENT_ROOM (128U << 10)
#define MOST_ARGUMENT_ROOM (6U << 20)

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

struct program_file {
	int fd;
	size_t size; /* of the head */
	union {
		char text[HEAD_SIZE + 1];
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} head;
};

/* Takes over a descriptor with O_PATH. Only a regular file is opened. */
static bool read_program(const struct failed_call *f, int path, struct program_file *p)
{
	struct stat st;

	*p = (struct program_file){ -1 };
	if (path >= 0 && fstat(path, &st) == 0 && S_ISREG(st.st_mode))
		p->fd = open(words(f, "/proc/self/fd/%d", path), O_RDONLY | O_NOATIME | O_NONBLOCK);
	close_fd(&path);

	ssize_t size = pread(p->fd, p->head.text, HEAD_SIZE, 0);

	p->size = (size_t)MAX(size, 0);
	return size >= 0;
}

static bool is_elf(const struct program_file *p)
{
	return p->size >= sizeof(Elf32_Ehdr) && !memcmp(p->head.text, ELFMAG, SELFMAG);
}

static unsigned machine_of(const struct program_file *p)
{
	uint16_t machine = p->head.narrow.e_machine;

	return p->head.text[EI_DATA] == ELFDATA2MSB ? __builtin_bswap16(machine) : machine;
}

static const char *machine_words(const struct failed_call *f, unsigned machine)
{
	static const char *const names[] = {
		[EM_386] = "i386",	[EM_MIPS] = "MIPS",	 [EM_PPC64] = "ppc64",
		[EM_S390] = "s390",	[EM_ARM] = "32-bit Arm", [EM_X86_64] = "x86-64",
		[EM_AARCH64] = "arm64", [EM_RISCV] = "RISC-V",
	};

	return machine < ARRAY_SIZE(names) && names[machine] ? names[machine]
							     : words(f, "ELF machine %u", machine);
}

static const char *loader_of(const struct failed_call *f, const struct program_file *p)
{
	char path[PATH_MAX] = "";

	code_file_find_linker(p->fd, path);
	return words(f, "%s", path);
}

/* The program that the kernel runs in its place or loads with it; or "". */
static const char *interpreter_of(const struct failed_call *f, const struct program_file *p)
{
	const char *line = p->head.text + 2;

	if (!starts_with(p->head.text, "#!"))
		return is_elf(p) ? loader_of(f, p) : "";
	line += strspn(line, " \t");
	return words(f, "%.*s", (int)strcspn(line, " \t\n"), line);
}

/* Says why a file that was opened with O_PATH cannot be an interpreter. */
static bool say_unfit(const struct failed_call *f, struct reason *r, int fd)
{
	struct stat st;
	struct statvfs fs;

	if (fstat(fd, &st) < 0 || fstatvfs(fd, &fs) < 0)
		return false;

	struct walk_node n = { { .mode = st.st_mode, .uid = st.st_uid, .gid = st.st_gid },
			       "which" };

	if (!S_ISREG(st.st_mode))
		return say(r, "which is not a regular file");
	if (fs.f_flag & ST_NOEXEC)
		return say(r, "which is on a noexec mount");
	return !may_access(f, &n, X_OK) && say(r, "%s", mode_words(f, &n));
}

/* An interpreter may be a script in its turn. */
static bool follow_interpreters(const struct failed_call *f, struct reason *r)
{
	const char *path = f->walks[0].file->path;
	int root = open_root(f), fd = open_node(f, f->walks[0].file);
	struct program_file p;

	if (fd < 0) /* as when its container has ended */
		return f->state->error == ENOENT &&
		       say(r, "%s exists, so its interpreter or loader does not", path);
	for (int depth = 0; depth < MOST_INTERPRETERS && read_program(f, fd, &p); depth++) {
		const char *wanted = interpreter_of(f, &p);

		r->text.length = 0;
		say(r, "%s asks for the %s %s, ", path, is_elf(&p) ? "loader" : "interpreter",
		    wanted);
		if (*wanted != '/')
			return *wanted && f->state->error == ENOENT &&
			       say(r,
				   "which counts from the working directory, and not along PATH");
		fd = file_find_inside(root, path = wanted);
		if (fd >= 0 && f->state->error == EACCES && say_unfit(f, r, fd))
			return true;
		if (fd >= 0)
			continue;
		if (errno != ENOENT || f->state->error != ENOENT)
			return false;
		say(r, "which does not exist");
		if (strchr(wanted, '\r'))
			say(r, ": its #! line ends in a carriage return");
		if (is_elf(&p) && machine_of(&p) != OWN_MACHINE)
			say(r, ": it is a program for %s", machine_words(f, machine_of(&p)));
		return true;
	}
	return false;
}

static bool look_at_program(const struct failed_call *f, struct reason *r, explainer *work)
{
	const struct walk_node *file = f->walks[0].file;

	return file && S_ISREG(file->is.mode) && look(f, r, work, file->path);
}

bool unfit_interpreter(const struct failed_call *f, struct reason *r)
{
	return look_at_program(f, r, follow_interpreters);
}

static bool judge_format(const struct failed_call *f, struct reason *r)
{
	const char *path = f->walks[0].file->path;
	struct program_file p;

	if (!read_program(f, open_node(f, f->walks[0].file), &p))
		return false;
	if (is_elf(&p) && machine_of(&p) != OWN_MACHINE)
		return say(r, "%s is a program for %s, and this machine is %s", path,
			   machine_words(f, machine_of(&p)), machine_words(f, OWN_MACHINE));
	if (is_elf(&p))
		return p.head.narrow.e_type == ET_REL &&
		       say(r, "%s is an object file, which has yet to be linked", path);
	if (starts_with(p.head.text, BYTE_ORDER_MARK "#!"))
		return say(r, "%s has a byte order mark before its #!", path);
	if (starts_with(p.head.text, "#!"))
		return !*interpreter_of(f, &p) &&
		       say(r, "the #! line of %s names no interpreter", path);
	return say(r, "%s is no ELF file, and does not start with #!", path);
}

bool unknown_format(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *file = f->walks[0].file;

	if (file && S_ISREG(file->is.mode) && !file->is.size)
		return say(r, "%s is empty", file->path);
	return look_at_program(f, r, judge_format);
}

bool arguments_too_long(const struct failed_call *f, struct reason *r)
{
	const struct dw_arguments *a = PART(f, DW_PART_ARGUMENTS, struct dw_arguments);
	uint64_t longest = STRING_PAGES * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t stack = f->state->rlimits[RLIMIT_STACK];
	uint64_t room = MAX(MIN(stack / 4, MOST_ARGUMENT_ROOM), LEAST_ARGUMENT_ROOM);

	if (!a)
		return false;
	if (a->longest > longest)
		return say(r, "%s %" PRIu64 " has %s, and one string may have %s (MAX_ARG_STRLEN)",
			   a->longest_list ? "environment variable" : "argument",
			   (uint64_t)a->longest_index, size_words(f, a->longest),
			   size_words(f, longest));

	uint64_t arguments = a->bytes[0] + a->counts[0] * sizeof(void *);
	uint64_t environment = a->bytes[1] + a->counts[1] * sizeof(void *);

	return arguments + environment + PATH_MAX > room &&
	       say(r, "%" PRIu64 " arguments take %s and the environment %s, and the limit is %s%s",
		   (uint64_t)a->counts[0], size_words(f, arguments), size_words(f, environment),
		   size_words(f, room), room == stack / 4 ? ", a quarter of RLIMIT_STACK" : "");
}

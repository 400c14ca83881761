#include "system/symbols/code_files.h"

#include "system/thread.h"
#include "system/file.h"
#include "system/users.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_MS 5000
#define MOST_TEXT (256 << 10)
#define MOST_SCRIPTS 4 /* the longest chain of scripts as interpreters */
#define MOST_SEGMENTS 256
#define DELETED " (deleted)"

struct reading {
	pid_t pid;
	int error;
	char program[PATH_MAX];
	char text[MOST_TEXT]; /* for each mapping of code: a line to open it by, and its path */
};

static void read_maps(void *data)
{
	struct reading *r = data;
	char path[2 * PATH_MAX], line[PATH_MAX + 256];
	size_t length = 0;

	snprintf(path, sizeof(path), "/proc/%d/exe", r->pid);
	if (readlink(path, r->program, sizeof(r->program) - 1) < 0)
		r->program[0] = '\0';
	snprintf(path, sizeof(path), "/proc/%d/maps", r->pid);

	FILE *maps = fopen(path, "re");

	r->error = maps ? 0 : errno;
	while (!r->error && fgets(line, sizeof(line), maps)) {
		char *rest, *file = strchr(line, '/');
		unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

		if (!file || rest[3] != 'x')
			continue;
		file[strcspn(file, "\n")] = '\0';
		snprintf(path, sizeof(path), "/proc/%d/map_files/%lx-%lx", r->pid, start, end);
		if (access(path, F_OK) < 0)
			snprintf(path, sizeof(path), "/proc/%d/root%s", r->pid, file);
		length += (size_t)snprintf(r->text + length, MOST_TEXT - length, "%s\n%s\n", path,
					   file);
		r->error = length < MOST_TEXT ? 0 : E2BIG;
	}
	if (maps)
		fclose(maps);
}

static void add_file(struct arena *a, code_files *out, const char *path, const char *known_as,
		     bool is_program)
{
	const char *name = strrchr(known_as, '/') + 1, *deleted = strstr(name, DELETED);

	name = arena_strndup(a, name, deleted ? (size_t)(deleted - name) : strlen(name));
	vec_push(a, out, ((struct code_file){ name, arena_printf(a, "%s", path), is_program }));
}

int code_files_of_process(struct arena *a, pid_t pid, code_files *out, struct diag *d)
{
	struct reading *r = arena_new(a, struct reading);
	const char *last = "";

	r->pid = pid;
	if (!thread_run_timed(read_maps, r, sizeof(*r), TIMEOUT_MS))
		return diag_fail(d,
				 "process %d does not let its memory map be read; 'dwatch -X hang "
				 "-p %d' shows what it waits for",
				 pid, pid);
	if (r->error)
		return diag_fail(d, "cannot read the memory map of process %d: %s; %s", pid,
				 strerror(r->error),
				 r->error == ENOENT ? "check the pid with ps"
						    : "run dwatch as root");
	for (char *rest = r->text; *rest;) {
		const char *path = strsep(&rest, "\n"), *file = strsep(&rest, "\n");

		if (!streq(file, last))
			add_file(a, out, path, file, streq(file, r->program));
		last = file;
	}
	return 0;
}

void code_file_find_linker(int fd, char linker[PATH_MAX])
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} file = { 0 };
	union {
		Elf32_Phdr narrow;
		Elf64_Phdr wide;
	} part;

#define FIELD(of, name)                                                                            \
	(file.wide.e_ident[EI_CLASS] == ELFCLASS64 ? (of).wide.name : (of).narrow.name)
	if (pread(fd, &file, sizeof(file), 0) < 0 ||
	    memcmp(file.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	for (size_t i = 0; i < MIN(FIELD(file, e_phnum), MOST_SEGMENTS); i++) {
		off_t at = (off_t)(FIELD(file, e_phoff) + i * FIELD(file, e_phentsize));

		if (pread(fd, &part, sizeof(part), at) == sizeof(part) &&
		    FIELD(part, p_type) == PT_INTERP &&
		    pread(fd, linker, PATH_MAX - 1, (off_t)FIELD(part, p_offset)) > 0)
			return;
	}
}

/* Prints the program, or a script's interpreter, and then has the linker print the libraries. */
static _Noreturn void list_files(const char *program)
{
	char path[PATH_MAX], start[256], linker[PATH_MAX] = "";
	int fd = -1;

	if (become_invoking_user() < 0)
		_exit(1);
	for (int i = 0; i <= MOST_SCRIPTS; i++) {
		if (!realpath(program, path) ||
		    (fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
			_exit(1);
		memset(start, 0, sizeof(start));
		if (read(fd, start, sizeof(start) - 1) < 0 || !starts_with(start, "#!"))
			break;

		char *word = start + 2 + strspn(start + 2, " \t");

		program = strsep(&word, " \t\n");
	}
	dprintf(STDOUT_FILENO, "%s\n", path);
	code_file_find_linker(fd, linker);
	close(STDERR_FILENO);
	if (*linker)
		execl(linker, linker, "--list", path, NULL);
	_exit(0);
}

int code_files_of_program(struct arena *a, const char *path, code_files *out, struct diag *d)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return diag_fail(d, "cannot look into '%s': %s", path, strerror(errno));

	pid_t child = fork();

	if (child < 0)
		diag_set(d, false, "cannot look into '%s': %s", path, strerror(errno));
	if (!child && dup2(ends[1], STDOUT_FILENO) >= 0)
		list_files(path);
	if (!child)
		_exit(1);
	close(ends[1]);
	file_read_fd(ends[0], MOST_TEXT, &text);
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);

	/* A library's line reads "libc.so.6 => /lib/libc.so.6 (0x7f3a5c000000)". */
	for (char *rest = arena_printf(a, "%s", buf_text(&text)), *line;
	     (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, " => "), *address = strstr(line, " (0x");
		char *file = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t");

		if (address)
			*address = '\0';
		if (strchr(file, '/'))
			add_file(a, out, file, file, !out->count);
	}
	if (!out->count)
		return diag_fail(d,
				 "cannot read the program '%s'; check that it, or its interpreter, "
				 "is readable",
				 path);
	return 0;
}

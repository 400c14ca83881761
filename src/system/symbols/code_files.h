/* code_files.h - the files whose code a process runs: its program and its libraries. */
#pragma once

#include "base/arena.h"
#include "base/diag.h"

#include <limits.h>
#include <sys/types.h>

struct code_file {
	const char *name; /* without its directory */
	const char *path; /* by which dwatch can reach it, even in a container or once deleted */
	bool is_program;
};

typedef VEC(struct code_file) code_files;

/* As in DTrace, "a.out" is the program, and "libc" will do for "libc.so.6". */
static inline bool code_file_has_nickname(const struct code_file *f, const char *word)
{
	return (f->is_program && streq(word, "a.out")) ||
	       (starts_with(f->name, word) && f->name[strlen(word)] == '.');
}

/* Reads the path of an open ELF program's dynamic linker into a zeroed `linker`, which stays empty
 * for any other file. It can block. */
void code_file_find_linker(int fd, char linker[PATH_MAX]);

int code_files_of_process(struct arena *a, pid_t pid, code_files *out, struct diag *d);

/* Those that a program will start with. Its dynamic linker is asked, as the invoking user. */
int code_files_of_program(struct arena *a, const char *path, code_files *out, struct diag *d);

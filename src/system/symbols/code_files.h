/* code_files.h - the files whose code a process runs: its program and its libraries. */
#pragma once

#include "base/arena.h"
#include "base/diag.h"

#include <sys/types.h>

struct code_file {
	const char *name; /* without its directory */
	const char *path; /* by which dwatch can reach it, even in a container or once deleted */
	bool is_program;
};

typedef VEC(struct code_file) code_files;

int code_files_of_process(struct arena *a, pid_t pid, code_files *out, struct diag *d);

/* Those that a program will start with. Its dynamic linker is asked, as the invoking user. */
int code_files_of_program(struct arena *a, const char *path, code_files *out, struct diag *d);

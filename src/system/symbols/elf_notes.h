/* elf_notes.h - the static probes of a program or library, from the notes that <sys/sdt.h> makes.
 *
 * The file is parsed by a child process, as elf.h describes. */
#pragma once

#include "base/arena.h"

struct elf_static_probe {
	const char *provider, *name;
	uint64_t offset; /* in the file */
};

typedef VEC(struct elf_static_probe) elf_static_probes;

/* One for each place. A file that cannot be read has none. */
elf_static_probes elf_read_static_probes(struct arena *a, const char *path);

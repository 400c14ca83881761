/* elf.h - the functions of a program or library, by their offsets in its file.
 *
 * The file is opened and parsed by a child process that gives up its privileges first, and that is
 * abandoned if the file system does not answer. Names come from the symbol tables, from
 * MiniDebugInfo, from /usr/lib/debug/.build-id and from Go's own table. */
#pragma once

#include "base/diag.h"
#include "system/symbols/unwind.h"

struct elf_function {
	const char *name;
	uint64_t offset, size; /* in the file, which is what a uprobe wants */
	bool is_indirect;      /* an IFUNC: this code only chooses the function that is called */
};

/* What the code may do with its return addresses. */
enum elf_trait {
	ELF_THROWS = 1,		 /* it unwinds the stack, as C++ exceptions and Rust panics do */
	ELF_SWITCHES_STACKS = 2, /* it has coroutines */
	ELF_IS_GO = 4,		 /* it moves its stacks */
	ELF_LOADS_CODE = 8,	 /* it calls dlopen(), and what that brings may do any of these */
};

struct elf;

/* NULL, with the cause in `d`, if the file cannot be read or is no ELF file. */
struct elf *elf_read(const char *path, struct diag *d);

/* The same, with the rules for unwinding, and with C++ and Rust demangled. `open_it` runs in the
 * child, still with privileges, and returns a descriptor or -1 with errno set. NULL comes with
 * errno: ETIMEDOUT if it hung. */
struct elf *elf_read_with(int (*open_it)(const void *what), const void *what);

void elf_free(struct elf *e);

/* For a child process that is to parse a file: opens it, and gives up all privileges. Returns -1
 * with errno set. */
int elf_open_confined(const char *path);

/* Steps through all functions by rising offset. Start with `*cursor` at 0. One offset can have
 * several names, of which the plainest comes first. The names last as long as `e`. */
bool elf_next_function(const struct elf *e, size_t *cursor, struct elf_function *out);

unsigned elf_traits(const struct elf *e);

#define PYTHON(major, minor) ((major) << 8 | (minor))
#define PYTHON_OLD 1 /* before 3.9 */

/* The version of CPython that the file is, or 0. */
unsigned elf_python(const struct elf *e);

/* The memory that `e` takes. */
size_t elf_size(const struct elf *e);

bool elf_function_at(const struct elf *e, uint64_t offset, struct elf_function *out);

/* How to find the caller of the code at this offset; NULL if the file does not say. */
const struct unwind_rule *elf_rule_at(const struct elf *e, uint64_t offset);

/* Where a function without a name begins, by the rules for unwinding; failing that, `offset`. */
uint64_t elf_function_start(const struct elf *e, uint64_t offset);

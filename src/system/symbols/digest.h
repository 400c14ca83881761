/* digest.h - what the unprivileged child makes of an ELF file: its functions and its rules for
 * unwinding. Outside this folder, use elf.h. */
#pragma once

#include "base/buf.h"
#include "system/symbols/unwind.h"

#include <gelf.h>

#define MAX_SEGMENTS 64

/* This is followed by the functions and the rules, each sorted by offset, and then the names. */
struct digest_head {
	uint32_t error; /* an errno, or 0 */
	uint32_t functions, rules, name_bytes;
	uint32_t traits; /* enum elf_trait */
	uint32_t python; /* see elf_python() */
};

struct digest_function {
	uint32_t offset, size;
	uint32_t name; /* an offset in the names */
	uint16_t is_indirect;
	uint16_t rank; /* among the names of one offset, the lowest is the plainest */
};

/* A digest in the making. */
struct digest {
	GElf_Phdr code[MAX_SEGMENTS];
	size_t code_count;
	struct buf functions, rules, names;
	uint32_t traits, python;
};

void digest_open(struct digest *d, Elf *elf);

/* These ignore an address that is not in the file's code. */
void digest_add_function(struct digest *d, uint64_t address, uint64_t size, const char *name,
			 size_t length, bool is_indirect);
void digest_add_rule(struct digest *d, uint64_t address, struct unwind_rule rule);

/* Adds the finished digest to `out`, and frees the rest. */
void digest_close(struct digest *d, struct buf *out);

/* NULL if there is no such section, or it has no content. */
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *h);
Elf_Data *section_data(Elf *elf, const char *name, GElf_Shdr *h);

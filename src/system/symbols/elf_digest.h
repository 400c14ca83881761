/* elf_digest.h - what the unprivileged child makes of an ELF file. Only elf.c needs this. */
#pragma once

#include "base/buf.h"

/* This is followed by the functions and the rules, each sorted by offset, and then the names. */
struct digest_head {
	uint32_t error; /* an errno, or 0 */
	uint32_t functions, rules, name_bytes;
	uint32_t traits; /* enum elf_trait */
};

struct digest_function {
	uint32_t offset, size;
	uint32_t name; /* an offset in the names */
	uint16_t is_indirect;
	uint16_t rank; /* among the names of one offset, the lowest is the plainest */
};

/* Returns 0, or an errno. */
int elf_digest(int fd, bool with_rules, struct buf *out);

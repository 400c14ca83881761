/* pclntab.h - the table that Go's runtime keeps of its functions, and that stripping leaves in.
 * For the unprivileged child. */
#pragma once

#include "system/symbols/digest.h"

/* Adds the functions of a 64-bit program from Go 1.18 or later, and if asked their rules for
 * unwinding. Returns false for any other file. */
bool pclntab_add(struct digest *d, Elf *elf, bool with_rules);

/* cfi.h - the rules for unwinding that a file's call frame information gives, as libdw reads it.
 * For the unprivileged child. */
#pragma once

#include "system/symbols/digest.h"

void cfi_add_eh_frame(struct digest *d, Elf *elf);

/* Code that is built without unwind tables has these in its debug information. `elf` may be NULL.
 */
void cfi_add_debug_frame(struct digest *d, Elf *elf);

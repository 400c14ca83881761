/* elf_digest.h - the work of the unprivileged child. Only elf.c needs this. */
#pragma once

#include "system/symbols/digest.h"

/* Adds the file's digest to `out`. One that is for frames has rules for unwinding, and names as
 * their source spells them. Returns 0, or an errno. */
int elf_digest(Elf *elf, bool is_for_frames, struct buf *out);

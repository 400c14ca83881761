/* mapped.h - the files that processes have mapped as code, also those that have since exited. */
#pragma once

#include "bpf/stack_abi.h"
#include "system/symbols/elf.h"

struct mapped_file;

/* The same file at the same path gives the same pointer, which lasts until each call has
 * had its mapped_release(). */
struct mapped_file *mapped_file_of(const struct dw_mapping *m);
void mapped_release(struct mapped_file *f);

/* How many files are kept. */
size_t mapped_count(void);

/* As the process saw it. */
const char *mapped_path(const struct mapped_file *f);

/* Read when first asked for, and valid until the next call. NULL if the file is gone, has changed
 * or does not answer. */
const struct elf *mapped_elf(struct mapped_file *f);

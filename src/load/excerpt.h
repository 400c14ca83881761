/* excerpt.h - the few kernel types that one BPF object names, as a BTF file of their own.
 *
 * Left to itself, libbpf reads the kernel's megabytes of BTF again for each object, searches them
 * once for each type, and reads every module's too for a type that is missing. */
#pragma once

#include "system/kernel.h"

#include <bpf/btf.h>

/* `own` is the object's BTF. The kernel's must have been read. */
int excerpt_write(int fd, struct kernel *k, const struct btf *own);

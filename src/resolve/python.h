/* python.h - the function, file and line of a Python frame. It looks nothing up. */
#pragma once

#include "base/buf.h"
#include "bpf/python_abi.h"

struct python_version;

/* Takes what elf_python() gives. NULL if that version is not known, or has not this shape. */
const struct python_version *python_version(unsigned number, unsigned shape);
bool python_is_known(unsigned number);

/* Adds the function's name, and "FILE:LINE" or else the file alone. What is not a sound string is
 * "(unknown)". Returns false for a frame of the interpreter's own making, which is best left out.
 */
bool python_describe(const struct python_version *v, const struct dw_python_code *code,
		     uint64_t position, struct buf *function, struct buf *place);

/* python_abi.h - a thread's Python frames, as they are sent. */
#pragma once

#include "bpf/stack_abi.h"

/* Versions of CPython share a shape if the walk finds all that it needs in the same places. */
enum dw_python_shape_name {
	DW_PYTHON_3_9,
	DW_PYTHON_3_11,
	DW_PYTHON_3_12,
	DW_PYTHON_3_13,
	DW_PYTHON_3_13_FREE, /* built without the GIL */
	DW_PYTHON_3_15,
	DW_PYTHON_SHAPES
};

enum dw_python_flag {
	DW_PYTHON_HOLDS_GIL = 1,
	DW_PYTHON_AWAITS_GIL = 2,
	DW_PYTHON_COLLECTS = 4,
	DW_PYTHON_IS_CUT = 8,
};

struct dw_python_frame {
	__u64 code; /* the id of a struct dw_python_code */

	/* From 3.11, how far its instruction is from the code object. Before that, the f_lasti of
	 * 3.10 in the low half, and that of 3.9 in the high one. */
	__u64 position;
};

/* A message of the kind DW_STACK_PYTHON, which ends with its last frame. */
struct dw_python_stack {
	struct dw_stack_head head;
	__u32 shape, flags;
	struct dw_python_frame frames[DW_STACK_DEPTH];
};

/* A code object, in a message of the kind DW_STACK_PYTHON_CODE that ends with its table of lines.
 * The names are the bytes of their str objects. */
struct dw_python_code {
	struct dw_stack_head head;
	__u64 first_line;
	char name[256], file[512];
	__u8 lines[4096];
};

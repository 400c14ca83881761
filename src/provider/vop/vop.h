/* vop.h - what the two halves of the vop provider agree on. */
#pragma once

#include "hook/call_table.h"

enum vop_probe {
	VOP_LOOKUP,
	VOP_CREATE,
	VOP_MKDIR,
	VOP_MKNOD,
	VOP_READDIR,
	VOP_REMOVE,
	VOP_RENAME,
	VOP_RMDIR,
	VOP_SYMLINK,
};

/* The number of a value: what is wanted, plus 1 for the second path of a rename. */
enum vop_part {
	VOP_PATH = 0,
	VOP_DIRECTORY = 2,
	VOP_MOUNT = 4,
	VOP_FS = 6,
};

/* The words of struct dw_fire's `arg`, besides those of a call. */
enum {
	VOP_ARG_WHICH, /* of the call's paths is the probe's first */
	VOP_ARG_MNT,   /* the file itself, where the call has left it at hand; else 0 */
	VOP_ARG_DENTRY,
};

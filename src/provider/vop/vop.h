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

/* How to tell what a call does, where its name does not say. */
enum vop_rule {
	VOP_PLAIN,
	VOP_BY_OPEN,	 /* it may create; its flags follow the path */
	VOP_BY_CREAT,	 /* the same with no flags */
	VOP_BY_OPEN_HOW, /* the same, with a struct open_how */
	VOP_BY_MODE,	 /* mknod(2) also makes plain files */
	VOP_BY_FLAG,	 /* unlinkat(2) also removes directories */
	VOP_NEW_CWD,	 /* after these two, a path no longer means what it did */
	VOP_NEW_ROOT,
};

struct vop_settings {
	struct vop_call {
		__u8 probe; /* besides VOP_LOOKUP, which any call with a path fires */
		__u8 rule;
	} call[DW_MAX_CALLS];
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

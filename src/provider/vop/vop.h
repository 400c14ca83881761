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

struct vop_payload {
	__u64 which_path; /* of the call's paths is the probe's first */

	/* The file itself, where the call has left it at hand; else `mnt` is NULL. */
	struct vfsmount *mnt;
	struct dentry *dentry;
};

DW_PAYLOAD_BESIDE_CALL(vop);

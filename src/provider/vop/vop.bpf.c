/* vfs:vop: what a system call did to the file system, and where. */
#include "hook/call_file.bpf.h"
#include "hook/resolve.bpf.h"
#include "hook/current.bpf.h"
#include "hook/snapshot/snapshot.bpf.h"
#include "provider/vop/vop.h"

#include <asm-generic/fcntl.h>
#include <linux/openat2.h>

#define FMODE_CREATED 0x100000
#define AT_REMOVEDIR 0x200

/* The calls that may do more to the file system than look up a path. */
#define OPERATES                                                                                   \
	(CALL_BINDS | CALL_CHANGES_FILE | CALL_LISTS_DIRECTORY | CALL_OPENS | CALL_REMOVES |       \
	 CALL_RENAMES)

/* What one call can fire, in order. A lookup's number is that of its path. */
enum step {
	FIRST_LOOKUP,
	SECOND_LOOKUP,
	OPERATION,
};

/* The argument after the path: the flags, the mode or the struct open_how. */
DW_INLINE __u64 after_path(struct dw_fire *fire)
{
	return dw_call_arg(fire, dw_call_of(call_payload(fire)->call)->path[0]);
}

DW_INLINE __u64 open_how(struct dw_fire *fire, __u64 offset)
{
	__u64 member = 0;

	if (dw_call_decoder(call_payload(fire)->call) == DECODE_OPENAT2)
		bpf_probe_read_user(&member, sizeof(member), (void *)(after_path(fire) + offset));
	return member;
}

/* Leaves the resolver of `s` at the directory of the call's path, with the name as its text. */
DW_ROUTINE long start_at_path(struct dw_fire *fire, struct dw_str *s, __u64 which)
{
	if (!fire || !s || dw_call_path(fire, s, which) < 0)
		return -1;

	struct resolver *r = resolver_of(s);
	__u64 n = dw_call_of(call_payload(fire)->call)->dirfd[which & 1];

	resolver_start(s, n ? (int)dw_call_arg(fire, n - 1) : DW_AT_FDCWD);
	if (open_how(fire, offsetof(struct open_how, resolve)) & RESOLVE_IN_ROOT) {
		r->root_mount = r->mount;
		r->root = r->dentry;
	}
	return r->dentry || s->b[0] == '/' ? 0 : -1;
}

/* The same for the dentry in the payload. The root of a mount has no name of its own. */
DW_ROUTINE long start_at_file(struct dw_fire *fire, struct dw_str *s)
{
	if (!fire || !s)
		return -1;

	struct resolver *r = resolver_of(s);
	struct dentry *dentry = vop_payload(fire)->dentry;

	r->mount = dw_real_mount(vop_payload(fire)->mnt);
	r->dentry = dentry;
	r->at = 0;
	r->has_arrived = true;
	s->b[0] = '\0';
	if (fire->probe == VOP_CREATE) {
		r->dentry = BPF_CORE_READ(dentry, d_parent);
		dw_add(s, 0, BPF_CORE_READ(dentry, d_name.name));
	}
	return 0;
}

/* Climbs to the top of the mount, or to the process's root if that comes first. */
DW_CALLBACK long climb_step(__u32 i, struct dw_str **where)
{
	struct resolver *r = resolver_of(*where);
	struct dentry *dentry = (struct dentry *)r->found;
	struct mount *mount = r->mount;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root) ||
	    (dentry == r->root && mount == r->root_mount))
		return 1;
	r->found = (__u64)BPF_CORE_READ(dentry, d_parent);
	r->length++;
	return r->found == (__u64)dentry;
}

/* The path of the resolver's directory or of its mount point, with at most -K levels between. */
DW_ROUTINE long directory_path(struct dw_str *out, struct dw_str *s, __u64 part)
{
	if (!out || !s)
		return -1;

	struct task_struct *task = bpf_get_current_task_btf();
	struct resolver *r = resolver_of(s);
	struct dw_walk *w = (struct dw_walk *)out->work;
	struct dw_str *where = s;
	__u64 mnt = (__u64)r->mount + bpf_core_field_offset(struct mount, mnt);

	r->root_mount = dw_real_mount((void *)dw_address(task->fs->root.mnt));
	r->root = (void *)dw_address(task->fs->root.dentry);
	r->found = (__u64)r->dentry;
	r->length = 0;
	bpf_loop(DW_STR_MAX, climb_step, &where, 0);
	if (part != VOP_MOUNT && r->length <= dw_config.max_depth)
		return dw_path(out, mnt, (__u64)r->dentry, dw_current(), DW_STR_MAX);

	long length = dw_path(out, mnt, r->found, dw_current(), DW_STR_MAX);

	if (part == VOP_MOUNT)
		return length;
	length = dw_add(out, length == 1 ? 0 : length, "/...");
	*w = (struct dw_walk){ r->dentry, .mount = r->mount, .levels = dw_config.max_depth };
	where = out;
	bpf_loop(DW_STR_MAX, dw_walk_step, &where, 0);
	return dw_add_walked(out, length);
}

/* The length of the text that the resolver has not followed. */
DW_INLINE __u64 rest_length(struct dw_str *s)
{
	return bpf_probe_read_kernel_str(s->b, DW_STR_MAX, text_at(s, resolver_of(s)->at)) - 1;
}

/* name_start() of the last name in one of the call's paths. Both buffers are overwritten. */
DW_ROUTINE long last_name(struct dw_fire *fire, struct dw_str *a, struct dw_str *b, __u64 which)
{
	if (!a || dw_call_path(fire, b, which) < 0)
		return 0;
	dw_basename(a, b);
	return (long)name_start(a->b);
}

/* Follows one of the call's paths. Returns false if it is not known where that starts or led. */
DW_INLINE bool follow(struct dw_fire *fire, struct dw_str *work, struct dw_str *s, __u64 which)
{
	struct resolver *r = resolver_of(s);
	bool has_moved = dw_call_in(call_payload(fire)->call, CALL_RENAMES) && !fire->error;
	__u64 first = has_moved ? last_name(fire, work, s, 0) : 0;
	__u64 second = has_moved ? last_name(fire, work, s, 1) : 0;

	if (start_at_path(fire, s, which) < 0)
		return false;
	r->moved[0] = first;
	r->moved[1] = second;
	resolve(s);
	return r->dentry;
}

DW_INLINE long describe(struct dw_fire *fire, struct dw_str *out, struct dw_str *s, __u64 number)
{
	struct resolver *r = resolver_of(s);
	__u64 part = number & ~1ULL, which = vop_payload(fire)->which_path | (number & 1);

	r->follows_last = false;
	if (vop_payload(fire)->mnt)
		start_at_file(fire, s);
	else if (!follow(fire, out, s, which))
		return part == VOP_PATH ? dw_call_path(fire, out, which) : dw_add(out, 0, "");

	struct mount *mount = r->mount;
	struct dentry *dentry = r->dentry;

	if (part != VOP_PATH && !r->has_arrived)
		return dw_add(out, 0, "");
	if (part == VOP_FS)
		return dw_add(out, 0, BPF_CORE_READ(dentry, d_sb, s_type, name));
	if (part == VOP_DIRECTORY && dentry != BPF_CORE_READ(mount, mnt.mnt_root))
		return dw_add(out, 0, BPF_CORE_READ(dentry, d_name.name));

	long length = directory_path(out, s, part);

	if (part == VOP_DIRECTORY)
		return dw_add(s, 0, out->b) < 0 ? -1 : dw_basename(out, s);
	if (part == VOP_MOUNT || (!*text_at(s, r->at) && fire->probe != VOP_READDIR))
		return length;
	return dw_add_names(out, length, dw_address(text_at(s, r->at)), rest_length(s));
}

/* One of enum vop_part. What cannot be known is "". */
DW_ROUTINE long vop_describe(struct dw_fire *fire, struct dw_str *out, __u64 number)
{
	if (!fire || !out)
		return -1;

	struct dw_str *s = dw_scratch();

	if (!s)
		return dw_add(out, 0, "");
	describe(fire, out, s, number);
	dw_release(s);
	return 0;
}

DW_ROUTINE long names_existing_file(struct dw_fire *fire)
{
	struct dw_str *s = dw_scratch();

	if (!s)
		return 0;
	resolver_of(s)->follows_last = true;
	resolver_of(s)->has_arrived = false;
	if (start_at_path(fire, s, 0) == 0)
		resolve(s);

	long exists = (long)resolver_of(s)->has_arrived;

	dw_release(s);
	return exists;
}

/* Whether the call has a path that is looked up. An empty one is not. */
DW_ROUTINE long has_path(struct dw_fire *fire, __u64 which)
{
	struct dw_call_span span = {};
	char first = 0;

	if (!fire || (!which && dw_call_of(call_payload(fire)->call)->flags & DW_CALL_TEXT) ||
	    !dw_call_find_path(fire, &span, which))
		return 0;
	bpf_probe_read_user(&first, 1, (void *)span.address);
	return first != 0;
}

DW_INLINE void use_path(struct dw_fire *fire, struct path *path)
{
	vop_payload(fire)->mnt = BPF_CORE_READ(path, mnt);
	vop_payload(fire)->dentry = BPF_CORE_READ(path, dentry);
}

/* Whether an open has made a file, or was refused one that is not there. */
DW_INLINE bool open_creates(struct dw_fire *fire, enum call_decoder decoder)
{
	__u64 flags = decoder == DECODE_CREAT  ? O_CREAT
		      : decoder == DECODE_OPEN ? after_path(fire)
					       : open_how(fire, offsetof(struct open_how, flags));
	int error = fire->error;

	if (!(flags & O_CREAT))
		return false;
	if (error)
		return (error == EACCES || error == EPERM || error == EROFS || error == ENOSPC ||
			error == EDQUOT || error == EIO) &&
		       !names_existing_file(fire);

	struct file *file = dw_own_file(call_payload(fire)->result);

	use_path(fire, &file->f_path);
	return BPF_CORE_READ(file, f_mode) & FMODE_CREATED;
}

/* With these errors a call ends at the lookup, before the operation. */
DW_INLINE bool ended_early(int error, __u64 probe)
{
	if (error == EEXIST)
		return probe != VOP_RENAME && probe != VOP_RMDIR;
	return error == ENOENT || error == ENOTDIR || error == ELOOP || error == ENAMETOOLONG ||
	       error == EFAULT || error == EBADF || error == EADDRINUSE;
}

/* The probe of what the call does besides looking up its paths; VOP_LOOKUP if there is none. */
DW_ROUTINE long operation_of(struct dw_fire *fire)
{
	if (!fire)
		return VOP_LOOKUP;

	__u64 call = call_payload(fire)->call;

	switch (dw_call_decoder(call)) {
	case DECODE_MKNOD:
		return after_path(fire) & TYPE_MASK & ~TYPE_REGULAR ? VOP_MKNOD : VOP_CREATE;
	case DECODE_RMDIR:
		return VOP_RMDIR;
	case DECODE_SYMLINK:
		return VOP_SYMLINK;
	case DECODE_UNLINKAT:
		return after_path(fire) & AT_REMOVEDIR ? VOP_RMDIR : VOP_REMOVE;
	default:
		break;
	}
	if (dw_call_in(call, CALL_OPENS | CALL_BINDS))
		return VOP_CREATE;
	if (dw_call_in(call, CALL_MAKES_DIRECTORY))
		return VOP_MKDIR;
	if (dw_call_in(call, CALL_LISTS_DIRECTORY))
		return VOP_READDIR;
	if (dw_call_in(call, CALL_RENAMES))
		return VOP_RENAME;
	return dw_call_in(call, CALL_REMOVES) ? VOP_REMOVE : VOP_LOOKUP;
}

/* Fills in `fire` for that step of the call. Returns 0 if the call has no such step. */
DW_ROUTINE long prepare(struct dw_fire *fire, __u64 step)
{
	if (!fire)
		return 0;

	enum call_decoder decoder = dw_call_decoder(call_payload(fire)->call);
	struct fs_struct *fs = (void *)dw_address(bpf_get_current_task_btf()->fs);

	vop_payload(fire)->mnt = NULL;
	if (step < OPERATION) {
		fire->probe = VOP_LOOKUP;
		vop_payload(fire)->which_path = step;
		/* These two calls change the directory that their own path started from. */
		if ((decoder == DECODE_CHDIR || decoder == DECODE_CHROOT) && !fire->error)
			use_path(fire, decoder == DECODE_CHDIR ? &fs->pwd : &fs->root);
		return has_path(fire, step);
	}

	__u64 probe = operation_of(fire);

	fire->probe = probe;
	vop_payload(fire)->which_path = probe == VOP_SYMLINK;
	if (probe == VOP_LOOKUP || !dw_enabled(probe) || ended_early(fire->error, probe))
		return 0;
	if (dw_call_in(call_payload(fire)->call, CALL_OPENS))
		return open_creates(fire, decoder);
	if (probe != VOP_READDIR)
		return has_path(fire, vop_payload(fire)->which_path);

	struct file *directory = (struct file *)dw_call_find_file(fire, false);

	if ((long)directory == DW_FILE_CLOSED) {
		dw_skipped();
		return 0;
	}
	use_path(fire, &directory->f_path);
	return vop_payload(fire)->mnt != NULL;
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify_return(task, regs, (long)ctx[1]);
	bool looks_up = dw_enabled(VOP_LOOKUP) && dw_call_of(call)->path[0];

	if ((!looks_up && !dw_call_in(call, OPERATES)) || dw_is_restart((long)ctx[1]))
		return 0;

	struct dw_fire fire = {};

	dw_call_returned(&fire, task, regs, call, (long)ctx[1]);
	for (__u64 step = dw_enabled(VOP_LOOKUP) ? FIRST_LOOKUP : OPERATION; step <= OPERATION;
	     step++)
		if (prepare(&fire, step))
			dw_fire(ctx, &fire, task);
	return 0;
}

DW_PROVIDER(DW_KEEP(dw_call_failure) DW_CALL_ROUTINES DW_KEEP(vop_describe));

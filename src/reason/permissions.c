/* Refusals. The checks are those of the kernel's fs/namei.c, made again on the snapshot. */
#include "reason/explainers.h"
#include "reason/look.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ALL_ACCESS (R_OK | W_OK | X_OK)

static bool is_in_group(const struct dw_snapshot *s, uint32_t gid)
{
	for (size_t i = 0; i < MIN(s->group_count, DW_GROUPS); i++)
		if (s->groups[i] == gid)
			return true;
	return s->fsgid == gid;
}

/* Whether the caller's user namespace has an id of the kernel's, or with `is_inside` one of its
 * own. A map that is too long for a snapshot is taken to have it. */
static bool maps(const struct failed_call *f, enum dw_part_kind map, uint32_t id, bool is_inside)
{
	const struct dw_id_extent *e = f->parts[map].bytes;

	for (size_t i = 0; i < f->parts[map].size / sizeof(*e); i++)
		if (id - (is_inside ? e[i].inside : e[i].outside) < e[i].count)
			return true;
	return !e;
}

static bool is_mapped(const struct failed_call *f, const struct walk_node *n)
{
	return maps(f, DW_PART_UID_MAP, n->is.uid, false) &&
	       maps(f, DW_PART_GID_MAP, n->is.gid, false);
}

/* With an id-mapped mount, or more groups than a snapshot holds, the ids at hand decide nothing. */
static bool ids_are_known(const struct failed_call *f, const struct walk_node *n)
{
	return !n->is.is_id_mapped && f->state->group_count <= DW_GROUPS;
}

static bool has_acl(const struct failed_call *f, const struct walk_node *n)
{
	return n->acl_count && n->is.uid != f->state->fsuid && n->is.mode & S_IRWXG;
}

/* What the named entries of an ACL allow before its mask; or -1 if none is for the caller. */
static int acl_grant(const struct failed_call *f, const struct walk_node *n, unsigned wanted)
{
	int granted = -1;

	for (const struct dw_acl_entry *e = n->acl; e < n->acl + n->acl_count; e++) {
		if (e->tag == ACL_USER && e->id == f->state->fsuid)
			return e->permissions;
		if ((e->tag == ACL_GROUP && is_in_group(f->state, e->id)) ||
		    (e->tag == ACL_GROUP_OBJ && is_in_group(f->state, n->is.gid)))
			granted = granted >= 0 && !(wanted & ~(unsigned)granted) ? granted
										 : e->permissions;
	}
	return granted;
}

static unsigned granted_access(const struct failed_call *f, const struct walk_node *n,
			       unsigned wanted)
{
	int by_acl = has_acl(f, n) ? acl_grant(f, n, wanted) : -1;
	unsigned of_group = n->is.mode >> 3 & ALL_ACCESS; /* with an ACL, this is its mask */

	if (n->is.uid == f->state->fsuid)
		return n->is.mode >> 6 & ALL_ACCESS;
	if (by_acl >= 0)
		return (unsigned)by_acl & of_group;
	return is_in_group(f->state, n->is.gid) ? of_group : n->is.mode & ALL_ACCESS;
}

static bool could_override(const struct failed_call *f, const struct walk_node *n, unsigned wanted)
{
	bool is_directory = S_ISDIR(n->is.mode);

	if (has_capability(f, CAP_DAC_READ_SEARCH) &&
	    (is_directory ? !(wanted & W_OK) : wanted == R_OK))
		return true;
	return has_capability(f, CAP_DAC_OVERRIDE) &&
	       (is_directory || !(wanted & X_OK) || n->is.mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

bool may_access(const struct failed_call *f, const struct walk_node *n, unsigned wanted)
{
	return !ids_are_known(f, n) || !(wanted & ~granted_access(f, n, wanted)) ||
	       (could_override(f, n, wanted) && is_mapped(f, n));
}

static bool acts_as_owner(const struct failed_call *f, const struct walk_node *n)
{
	return !ids_are_known(f, n) || n->is.uid == f->state->fsuid ||
	       (has_capability(f, CAP_FOWNER) && maps(f, DW_PART_UID_MAP, n->is.uid, false));
}

static const char *caller(const struct failed_call *f)
{
	return user_words(f, f->state->fsuid);
}

static const char *unmapped_words(const struct failed_call *f, const struct walk_node *n,
				  bool has_capability)
{
	return has_capability && !is_mapped(f, n) ? ": its capabilities do not count, as its user "
						    "namespace does not map that owner"
						  : "";
}

static bool say_if_refused(const struct failed_call *f, struct reason *r, const struct walk_node *n,
			   unsigned wanted)
{
	if (!n || may_access(f, n, wanted))
		return false;

	unsigned lacking = wanted & ~granted_access(f, n, wanted);
	int by_acl = has_acl(f, n) ? acl_grant(f, n, wanted) : -1;
	const char *verb = lacking & X_OK   ? (S_ISDIR(n->is.mode) ? "search" : "execute")
			   : lacking & W_OK ? (S_ISDIR(n->is.mode) ? "write in" : "write")
					    : "read";

	if (by_acl >= 0)
		return say(r, "%s, and %s does not let %s %s it", mode_words(f, n),
			   wanted & ~(unsigned)by_acl ? "its ACL" : "the mask of its ACL",
			   caller(f), verb);
	return say(r, "%s, and %s may not %s it%s", mode_words(f, n), caller(f), verb,
		   unmapped_words(f, n, could_override(f, n, wanted)));
}

/* access(2) checks the real ids, of which a snapshot has too little. */
static bool checks_other_ids(const struct failed_call *f)
{
	return f->call->classes & CALL_CHECKS_ACCESS && f->state->uid != f->state->fsuid;
}

bool unsearchable_directory(const struct failed_call *f, struct reason *r)
{
	if (checks_other_ids(f))
		return false;
	each_walk(w, f) {
		vec_each(n, &w->nodes)
			if (say_if_refused(f, r, (*n)->directory, X_OK))
				return true;
		if (!w->file && *w->rest && S_ISDIR(w->at->is.mode) &&
		    say_if_refused(f, r, w->at, X_OK))
			return true;
	}
	return false;
}

static bool is_sticky_for(const struct walk_node *directory, unsigned writers)
{
	return directory && directory->is.mode & S_ISVTX && directory->is.mode & writers;
}

static bool is_strangers(const struct failed_call *f, const struct walk_node *n)
{
	return ids_are_known(f, n) && n->is.uid != f->state->fsuid &&
	       n->is.uid != n->directory->is.uid;
}

bool protected_link(const struct failed_call *f, struct reason *r)
{
	each_walk(w, f)
		vec_each(n, &w->nodes)
			if (S_ISLNK((*n)->is.mode) && (*n)->is.is_last && *n != w->file &&
			    is_sticky_for((*n)->directory, S_IWOTH) && is_strangers(f, *n) &&
			    machine_number("/proc/sys/fs/protected_symlinks") > 0)
				return say(
					r,
					"the link %s belongs to %s and is in a sticky directory, "
					"so fs.protected_symlinks forbids %s to follow it",
					(*n)->path, user_words(f, (*n)->is.uid), caller(f));
	return false;
}

bool protected_file(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	if (!n || !(open_flags(f) & O_CREAT) || !(S_ISREG(n->is.mode) || S_ISFIFO(n->is.mode)) ||
	    !is_sticky_for(n->directory, S_IWOTH | S_IWGRP) || !is_strangers(f, n))
		return false;

	const char *setting = S_ISREG(n->is.mode) ? "protected_regular" : "protected_fifos";

	return machine_number(words(f, "/proc/sys/fs/%s", setting)) >
		       !is_sticky_for(n->directory, S_IWOTH) &&
	       say(r,
		   "%s belongs to %s and is in a sticky directory, so fs.%s forbids %s to open it "
		   "with O_CREAT",
		   n->path, user_words(f, n->is.uid), setting, caller(f));
}

/* What the call does with its first file. */
static unsigned wanted_access(const struct failed_call *f)
{
	static const unsigned by_mode[] = { R_OK, W_OK, R_OK | W_OK, R_OK | W_OK };
	uint64_t flags = open_flags(f), classes = f->call->classes;
	enum call_decoder decoder = f->call->decoder;

	if (classes & CALL_OPENS && (flags & O_TMPFILE) == O_TMPFILE)
		return W_OK | X_OK;
	if (classes & CALL_OPENS)
		return flags & O_PATH ? 0
				      : by_mode[flags & O_ACCMODE] | (flags & O_TRUNC ? W_OK : 0);
	if (classes & CALL_CHECKS_ACCESS)
		return checks_other_ids(f) ? 0 : argument_after_path(f, 1) & ALL_ACCESS;
	if (classes & CALL_EXECS || decoder == DECODE_CHDIR || decoder == DECODE_CHROOT)
		return X_OK;
	if (decoder == DECODE_MMAP)
		return f->state->args[2] & PROT_EXEC ? X_OK : 0;
	if (decoder == DECODE_INOTIFY_ADD_WATCH)
		return R_OK;
	return f->state->path_lengths[0] && (classes & (CALL_CONNECTS | CALL_SENDS) ||
					     decoder == DECODE_TRUNCATE || decoder == DECODE_UTIMES)
		       ? W_OK
		       : 0;
}

/* The directory whose names the call would change; or NULL. */
static const struct walk_node *changed_directory(const struct failed_call *f, const struct walk *w)
{
	return drops_name(f) || (!w->file && makes_name(f, w)) ? w->directory : NULL;
}

bool mount_option(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;
	bool is_mapping = f->call->decoder == DECODE_MMAP;

	if (!n || is_mapping != (f->state->error == EPERM))
		return false;
	if (S_ISREG(n->is.mode) && wanted_access(f) & X_OK && n->is.mount_flags & MOUNT_NOEXEC)
		return say(r, "%s is on %s, which is noexec", n->path, mount_words(f, n));
	return (S_ISCHR(n->is.mode) || S_ISBLK(n->is.mode)) && f->call->classes & CALL_OPENS &&
	       n->is.mount_flags & MOUNT_NODEV &&
	       say(r, "the device %s is on %s, which is nodev", n->path, mount_words(f, n));
}

bool refused_by_mode(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *file = f->walks[0].file;

	if (file && f->call->classes & CALL_EXECS && !S_ISREG(file->is.mode))
		return say(r, "%s is %s", file->path,
			   S_ISDIR(file->is.mode) ? "a directory" : "not a regular file");
	each_walk(w, f)
		if (say_if_refused(f, r, changed_directory(f, w), W_OK | X_OK))
			return true;
	return f->call->decoder != DECODE_MMAP && say_if_refused(f, r, file, wanted_access(f));
}

/* On these the kernel decides by what a snapshot has, and no server or lower layer has a say. */
static bool decides_by_mode(const struct failed_call *f, const struct walk_node *n)
{
	return has_word("btrfs ext2 ext3 ext4 f2fs rootfs tmpfs xfs", n->is.type) &&
	       ids_are_known(f, n) &&
	       (S_ISREG(n->is.mode) || S_ISDIR(n->is.mode) || S_ISLNK(n->is.mode));
}

/* This follows the rows of all other checks. */
bool security_module(const struct failed_call *f, struct reason *r)
{
	const struct walk *w = f->walks;

	if (f->state->has_seccomp || w->is_late || !(w->file || (w->directory && makes_name(f, w))))
		return false;
	vec_each(n, &w->nodes)
		if (!decides_by_mode(f, *n))
			return false;
	return say(r,
		   "the modes allow it, so a security module such as SELinux, AppArmor or Landlock "
		   "has refused it");
}

bool privileged_port(const struct failed_call *f, struct reason *r)
{
	const struct sockaddr_in *address = PART(f, DW_PART_INPUT, struct sockaddr_in);
	unsigned port = address ? ntohs(address->sin_port) : 0;

	return port && (address->sin_family == AF_INET || address->sin_family == AF_INET6) &&
	       port < f->state->first_free_port && !has_capability(f, CAP_NET_BIND_SERVICE) &&
	       say(r,
		   "port %u is below net.ipv4.ip_unprivileged_port_start, which is %u, and so "
		   "needs CAP_NET_BIND_SERVICE",
		   port, f->state->first_free_port);
}

static bool say_attribute(struct reason *r, const struct walk_node *n, unsigned flags)
{
	flags &= n ? n->is.flags : 0;
	return flags &&
	       say(r, "%s is %s", n->path,
		   flags & INODE_IMMUTABLE ? "immutable (chattr +i)" : "append-only (chattr +a)");
}

/* Whether the call would change the walk's file, its attributes or its names. */
static bool changes_file(const struct failed_call *f, const struct walk *w)
{
	return drops_name(f) ||
	       (w == f->walks &&
		(f->call->classes & (CALL_CHANGES_FILE | CALL_WRITES) || wanted_access(f) & W_OK));
}

bool file_attribute(const struct failed_call *f, struct reason *r)
{
	const unsigned both = INODE_IMMUTABLE | INODE_APPEND_ONLY;
	bool appends = (open_flags(f) & (O_APPEND | O_TRUNC)) == O_APPEND ||
		       f->call->classes & CALL_WRITES;

	each_walk(w, f)
		if (say_attribute(r, changed_directory(f, w), w->file ? both : INODE_IMMUTABLE) ||
		    (changes_file(f, w) &&
		     say_attribute(r, w->file, appends ? INODE_IMMUTABLE : both)))
			return true;
	return false;
}

bool sticky_directory(const struct failed_call *f, struct reason *r)
{
	each_walk(w, f)
		if (w->file && w->directory && w->directory->is.mode & S_ISVTX &&
		    w->directory->is.uid != f->state->fsuid && !acts_as_owner(f, w->file))
			return say(r, "%s is sticky, and %s belongs to %s and not to %s%s",
				   w->directory->path, w->file->path,
				   user_words(f, w->file->is.uid), caller(f),
				   unmapped_words(f, w->file, has_capability(f, CAP_FOWNER)));
	return false;
}

bool protected_hard_link(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;
	const unsigned set_group = S_ISGID | S_IXGRP;

	if (n && S_ISDIR(n->is.mode))
		return say(r, "%s is a directory, which cannot have a hard link", n->path);
	return n && !acts_as_owner(f, n) &&
	       (!S_ISREG(n->is.mode) || n->is.mode & S_ISUID ||
		(n->is.mode & set_group) == set_group || !may_access(f, n, R_OK | W_OK)) &&
	       machine_number("/proc/sys/fs/protected_hardlinks") > 0 &&
	       say(r, "%s, and fs.protected_hardlinks forbids %s to link to it", mode_words(f, n),
		   caller(f));
}

/* The user or the group that a call of the chown family asks for. */
static uint32_t new_owner(const struct failed_call *f, bool of_group)
{
	return (uint32_t)f->state->args[MAX(f->call->path[0], f->call->fd) % 4 + of_group];
}

static bool refused_new_owner(const struct failed_call *f, struct reason *r,
			      const struct walk_node *n)
{
	uint32_t uid = new_owner(f, false), gid = new_owner(f, true);

	if (has_capability(f, CAP_CHOWN) || f->state->is_in_user_namespace)
		return false;
	if (uid != UINT32_MAX && uid != n->is.uid)
		return say(r, "to give %s to %s needs CAP_CHOWN", n->path, user_words(f, uid));
	return gid != UINT32_MAX && gid != n->is.gid && !is_in_group(f->state, gid) &&
	       say(r, "%s is not in the group %s", caller(f), group_words(f, gid));
}

/* Some of these calls follow a last link and some do not, so a link leaves the file unknown. */
bool not_the_owner(const struct failed_call *f, struct reason *r)
{
	const struct walk *w = f->walks;
	const struct walk_node *n = w->file;
	bool is_chown = f->call->classes & CALL_CHANGES_OWNER;
	bool is_capable = has_capability(f, is_chown ? CAP_CHOWN : CAP_FOWNER);

	if (!n || !ids_are_known(f, n) || (w->entry && w->entry != n) ||
	    (f->call->classes & CALL_OPENS && !(open_flags(f) & O_NOATIME)))
		return false;
	if (n->is.uid == f->state->fsuid || (is_capable && is_mapped(f, n)))
		return is_chown && refused_new_owner(f, r, n);
	return say(r, "%s belongs to %s and not to %s%s", n->path, user_words(f, n->is.uid),
		   caller(f), unmapped_words(f, n, is_capable));
}

bool unmapped_id(const struct failed_call *f, struct reason *r)
{
	for (int of_group = 0; of_group <= 1; of_group++) {
		uint32_t id = new_owner(f, of_group);

		if (id != UINT32_MAX &&
		    !maps(f, of_group ? DW_PART_GID_MAP : DW_PART_UID_MAP, id, true))
			return say(r, "its user namespace does not map %s %u",
				   of_group ? "gid" : "uid", id);
	}
	return false;
}

/* The kernel's answer to an error leaves the mount's own flag as it was. */
bool read_only_mount(const struct failed_call *f, struct reason *r)
{
	each_walk(w, f) {
		const struct walk_node *n = w->file && !drops_name(f) ? w->file : w->directory;

		if (n && n->is.mount_flags & MOUNT_READ_ONLY)
			return say(
				r, "%s is read-only%s", mount_words(f, n),
				n->is.super_flags & SUPER_READ_ONLY
					? ""
					: ", though other mounts of its file system need not be");
		if (n && n->is.super_flags & SUPER_READ_ONLY)
			return say(
				r,
				"%s is writable, but its file system has been made read-only, by "
				"an error or through another mount",
				mount_words(f, n));
	}
	return false;
}

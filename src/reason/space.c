/* File systems, quotas and files that have no more room. */
#include "base/hash.h"
#include "reason/explainers.h"
#include "reason/holders.h"
#include "reason/look.h"
#include "system/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/quota.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK 512
#define LEAST_COUNTER_BATCH 32
#define FULL_DEVICE makedev(1, 7)
#define SLACK (1U << 20) /* a file system refuses a little before its last block is gone */
#define LATELY 600	 /* seconds, since a file was last written */
#define NOTABLE_SHARE 10 /* a tenth of what is in use */

struct room {
	uint64_t size, free, available; /* in bytes; the last is without the reserve */
	uint64_t inodes, free_inodes;
};

/* What one process has of a kind of files, and the largest of them. */
struct share {
	uint64_t size, largest, files;
	int pid;
	const char *path;
};

struct fillers {
	struct share deleted, written; /* the largest of each */
	struct share at_hand;	       /* the deleted files of the process that is being searched */
	struct hash seen;	       /* their inodes */
};

/* A file on the file system that the call needs room in. */
static const struct walk_node *place_of(const struct failed_call *f)
{
	const struct walk *w = &f->walks[f->walks[1].at != NULL];

	return w->file ? w->file : w->directory;
}

bool full_device(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = place_of(f);

	if (n && S_ISBLK(n->is.mode))
		return say(r, "the write is beyond the end of the device %s", n->path);
	return n && S_ISCHR(n->is.mode) && device_number(n->is.special_device) == FULL_DEVICE &&
	       say(r, "%s is the device that is always full", n->path);
}

/* A database may be the largest file that is open for writing, and not have grown for years. */
static bool is_growing(const struct failed_call *f, const struct use *u)
{
	if (u->kind != DW_USE_DESCRIPTOR || !use_writes(u) ||
	    u->file.stx_mtime.tv_sec + LATELY < time(NULL))
		return false;

	const char *info = process_file(f, u->pid, words(f, "fdinfo/%d", u->fd));
	const char *flags = strstr(info, "\nflags:");

	return flags && (strtoul(flags + strlen("\nflags:"), NULL, 8) & O_APPEND ||
			 strtoull(info + strlen("pos:"), NULL, 10) >= u->file.stx_size);
}

static void add_deleted(const struct failed_call *f, struct fillers *all, const struct use *u,
			uint64_t size)
{
	struct share *s = &all->at_hand;

	if (s->pid != u->pid) {
		*s = (struct share){ .pid = u->pid };
		hash_free(&all->seen);
	}
	if (hash_find(&all->seen, &u->file.stx_ino, sizeof(uint64_t)))
		return;

	uint64_t *inode = arena_new((struct arena *)&f->arena, uint64_t);

	*inode = u->file.stx_ino;
	hash_insert(&all->seen, inode, sizeof(*inode), inode);
	s->size += size;
	s->files++;
	if (size > s->largest) {
		s->largest = size;
		s->path = use_path(f, u);
	}
	if (s->size > all->deleted.size)
		all->deleted = *s;
}

static const char *weigh_file(const struct failed_call *f, const struct use *u, void *fillers)
{
	const struct dw_node *place = &place_of(f)->is;
	struct fillers *all = fillers;
	uint64_t size = u->file.stx_blocks * BLOCK;

	if (!S_ISREG(u->file.stx_mode) || !size || !is_on_file_system_of(u, place))
		return NULL;
	if (!u->file.stx_nlink)
		add_deleted(f, all, u, size);
	else if (size > all->written.size && is_growing(f, u))
		all->written = (struct share){ size, size, 1, u->pid, use_path(f, u) };
	return NULL;
}

static uint64_t tmpfs_size(const struct failed_call *f)
{
	const struct dw_tmpfs *t = PART(f, DW_PART_TMPFS, struct dw_tmpfs);

	return t->most_blocks * t->block_size;
}

static void say_deleted(const struct failed_call *f, struct reason *r, const struct share *s)
{
	say(r, "; %s holds %s in ", holder_words(f, r, s->pid), size_words(f, s->size));
	if (s->files > 1)
		say(r, "%" PRIu64 " deleted files, such as ", s->files);
	say(r, "%s", s->path);
}

/* The holder is whoever has most. That may be the failing process, even if it has ended since. */
static bool say_fillers(const struct failed_call *f, struct reason *r, uint64_t used)
{
	const struct walk_node *own = place_of(f);
	uint64_t notable = MAX(used / NOTABLE_SHARE, 1);
	uint64_t own_size = S_ISREG(own->is.mode) && own->is.size <= used ? own->is.size : 0;
	struct fillers all = { 0 };

	say_holders(f, r, DW_USE_DESCRIPTOR | DW_USE_MAPPING, weigh_file, &all);

	uint64_t written = MAX(own_size, all.written.size);

	if (written >= notable && own_size >= all.written.size)
		say(r, "; %s itself has %s", own->path, size_words(f, own_size));
	else if (written >= notable)
		say(r, "; %s is writing %s, which has %s", holder_words(f, r, all.written.pid),
		    all.written.path, size_words(f, written));
	if (all.deleted.size < notable)
		return true;

	struct holder writer = r->holder;

	r->holder = (struct holder){ 0 };
	say_deleted(f, r, &all.deleted);
	if (all.deleted.size < written)
		r->holder = writer;
	return true;
}

static bool find_tmpfs_fillers(const struct failed_call *f, struct reason *r)
{
	return say_fillers(f, r, tmpfs_size(f));
}

/* The bytes that the call asks for, where its arguments say so. */
static uint64_t wanted_bytes(const struct failed_call *f)
{
	if (f->state->is_compat)
		return 0;
	return f->call->decoder == DECODE_FALLOCATE ? f->state->args[3] : 0;
}

static bool say_no_inodes(const struct failed_call *f, struct reason *r, const struct room *room)
{
	bool makes_file = f->call->classes & CALL_TAKES_PATH && S_ISDIR(place_of(f)->is.mode);

	return makes_file && room->inodes && !room->free_inodes &&
	       say(r, "%s has used all its %" PRIu64 " inodes, with %s free",
		   mount_words(f, place_of(f)), room->inodes, size_words(f, room->available));
}

static bool say_no_blocks(const struct failed_call *f, struct reason *r, const struct room *room)
{
	const char *mount = mount_words(f, place_of(f));
	uint64_t slack = MIN(MAX(SLACK, room->size / 1000), room->size / 4);

	if (!room->size || (room->available > slack && room->available >= wanted_bytes(f)))
		return false;
	if (room->available > slack)
		return say(r, "%s has %s free, and the call asks for %s", mount,
			   size_words(f, room->available), size_words(f, wanted_bytes(f)));
	say(r, "%s is full at %s", mount, size_words(f, room->size));
	if (room->free > room->available + slack && f->state->fsuid)
		say(r, ", but for %s that are reserved for root", size_words(f, room->free));
	return true;
}

/* Within a project that has a quota, statfs(2) gives that in place of the file system's size. */
static bool say_project_quota(const struct failed_call *f, struct reason *r, int mount)
{
	const struct walk_node *n = place_of(f);
	struct statvfs all, own;
	CLEANUP(close_fd) int root = open_root(f);
	const char *directory = S_ISDIR(n->is.mode) ? n->path : dirname(strdupa(n->path));

	if (fstatvfs(mount, &all) < 0 || fstatvfs(file_find_inside(root, directory), &own) < 0 ||
	    own.f_fsid != all.f_fsid)
		return false;
	if (S_ISDIR(n->is.mode) && own.f_files < all.f_files / 2 && !own.f_ffree)
		return say(r, "the project of %s has used its quota of %" PRIu64 " files", n->path,
			   (uint64_t)own.f_files);
	return own.f_blocks < all.f_blocks &&
	       own.f_bavail * own.f_frsize <= MAX(SLACK, wanted_bytes(f)) &&
	       say(r, "the project of %s has used %s of its quota of %s", n->path,
		   size_words(f, (own.f_blocks - own.f_bfree) * own.f_frsize),
		   size_words(f, own.f_blocks * own.f_frsize));
}

/* XFS gives ENOSPC for a project's quota. */
static bool measure_file_system(const struct failed_call *f, struct reason *r)
{
	int mount = open_mount(f, place_of(f));
	struct statvfs fs;

	if (fstatvfs(mount, &fs) < 0)
		return false;

	struct room room = { fs.f_blocks * fs.f_frsize, fs.f_bfree * fs.f_frsize,
			     fs.f_bavail * fs.f_frsize, fs.f_files, fs.f_ffree };

	return say_no_inodes(f, r, &room) ||
	       (say_no_blocks(f, r, &room) && say_fillers(f, r, room.size - room.free)) ||
	       say_project_quota(f, r, mount);
}

static const char *key_of(const struct failed_call *f)
{
	const struct dw_node *n = &place_of(f)->is;

	return words(f, "%u %u %llu %" PRIu64, f->state->call, n->mount,
		     S_ISDIR(n->mode) ? 0 : n->inode, wanted_bytes(f));
}

static uint64_t counter_lag(void)
{
	uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_CONF);

	return cpus * MAX(LEAST_COUNTER_BATCH, 2 * cpus);
}

/* A tmpfs is measured in the hook, since it often ends with its container. Its count of blocks
 * lags by a batch for each CPU. */
bool full_file_system(const struct failed_call *f, struct reason *r)
{
	const struct dw_tmpfs *t = PART(f, DW_PART_TMPFS, struct dw_tmpfs);

	if (!place_of(f) || !(S_ISREG(place_of(f)->is.mode) || S_ISDIR(place_of(f)->is.mode)))
		return false;
	if (!t)
		return look(f, r, measure_file_system, key_of(f));

	uint64_t free = (t->most_blocks - MIN(t->used_blocks, t->most_blocks)) * t->block_size;
	struct room room = { tmpfs_size(f), free, free, t->most_inodes, t->free_inodes };

	if (say_no_inodes(f, r, &room))
		return true;
	if (f->call->classes & (CALL_WRITES | CALL_COPIES) && free <= counter_lag() * t->block_size)
		room.free = room.available = 0;
	if (!say_no_blocks(f, r, &room))
		return false;
	look(f, r, find_tmpfs_fillers, key_of(f));
	return true;
}

static bool say_quota(const struct failed_call *f, struct reason *r, int fd, int type, uint32_t id,
		      bool of_files)
{
	const char *whose =
		type == USRQUOTA ? user_words(f, id) : words(f, "the group %s", group_words(f, id));
	const char *mount = mount_words(f, place_of(f));
	struct if_dqblk q;

	if (syscall(SYS_quotactl_fd, fd, QCMD((unsigned)Q_GETQUOTA, (unsigned)type), id, &q) < 0)
		return false;

	uint64_t now = (uint64_t)time(NULL);
	uint64_t inodes = q.dqb_itime && q.dqb_itime <= now ? q.dqb_isoftlimit : q.dqb_ihardlimit;
	uint64_t bytes = QIF_DQBLKSIZE *
			 (q.dqb_btime && q.dqb_btime <= now ? q.dqb_bsoftlimit : q.dqb_bhardlimit);

	if (S_ISDIR(place_of(f)->is.mode) && inodes && q.dqb_curinodes >= inodes)
		return say(r, "%s has used its quota of %" PRIu64 " files on %s", whose, inodes,
			   mount);
	return !of_files && bytes && q.dqb_curspace + MAX(SLACK, wanted_bytes(f)) > bytes &&
	       say(r, "%s has used %s of its quota of %s on %s", whose,
		   size_words(f, q.dqb_curspace), size_words(f, bytes), mount);
}

/* A file's owner pays for it, and the caller for a new one. */
static bool measure_quotas(const struct failed_call *f, struct reason *r)
{
	const struct dw_node *n = &place_of(f)->is;
	bool is_new = S_ISDIR(n->mode);
	int fd = open_mount(f, place_of(f));
	uint32_t uid = is_new ? f->state->fsuid : n->uid;
	uint32_t gid = is_new && !(n->mode & S_ISGID) ? f->state->fsgid : n->gid;

	/* A new file is charged for its inode before any block. */
	for (int of_files = 1; of_files >= 0; of_files--)
		if (say_quota(f, r, fd, USRQUOTA, uid, of_files) ||
		    say_quota(f, r, fd, GRPQUOTA, gid, of_files))
			return true;
	return say_project_quota(f, r, fd);
}

bool over_quota(const struct failed_call *f, struct reason *r)
{
	return place_of(f) && look(f, r, measure_quotas, key_of(f));
}

/* The kernel tests the caller's limit first, so the lower of the two is the one that was met. */
bool file_too_large(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = place_of(f);
	uint64_t limit = f->state->rlimits[RLIMIT_FSIZE];

	if (!n || !S_ISREG(n->is.mode))
		return false;
	if (limit < n->is.most_bytes)
		return say(r, "RLIMIT_FSIZE is %s, and the file has %s", size_words(f, limit),
			   size_words(f, n->is.size));
	if (f->state->is_compat)
		return n->is.size >= INT32_MAX && n->is.size < n->is.most_bytes &&
		       say(r, "this 32-bit program has opened the file without O_LARGEFILE");
	return n->is.most_bytes < INT64_MAX &&
	       say(r, "a file on %s can have %s at most", mount_words(f, n),
		   size_words(f, n->is.most_bytes));
}

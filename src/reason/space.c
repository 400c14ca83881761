/* File systems, quotas and files that have no more room. */
#include "reason/explainers.h"
#include "reason/holders.h"
#include "reason/look.h"
#include "system/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/quota.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK 512
#define LEAST_COUNTER_BATCH 32
#define FULL_DEVICE makedev(1, 7)
#define SLACK (1U << 20) /* a file system refuses a little before its last block is gone */
#define NOTABLE_SHARE 10 /* a tenth of what is in use */

struct room {
	uint64_t size, free, available; /* in bytes; the last is without the reserve */
	uint64_t inodes, free_inodes;
};

/* The largest file of a kind that some process holds. */
struct largest {
	uint64_t size;
	int pid;
	const char *path;
};

struct fillers {
	struct largest deleted, written;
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

static const char *weigh_file(const struct failed_call *f, const struct use *u, void *fillers)
{
	const struct dw_node *place = &place_of(f)->is;
	struct fillers *all = fillers;
	struct largest *l = u->file.stx_nlink ? &all->written : &all->deleted;
	uint64_t size = u->file.stx_blocks * BLOCK;

	if (S_ISREG(u->file.stx_mode) && size > l->size &&
	    (makedev(u->file.stx_dev_major, u->file.stx_dev_minor) ==
		     device_number(place->device) ||
	     u->file.stx_mnt_id == place->mount) &&
	    (!u->file.stx_nlink || use_writes(u)))
		*l = (struct largest){ size, u->pid, use_path(f, u) };
	return NULL;
}

static uint64_t tmpfs_size(const struct failed_call *f)
{
	const struct dw_tmpfs *t = PART(f, DW_PART_TMPFS, struct dw_tmpfs);

	return t->most_blocks * t->block_size;
}

static bool say_fillers(const struct failed_call *f, struct reason *r, uint64_t used)
{
	const struct walk_node *own = place_of(f);
	struct fillers all = { 0 };
	bool has_deleted, has_written;

	say_holders(f, r, USE_DESCRIPTOR | USE_MAPPING, weigh_file, &all);
	has_deleted = all.deleted.size && all.deleted.size >= used / NOTABLE_SHARE;
	has_written = all.written.size && all.written.size >= used / NOTABLE_SHARE;
	if (has_deleted)
		say(r, "; %s holds %s in %s", holder_words(f, r, all.deleted.pid),
		    size_words(f, all.deleted.size), all.deleted.path);
	if (has_written)
		say(r, "; %s is writing %s, which has %s", holder_words(f, r, all.written.pid),
		    all.written.path, size_words(f, all.written.size));
	else if (S_ISREG(own->is.mode) && own->is.size >= used / NOTABLE_SHARE &&
		 own->is.size <= used)
		say(r, "; %s itself has %s", own->path, size_words(f, own->is.size));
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

/* The file itself may have been removed since, so its mount is asked. */
static int open_file_system(const struct failed_call *f)
{
	const struct walk_node *n = place_of(f);
	CLEANUP(close_fd) int root = open_root(f);
	int fd = open_inside(root, *n->mount_point ? n->mount_point : n->path);
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &st) == 0 &&
	    st.stx_mnt_id == n->is.mount)
		return fd;
	close_fd(&fd);
	return -1;
}

static bool measure_file_system(const struct failed_call *f, struct reason *r)
{
	struct statvfs fs;

	if (fstatvfs(open_file_system(f), &fs) < 0)
		return false;

	struct room room = { fs.f_blocks * fs.f_frsize, fs.f_bfree * fs.f_frsize,
			     fs.f_bavail * fs.f_frsize, fs.f_files, fs.f_ffree };

	return say_no_inodes(f, r, &room) ||
	       (say_no_blocks(f, r, &room) && say_fillers(f, r, room.size - room.free));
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

static bool say_quota(const struct failed_call *f, struct reason *r, int fd, int type, uint32_t id)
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
	return bytes && q.dqb_curspace + MAX(SLACK, wanted_bytes(f)) > bytes &&
	       say(r, "%s has used %s of its quota of %s on %s", whose,
		   size_words(f, q.dqb_curspace), size_words(f, bytes), mount);
}

/* A file's owner pays for it, and the caller for a new one. */
static bool measure_quotas(const struct failed_call *f, struct reason *r)
{
	const struct dw_node *n = &place_of(f)->is;
	bool is_new = S_ISDIR(n->mode);
	int fd = open_file_system(f);

	return say_quota(f, r, fd, USRQUOTA, is_new ? f->state->fsuid : n->uid) ||
	       say_quota(f, r, fd, GRPQUOTA,
			 is_new && !(n->mode & S_ISGID) ? f->state->fsgid : n->gid);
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
	return n->is.most_bytes && say(r, "a file on %s can have %s at most", mount_words(f, n),
				       size_words(f, n->is.most_bytes));
}

#include "system/space.h"

#include "system/file.h"
#include "system/mountinfo.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_TEXT (4 << 20)
#define LOCAL_TYPES "bcachefs btrfs exfat ext2 ext3 ext4 f2fs jfs ntfs3 tmpfs vfat xfs zfs"

/* The walk uses only what the kernel has cached, and a mount that hides this one is not asked. */
static bool ask_mount(int root, const char *point, uint64_t id, struct statvfs *out)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | RESOLVE_CACHED };
	CLEANUP(close_fd) int fd = (int)syscall(SYS_openat2, root, point, &how, sizeof(how));
	struct statx found;

	return fd >= 0 &&
	       statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &found) == 0 &&
	       found.stx_mnt_id == id && fstatvfs(fd, out) == 0;
}

static void measure(int root, const struct mount_line *m, struct hash *all)
{
	struct statvfs v;

	if (!has_word(LOCAL_TYPES, m->type) || !starts_with(m->options, "rw") ||
	    hash_find(all, &m->device, sizeof(m->device)) ||
	    !ask_mount(root, m->point, m->id, &v) || !v.f_blocks)
		return;

	struct space *s = arena_new(all->arena, struct space);

	*s = (struct space){
		.device = m->device,
		.fsid = v.f_fsid,
		.mount_point = arena_printf(all->arena, "%s", m->point),
		.is_in_memory = streq(m->type, "tmpfs"),
		.bytes = (int64_t)((v.f_blocks - v.f_bfree) * v.f_frsize),
		.free_bytes = (int64_t)(v.f_bavail * v.f_frsize),
		.inodes = (int64_t)(v.f_files - v.f_ffree),
		.free_inodes = (int64_t)v.f_favail,
	};
	hash_insert(all, &s->device, sizeof(s->device), s);
}

void space_measure(int pid, struct hash *all)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	const char *process = pid ? arena_printf(all->arena, "/proc/%d", pid) : "/proc/self";
	CLEANUP(close_fd)
	int root = open(arena_printf(all->arena, "%s/root", process), O_PATH | O_CLOEXEC);
	struct hash automounters = { all->arena };
	struct mount_line m;

	file_read(arena_printf(all->arena, "%s/mountinfo", process), MOST_TEXT, &text);
	for (char *rest = buf_text(&text); root >= 0 && mountinfo_next(&rest, &m);) {
		/* A look at what an automounter has mounted would keep that from expiring. */
		if (streq(m.type, "autofs") ||
		    hash_find(&automounters, &m.parent, sizeof(m.parent))) {
			uint64_t *id = arena_new(all->arena, uint64_t);

			*id = m.id;
			hash_insert(&automounters, id, sizeof(*id), id);
		} else {
			measure(root, &m, all);
		}
	}
}

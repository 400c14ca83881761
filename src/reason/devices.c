/* Devices that someone else has claimed. */
#include "reason/explainers.h"
#include "reason/holders.h"
#include "reason/look.h"
#include "system/file.h"
#include "system/mountinfo.h"

#include <glob.h>
#include <limits.h>

#define MOST_MOUNT_TEXT (64 << 20)

struct mount_search {
	const struct failed_call *f;
	uint32_t device;
	const char *point;
	int pid; /* that has it there */
};

static const struct dw_node *device_of(const struct failed_call *f)
{
	return &f->walks[0].file->is;
}

static const char *judge_opener(const struct failed_call *f, const struct use *u, void *unused)
{
	return (u->file.stx_mode & S_IFMT) == (device_of(f)->mode & S_IFMT) &&
			       makedev(u->file.stx_rdev_major, u->file.stx_rdev_minor) ==
				       device_number(device_of(f)->special_device)
		       ? words(f, "has %s open", use_path(f, u))
		       : NULL;
}

static void seek_mount(int pid, void *search)
{
	struct mount_search *s = search;
	CLEANUP(buf_free) struct buf mounts = { 0 };
	struct mount_line m;

	if (s->point ||
	    file_read(words(s->f, "/proc/%d/mountinfo", pid), MOST_MOUNT_TEXT, &mounts) < 0)
		return;
	for (char *rest = buf_text(&mounts); mountinfo_next(&rest, &m);) {
		if (m.device == s->device) {
			s->point = words(s->f, "%s", m.point);
			s->pid = pid;
			return;
		}
	}
}

/* `place` is the directory of a disk or a partition in /sys. */
static bool say_if_mounted(const struct failed_call *f, struct reason *r, const char *place,
			   const char *what)
{
	const char *number = machine_file(words(f, "%s/dev", place));
	struct mount_search s = { f, mountinfo_device(number) };

	if (!*number)
		return false;
	seek_mount(f->state->pid, &s);
	each_process(seek_mount, &s);
	if (!s.point)
		return false;
	say(r, "%s is mounted at %s", what, s.point);
	return is_in_namespace(words(f, "/proc/%d", s.pid), "mnt", f->state->mount_namespace) ||
	       say(r, " in the mount namespace of %s", holder_words(f, r, s.pid));
}

/* The paths that match, which live as long as the child. */
static glob_t matches(const char *pattern)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	return found;
}

static bool say_if_claimed(const struct failed_call *f, struct reason *r, const char *place,
			   const char *what)
{
	glob_t layers = matches(words(f, "%s/holders/*", place));

	if (layers.gl_pathc)
		return say(r, "%s is part of %s", what, strrchr(layers.gl_pathv[0], '/') + 1);
	if (strstr(machine_file("/proc/swaps"), words(f, "\n/dev%s ", strrchr(place, '/'))))
		return say(r, "%s is in use as swap", what);
	return say_if_mounted(f, r, place, what);
}

/* The kernel's own claims come first: many programs open a disk without claiming it. */
static bool find_disk_claim(const struct failed_call *f, struct reason *r)
{
	dev_t number = device_number(device_of(f)->special_device);
	char disk[PATH_MAX];

	if (!realpath(words(f, "/sys/dev/block/%u:%u", major(number), minor(number)), disk))
		return false;
	if (say_if_claimed(f, r, disk, "the device"))
		return true;

	glob_t partitions = matches(words(f, "%s%s*", disk, strrchr(disk, '/')));

	for (size_t i = 0; i < partitions.gl_pathc; i++) {
		const char *place = partitions.gl_pathv[i];

		if (say_if_claimed(f, r, place,
				   words(f, "its partition %s", strrchr(place, '/') + 1)))
			return true;
	}
	return false;
}

static bool find_device_users(const struct failed_call *f, struct reason *r)
{
	return (S_ISBLK(device_of(f)->mode) && find_disk_claim(f, r)) ||
	       say_holders(f, r, DW_USE_DESCRIPTOR, judge_opener, NULL);
}

bool busy_device(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	return n && (S_ISBLK(n->is.mode) || S_ISCHR(n->is.mode)) &&
	       look(f, r, find_device_users, words(f, "%o %u", n->is.mode, n->is.special_device));
}

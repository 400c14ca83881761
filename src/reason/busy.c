/* Programs, mounts, devices and locks that someone else is using. */
#include "reason/explainers.h"
#include "reason/holders.h"
#include "reason/look.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#define ALL_USES (USE_DESCRIPTOR | USE_DIRECTORY | USE_ROOT | USE_PROGRAM | USE_MAPPING)

static bool look_at_file(const struct failed_call *f, struct reason *r, explainer *work,
			 const struct walk_node *n)
{
	return look(f, r, work, words(f, "%u %u %llu", f->state->call, n->is.mount, n->is.inode));
}

static const char *judge_writer(const struct failed_call *f, const struct use *u, void *unused)
{
	if (!is_use_of(u, &f->walks[0].file->is) || !use_writes(u))
		return NULL;
	return u->kind == USE_MAPPING ? "has it mapped from a descriptor for writing"
				      : words(f, "has it open for writing as descriptor %d", u->fd);
}

static const char *judge_runner(const struct failed_call *f, const struct use *u, void *unused)
{
	return is_use_of(u, &f->walks[0].file->is) ? "is running it" : NULL;
}

static bool find_text_users(const struct failed_call *f, struct reason *r)
{
	if (f->call->classes & CALL_EXECS)
		return say_holders(f, r, USE_DESCRIPTOR | USE_MAPPING, judge_writer, NULL);
	return say_holders(f, r, USE_PROGRAM, judge_runner, NULL);
}

bool busy_text(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	if (n && n->is.flags & INODE_SWAP_FILE)
		return say(r, "%s is in use as swap", n->path);
	return n && look_at_file(f, r, find_text_users, n);
}

static const char *judge_mount_user(const struct failed_call *f, const struct use *u, void *unused)
{
	if (u->file.stx_mnt_id != f->walks[0].file->is.mount)
		return NULL;
	switch (u->kind) {
	case USE_DESCRIPTOR:
		return words(f, "has %s open", use_path(f, u));
	case USE_DIRECTORY:
		return words(f, "has its working directory in %s", use_path(f, u));
	case USE_ROOT:
		return "has its root there";
	case USE_PROGRAM:
		return words(f, "is running %s", use_path(f, u));
	default:
		return words(f, "has %s mapped", use_path(f, u));
	}
}

static bool find_mount_users(const struct failed_call *f, struct reason *r)
{
	return say_holders(f, r, ALL_USES, judge_mount_user, NULL);
}

bool busy_mount(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	if (!n || !n->is.is_mount_root)
		return false;
	if (*f->parts[DW_PART_CHILD_MOUNT].text)
		return say(r, "%s is mounted beneath it", f->parts[DW_PART_CHILD_MOUNT].text);
	return look_at_file(f, r, find_mount_users, n);
}

bool mount_point_in_the_way(const struct failed_call *f, struct reason *r)
{
	each_walk(w, f) if (w->file && w->file->is_covered) return say(
		r, "%s is a mount point, of %s", w->file->path, w->file->is.type);
	return false;
}

static const char *judge_device_user(const struct failed_call *f, const struct use *u, void *unused)
{
	const struct dw_node *device = &f->walks[0].file->is;

	return (u->file.stx_mode & S_IFMT) == (device->mode & S_IFMT) &&
			       makedev(u->file.stx_rdev_major, u->file.stx_rdev_minor) ==
				       device_number(device->special_device)
		       ? words(f, "has %s open", use_path(f, u))
		       : NULL;
}

static bool find_device_users(const struct failed_call *f, struct reason *r)
{
	const struct dw_node *device = &f->walks[0].file->is;
	dev_t number = device_number(device->special_device);
	const char *mounts = process_file(f, f->state->pid, "mountinfo");
	const char *column = words(f, " %u:%u ", major(number), minor(number));
	const char *line = strstr(*mounts ? mounts : machine_file("/proc/self/mountinfo"), column);

	if (!line || !S_ISBLK(device->mode))
		return say_holders(f, r, USE_DESCRIPTOR, judge_device_user, NULL);
	line += strlen(column);
	line += strcspn(line, " ") + 1;
	return say(r, "the device is mounted at %.*s", (int)strcspn(line, " "), line);
}

bool busy_device(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	return n && (S_ISBLK(n->is.mode) || S_ISCHR(n->is.mode)) &&
	       look_at_file(f, r, find_device_users, n);
}

struct lock {
	bool is_flock, is_exclusive;
	bool is_of_process; /* a POSIX lock, and not one of an open file */
	uint64_t first, last;
};

/* A range that counts from the file's position or its end is taken for the whole file. */
static bool wanted_lock(const struct failed_call *f, struct lock *l)
{
	const char *input = f->parts[DW_PART_INPUT].bytes;
	int command = (int)f->state->args[1];
	struct flock asked = { 0 };

	*l = (struct lock){ .last = UINT64_MAX };
	if (f->call->decoder == DECODE_FLOCK) {
		l->is_flock = true;
		l->is_exclusive = command & LOCK_EX;
		return true;
	}
	if ((command != F_SETLK && command != F_OFD_SETLK) || f->state->is_compat || !input)
		return false;
	memcpy(&asked, input, MIN(f->parts[DW_PART_INPUT].size, sizeof(asked)));
	l->is_exclusive = asked.l_type == F_WRLCK;
	l->is_of_process = command == F_SETLK;
	if (asked.l_whence == SEEK_SET && asked.l_len >= 0) {
		l->first = (uint64_t)asked.l_start;
		l->last = asked.l_len ? l->first + (uint64_t)asked.l_len - 1 : UINT64_MAX;
	}
	return true;
}

/* "lock: 1: POSIX  ADVISORY  WRITE 359 00:13:11691 0 EOF" */
static bool parse_lock(const char *line, struct lock *l)
{
	char kind[16], access[16], first[24], last[24];

	if (sscanf(line, " lock: %*s %15s %*s %15s %*s %*s %23s %23s", kind, access, first, last) !=
	    4)
		return false;
	*l = (struct lock){ streq(kind, "FLOCK"), streq(access, "WRITE"), streq(kind, "POSIX") };
	if (!parse_digits(last, &l->last))
		l->last = UINT64_MAX;
	return parse_digits(first, &l->first) && has_word("FLOCK POSIX OFDLCK", kind);
}

/* A descriptor's fdinfo has the locks that are held through it, even if whoever took them is gone.
 */
static const char *judge_locker(const struct failed_call *f, const struct use *u, void *lock)
{
	const struct lock *wanted = lock;
	bool is_own = u->pid == f->state->pid;
	struct lock held;

	if (!is_use_of(u, &f->walks[0].file->is) || (is_own && u->fd == (int)f->state->args[0]))
		return NULL;
	for (const char *at = process_file(f, u->pid, words(f, "fdinfo/%d", u->fd));
	     (at = strstr(at, "\nlock:")); at++) {
		if (!parse_lock(at, &held) || held.is_flock != wanted->is_flock ||
		    !(held.is_exclusive || wanted->is_exclusive) || held.first > wanted->last ||
		    held.last < wanted->first ||
		    (is_own && held.is_of_process && wanted->is_of_process))
			continue;
		if (held.is_flock)
			return held.is_exclusive ? "holds an exclusive flock"
						 : "holds a shared flock";
		return words(f, "holds a %s lock from byte %" PRIu64 " to %s",
			     held.is_exclusive ? "write" : "read", held.first,
			     held.last == UINT64_MAX ? "the end" : words(f, "%" PRIu64, held.last));
	}
	return NULL;
}

static bool find_lockers(const struct failed_call *f, struct reason *r)
{
	struct lock wanted;

	return wanted_lock(f, &wanted) && say_holders(f, r, USE_DESCRIPTOR, judge_locker, &wanted);
}

bool held_lock(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;
	struct lock l;

	return n && wanted_lock(f, &l) &&
	       look(f, r, find_lockers,
		    words(f, "%u %llu %d %d %" PRIu64 " %" PRIu64, n->is.mount, n->is.inode,
			  l.is_flock, l.is_exclusive, l.first, l.last));
}

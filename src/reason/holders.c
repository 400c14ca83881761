#include "reason/holders.h"

#include "system/file.h"
#include "system/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_TEXT (64 << 20)

struct search {
	const struct failed_call *f;
	struct reason *reason;
	unsigned kinds;
	use_judge *judge;
	void *context;
	size_t count;
};

const char *process_file(const struct failed_call *f, int pid, const char *name)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	file_read(words(f, "/proc/%d/%s", pid, name), MOST_TEXT, &text);
	return words(f, "%s", buf_text(&text));
}

const char *holder_words(const struct failed_call *f, struct reason *r, int pid)
{
	CLEANUP(buf_free) struct buf name = { 0 };

	return who_words(f, r, pid, process_add_name(pid, &name) ? buf_text(&name) : "unknown");
}

/* A subvolume of btrfs shows another device number than its file system has. */
bool is_on_file_system_of(const struct use *u, const struct dw_node *n)
{
	return makedev(u->file.stx_dev_major, u->file.stx_dev_minor) == device_number(n->device) ||
	       u->file.stx_mnt_id == n->mount;
}

bool is_use_of(const struct use *u, const struct dw_node *n)
{
	return u->file.stx_ino == n->inode && is_on_file_system_of(u, n);
}

const char *use_path(const struct failed_call *f, const struct use *u)
{
	char path[PATH_MAX];
	ssize_t length = readlink(u->link, path, sizeof(path));

	return length > 0 ? words(f, "%.*s", (int)length, path) : "a file";
}

bool use_writes(const struct use *u)
{
	struct stat link;

	return lstat(u->link, &link) == 0 && link.st_mode & S_IWUSR;
}

/* The attributes are those in the cache, so no server of a file system is asked. */
static const char *judge_link(const struct search *s, struct use u, const char *name)
{
	char link[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/%s", u.pid, name);
	u.link = link;
	if (!(s->kinds & u.kind) || statx(AT_FDCWD, link, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
					  STATX_BASIC_STATS | STATX_MNT_ID, &u.file) < 0)
		return NULL;
	return s->judge(s->f, &u, s->context);
}

static const char *judge_links(const struct search *s, struct use u, const char *folder)
{
	char name[PATH_MAX];
	const char *verdict = NULL;

	snprintf(name, sizeof(name), "/proc/%d/%s", u.pid, folder);

	DIR *all = s->kinds & u.kind ? opendir(name) : NULL;

	for (const struct dirent *e; all && !verdict && (e = readdir(all));) {
		u.fd = (int)strtol(e->d_name, NULL, 10);
		snprintf(name, sizeof(name), "%s/%s", folder, e->d_name);
		verdict = e->d_type == DT_LNK ? judge_link(s, u, name) : NULL;
	}
	if (all)
		closedir(all);
	return verdict;
}

static bool is_younger_than_failure(const struct failed_call *f, int pid)
{
	struct timespec now;
	uint64_t started = process_start_ticks(pid), age = now_ns() - f->state->header.time;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return started != UINT64_MAX &&
	       started * (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK)) + age >
		       (uint64_t)now.tv_sec * NS_PER_SEC + (uint64_t)now.tv_nsec;
}

static void judge_process(int pid, void *search)
{
	struct search *s = search;
	const char *verdict = judge_link(s, (struct use){ pid, -1, DW_USE_PROGRAM }, "exe");

	verdict = verdict ? verdict
			  : judge_links(s, (struct use){ pid, -1, DW_USE_DESCRIPTOR }, "fd");
	verdict = verdict ? verdict : judge_link(s, (struct use){ pid, -1, DW_USE_ROOT }, "root");
	verdict =
		verdict ? verdict : judge_link(s, (struct use){ pid, -1, DW_USE_DIRECTORY }, "cwd");
	verdict = verdict ? verdict
			  : judge_links(s, (struct use){ pid, -1, DW_USE_MAPPING }, "map_files");
	if (verdict && !is_younger_than_failure(s->f, pid) && ++s->count <= MOST_NAMED)
		say(s->reason, "%s%s %s", s->count > 1 ? ", " : "",
		    holder_words(s->f, s->reason, pid), verdict);
}

void each_process(void (*visit)(int pid, void *context), void *context)
{
	DIR *all = opendir("/proc");
	uint64_t pid;

	for (const struct dirent *e; all && (e = readdir(all));)
		if (parse_digits(e->d_name, &pid) && (pid_t)pid != getpid())
			visit((int)pid, context);
	if (all)
		closedir(all);
}

bool say_holders(const struct failed_call *f, struct reason *r, unsigned kinds, use_judge *judge,
		 void *context)
{
	struct search s = { f, r, kinds, judge, context };

	each_process(judge_process, &s);
	if (s.count > MOST_NAMED)
		say(r, ", and %zu more", s.count - MOST_NAMED);
	return s.count;
}

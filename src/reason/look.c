#include "reason/look.h"

#include "base/hash.h"
#include "system/file.h"
#include "system/subprocess.h"
#include "system/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_ANSWERS 256
#define MOST_FILE (4 << 20)
#define FRESH NS_PER_SEC
#define TOO_LATE (30 * NS_PER_SEC) /* the machine says little about a failure that is this old */

/* Looks take a tenth of the time at most, after a burst of 10 s. */
#define TIME_PRICE 10
#define MOST_CREDIT (100 * NS_PER_SEC)

struct answer {
	char *key;
	uint64_t time; /* at which the look began */
	struct buf bytes;
};

static struct hash answers;
static uint64_t spent_until;

static void forget(struct answer *a)
{
	hash_remove(&answers, a->key, strlen(a->key));
	buf_free(&a->bytes);
	free(a->key);
	free(a);
}

static struct answer *new_answer(const char *key)
{
	struct answer *a = hash_find_text(&answers, key);

	if (a || answers.count == MOST_ANSWERS)
		forget(a ? a : hash_next(&answers, NULL)->value);
	a = xcalloc(1, sizeof(*a));
	*a = (struct answer){ xstrdup(key), now_ns() };
	hash_insert_text(&answers, a->key, a);
	return a;
}

void looks_free(void)
{
	hash_each(entry, &answers)
		forget(entry->value);
	hash_free(&answers);
}

struct question {
	const struct failed_call *f;
	explainer *work;
};

static void answer_in_child(const void *question, struct buf *out)
{
	const struct question *q = question;
	struct reason r = { 0 };

	if (!q->work(q->f, &r))
		return;
	buf_add(out, &r.holder, sizeof(r.holder));
	buf_add(out, r.text.data, r.text.length);
}

static struct answer *ask(const struct failed_call *f, explainer *work, const char *key)
{
	struct answer *a = new_answer(key);

	if (subprocess_output(answer_in_child, &(struct question){ f, work }, &a->bytes) != 0)
		a->bytes.length = 0;
	spent_until = MAX(spent_until, a->time) + (now_ns() - a->time) * TIME_PRICE;
	return a;
}

/* A look that began after the failure is as good as a new one. An earlier one is used only in a
 * flood, and only for the same process, which is then retrying. */
bool look(const struct failed_call *f, struct reason *r, explainer *work, const char *key)
{
	const struct dw_snapshot *s = f->state;
	const char *whole = words(f, "%" PRIxPTR " %d %u %u %s", (uintptr_t)work, s->pid, s->error,
				  s->mount_namespace, key);
	struct answer *a = hash_find_text(&answers, whole);
	uint64_t now = now_ns();

	if (!a || a->time < s->header.time) {
		if (spent_until < now + MOST_CREDIT && now < s->header.time + TOO_LATE)
			a = ask(f, work, whole);
		else if (!a || a->time + FRESH < s->header.time)
			return !(r->is_left_out = true);
	}
	if (a->bytes.length < sizeof(r->holder))
		return false;
	memcpy(&r->holder, a->bytes.data, sizeof(r->holder));
	buf_add(&r->text, a->bytes.data + sizeof(r->holder), a->bytes.length - sizeof(r->holder));
	return true;
}

static void read_answer(void *answer)
{
	struct answer *a = answer;

	if (file_read(a->key, MOST_FILE, &a->bytes) < 0)
		a->bytes.length = 0;
}

const char *machine_file(const char *path)
{
	struct answer *a = hash_find_text(&answers, path);

	if (!a || a->time + FRESH < now_ns())
		thread_run(read_answer, a = new_answer(path));
	return buf_text(&a->bytes);
}

int64_t machine_number(const char *path)
{
	const char *text = machine_file(path);

	return *text ? strtoll(text, NULL, 10) : -1;
}

/* A subvolume of btrfs shows another device number than its file system has. */
bool has_our_root(const struct failed_call *f)
{
	static struct stat root, our_mounts;

	if (!root.st_ino && (stat("/", &root) < 0 || stat("/proc/self/ns/mnt", &our_mounts) < 0))
		return false;
	return root.st_ino == f->state->root_inode &&
	       (root.st_dev == device_number(f->state->root_device) ||
		(!major(root.st_dev) && streq(f->parts[DW_PART_ROOT].text, "/") &&
		 f->state->mount_namespace == our_mounts.st_ino));
}

bool is_in_namespace(const char *process, const char *kind, uint32_t number)
{
	char path[PATH_MAX];
	struct stat st;

	snprintf(path, sizeof(path), "%s/ns/%s", process, kind);
	return stat(path, &st) == 0 && st.st_ino == number;
}

const char *namespace_member(const struct failed_call *f, const char *kind, uint32_t number)
{
	const char *found = words(f, "/proc/%d", f->state->pid);
	DIR *all;

	if (is_in_namespace("/proc/self", kind, number))
		return "/proc/self";
	if (is_in_namespace(found, kind, number))
		return found;
	found = NULL;
	all = opendir("/proc");
	for (const struct dirent *e; all && !found && (e = readdir(all));)
		if (e->d_type == DT_DIR &&
		    is_in_namespace(words(f, "/proc/%s", e->d_name), kind, number))
			found = words(f, "/proc/%s", e->d_name);
	if (all)
		closedir(all);
	return found;
}

/* Closes the descriptor unless it is of that inode. */
static int verify(int fd, uint64_t inode)
{
	struct statx st;

	if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st) == 0 &&
	    st.stx_ino == inode)
		return fd;
	close_fd(&fd);
	return -1;
}

/* The other process may have the same root, or the whole namespace's. */
int open_root(const struct failed_call *f)
{
	const char *member = namespace_member(f, "mnt", f->state->mount_namespace);
	CLEANUP(close_fd) int top = member ? open(words(f, "%s/root", member), O_PATH) : -1;
	int root = verify(file_find_inside(top, f->parts[DW_PART_ROOT].text), f->state->root_inode);

	return root >= 0 ? root : verify(file_find_inside(top, "/"), f->state->root_inode);
}

int open_mount(const struct failed_call *f, const struct walk_node *n)
{
	CLEANUP(close_fd) int root = open_root(f);
	int fd = file_find_inside(root, *n->mount_point ? n->mount_point : n->path);
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &st) == 0 &&
	    st.stx_mnt_id == n->is.mount)
		return fd;
	close_fd(&fd);
	return -1;
}

int open_node(const struct failed_call *f, const struct walk_node *n)
{
	CLEANUP(close_fd) int root = open_root(f);

	return verify(file_find_inside(root, n->path), n->is.inode);
}

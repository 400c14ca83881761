#include "system/symbols/mapped.h"

#include "base/hash.h"
#include "system/file.h"
#include "system/mountinfo.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAST_CACHED 16
#define MAX_CACHED 512
#define MAX_CACHED_BYTES (40U << 20)
#define HUNG_BACKOFF (30 * NS_PER_SEC)

struct mapped_file {
	struct dw_mapping latest; /* through which the file may be reached */
	struct elf *elf;
	size_t references, key_length;
	uint64_t last_use;
	int tried_with; /* the pid at the last failure */
	bool is_not_elf;
	char key[]; /* its struct dw_file_id, and then its path */
};

static struct hash files;

/* The files whose symbols are in memory. The one that was used longest ago makes way. */
static struct mapped_file *cached[MAX_CACHED];
static size_t cached_count, cached_bytes;
static uint64_t uses;

/* The file system that last failed to answer. */
static struct {
	uint64_t device, until;
} hung;

struct mapped_file *mapped_file_of(const struct dw_mapping *m)
{
	char key[sizeof(m->file) + sizeof(m->path)];
	size_t length = sizeof(m->file) + strnlen(m->path, sizeof(m->path));

	memcpy(key, &m->file, sizeof(m->file));
	memcpy(key + sizeof(m->file), m->path, length - sizeof(m->file));

	struct mapped_file *f = hash_find(&files, key, length);

	if (!f) {
		f = xcalloc(1, sizeof(*f) + length);
		f->key_length = length;
		hash_insert(&files, memcpy(f->key, key, length), length, f);
	}
	f->latest = *m;
	f->references++;
	return f;
}

static void drop_symbols(size_t index)
{
	struct mapped_file *f = cached[index];

	cached[index] = cached[--cached_count];
	cached_bytes -= elf_size(f->elf);
	elf_free(f->elf);
	f->elf = NULL;
}

void mapped_release(struct mapped_file *f)
{
	if (--f->references)
		return;
	for (size_t i = 0; f->elf; i++)
		if (cached[i] == f)
			drop_symbols(i);
	hash_remove(&files, f->key, f->key_length);
	free(f);
	if (!files.count)
		hash_free(&files);
}

size_t mapped_count(void)
{
	return files.count;
}

const char *mapped_path(const struct mapped_file *f)
{
	return f->latest.path;
}

/* Takes an O_PATH descriptor, and opens the file only if it is the very one that was mapped. The
 * device is not compared, as btrfs and overlayfs show another than the kernel has. Deleting a
 * file changes its ctime, so that of a deleted one says nothing. */
static int open_if_same(int place, const struct dw_file_id *id)
{
	struct stat s;

	if (fstat(place, &s) < 0 || !S_ISREG(s.st_mode) || s.st_ino != id->inode ||
	    (uint64_t)s.st_size != id->size ||
	    s.st_mtim.tv_sec * NS_PER_SEC + s.st_mtim.tv_nsec != id->modified ||
	    (s.st_nlink && s.st_ctim.tv_sec * NS_PER_SEC + s.st_ctim.tv_nsec != id->changed))
		return -1;
	return file_open_found(place);
}

static int open_under(const char *root, const char *path, const struct dw_file_id *id)
{
	CLEANUP(close_fd) int place = file_find_under(root, path);

	return open_if_same(place, id);
}

static int open_as_seen_by(int pid, const struct dw_mapping *m)
{
	char root[64];

	snprintf(root, sizeof(root), "/proc/%d/root", pid);
	return open_under(root, m->path, &m->file);
}

/* Opens the file through any mount in our namespace that holds it. This finds the files of a
 * container that has ended. */
static int open_by_device(const struct dw_mapping *m)
{
	CLEANUP(buf_free) struct buf mounts = { 0 };
	struct mount_line mount;
	int fd = -1;

	file_read("/proc/self/mountinfo", 64 << 20, &mounts);
	for (char *rest = buf_text(&mounts); fd < 0 && mountinfo_next(&rest, &mount);)
		if (mount.device == m->file.device && starts_with(m->inside, mount.root))
			fd = open_under(mount.point, m->inside + strlen(mount.root), &m->file);
	return fd;
}

/* This reaches a deleted file too, but waits for the process's mmap_lock, and so comes last. */
static int open_mapping(const void *mapping)
{
	const struct dw_mapping *m = mapping;
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/map_files/%llx-%llx", m->pid, m->start, m->end);

	int fd = open_if_same(open(path, O_PATH), &m->file);

	errno = ENOENT;
	return fd;
}

static int open_by_path(const void *mapping)
{
	const struct dw_mapping *m = mapping;
	int fd = open_by_device(m);

	if (fd < 0)
		fd = open_as_seen_by(m->pid, m);
	if (fd < 0)
		fd = open_as_seen_by(m->parent, m);
	if (fd < 0)
		fd = open_under("/", m->path, &m->file);
	errno = ENOENT;
	return fd;
}

/* The vDSO is the same in every 64-bit process, so ours stands in. */
static int open_vdso(const void *mapping)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = memfd_create("vdso", 0);

	if (image &&
	    write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) > 0)
		return fd;
	errno = ENOEXEC;
	return -1;
}

/* A few files always stay, however large, or one stack could have them read again for each frame.
 */
static void cache_symbols(struct mapped_file *f)
{
	cached_bytes += elf_size(f->elf);
	while (cached_count == MAX_CACHED ||
	       (cached_count > LEAST_CACHED && cached_bytes > MAX_CACHED_BYTES)) {
		size_t oldest = 0;

		for (size_t i = 1; i < cached_count; i++)
			if (cached[i]->last_use < cached[oldest]->last_use)
				oldest = i;
		drop_symbols(oldest);
	}
	cached[cached_count++] = f;
}

/* A file that could not be opened is tried again when another process maps it, since that one may
 * have another root. */
const struct elf *mapped_elf(struct mapped_file *f)
{
	const struct dw_mapping *m = &f->latest;

	f->last_use = ++uses;
	if (f->elf || f->is_not_elf || (f->tried_with && f->tried_with == m->pid) ||
	    (m->file.device == hung.device && now_ns() < hung.until))
		return f->elf;
	f->elf = elf_read_with(streq(m->path, DW_VDSO) ? open_vdso : open_by_path, m);
	if (!f->elf && errno == ETIMEDOUT) {
		hung.device = m->file.device;
		hung.until = now_ns() + HUNG_BACKOFF;
	} else if (!f->elf && errno == ENOENT) {
		f->elf = elf_read_with(open_mapping, m); /* a timeout here is the process's fault */
	}
	if (f->elf) {
		cache_symbols(f);
		return f->elf;
	}
	f->is_not_elf = errno == ENOEXEC;
	f->tried_with = m->pid;
	return NULL;
}

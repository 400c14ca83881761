#include "system/slab.h"

#include "system/file.h"

#include <dirent.h>
#include <unistd.h>

/* A cache that may be merged is a link to a directory such as ":0000064". */
static void list_sysfs(struct arena *a, slab_caches *out)
{
	DIR *dir = opendir("/sys/kernel/slab");

	for (struct dirent *e; dir && (e = readdir(dir));) {
		char target[64];

		if (strchr(".:", e->d_name[0]))
			continue;

		ssize_t length = readlinkat(dirfd(dir), e->d_name, target, sizeof(target));
		struct slab_cache c = { arena_printf(a, "%s", e->d_name) };

		if (length > 0)
			c.shared = arena_strndup(a, target, (size_t)length);
		vec_push(a, out, c);
	}
	if (dir)
		closedir(dir);
}

slab_sizes slab_measure(struct arena *a)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	slab_sizes all = { 0 };

	file_read("/proc/slabinfo", 1 << 20, &text);
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, ": slabdata") || *line == '#')
			continue;

		char *at = line + strcspn(line, " ");
		struct slab_size one = { arena_strndup(a, line, (size_t)(at - line)) };
		int64_t in_use = strtoll(at, &at, 10), slots = strtoll(at, &at, 10);

		one.object_size = strtoll(at, NULL, 10);
		one.bytes = MIN(in_use, slots) * one.object_size;
		vec_push(a, &all, one);
	}
	return all;
}

/* A number from the cache's directory in sysfs, or -1. */
static long attribute(const char *cache, const char *name)
{
	CLEANUP(buf_free) struct buf path = { 0 }, text = { 0 };

	buf_printf(&path, "/sys/kernel/slab/%s/%s", cache, name);
	return file_read(buf_text(&path), 32, &text) < 0 ? -1 : strtol(buf_text(&text), NULL, 10);
}

bool slab_is_merged(const char *name)
{
	return attribute(name, "aliases") > 0;
}

bool slab_is_reclaimable(const char *name)
{
	long is_reclaimable = attribute(name, "reclaim_account");

	if (is_reclaimable >= 0)
		return is_reclaimable;
	return streq(name, "dentry") || streq(name, "buffer_head") ||
	       streq(name, "radix_tree_node") || strstr(name, "inode");
}

static void list_slabinfo(struct arena *a, slab_caches *out)
{
	slab_sizes sizes = slab_measure(a);

	vec_each(size, &sizes)
		vec_push(a, out, ((struct slab_cache){ size->name }));
}

slab_caches slab_list(struct arena *a)
{
	slab_caches all = { 0 };

	list_sysfs(a, &all);
	if (!all.count)
		list_slabinfo(a, &all);
	return all;
}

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

static void list_slabinfo(struct arena *a, slab_caches *out)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	file_read("/proc/slabinfo", 1 << 20, &text);
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));)
		if (strstr(line, ": slabdata") && *line != '#')
			vec_push(a, out,
				 ((struct slab_cache){
					 arena_strndup(a, line, strcspn(line, " ")) }));
}

slab_caches slab_list(struct arena *a)
{
	slab_caches all = { 0 };

	list_sysfs(a, &all);
	if (!all.count)
		list_slabinfo(a, &all);
	return all;
}

#include "system/cgroups.h"

#include <dirent.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

/* A part of the hierarchy can be mounted too, so the whole is preferred. */
static void find_mount(struct cgroups *c, uint64_t *top)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct stat st;

	if (!mounts)
		return;
	for (const struct mntent *m; *top != ROOT_CGROUP_ID && (m = getmntent(mounts));) {
		if (!streq(m->mnt_type, "cgroup2") || stat(m->mnt_dir, &st) < 0 ||
		    (c->mount && st.st_ino != ROOT_CGROUP_ID))
			continue;
		c->mount = arena_printf(&c->arena, "%s", m->mnt_dir);
		*top = st.st_ino;
	}
	endmntent(mounts);
}

static void add_children(struct cgroups *c, const char *path)
{
	DIR *directory = opendir(arena_printf(&c->arena, "%s%s", c->mount, path));

	if (!directory)
		return;
	for (const struct dirent *e; (e = readdir(directory));) {
		if (e->d_type != DT_DIR || streq(e->d_name, ".") || streq(e->d_name, ".."))
			continue;

		const char *child =
			arena_printf(&c->arena, "%s/%s", path[1] ? path : "", e->d_name);

		vec_push(&c->arena, &c->list, ((struct cgroup_entry){ e->d_ino, child }));
	}
	closedir(directory);
}

void cgroups_read(struct cgroups *c)
{
	uint64_t top = 0;

	cgroups_free(c);
	find_mount(c, &top);
	if (c->mount)
		vec_push(&c->arena, &c->list, ((struct cgroup_entry){ top, "/" }));
	for (size_t i = 0; i < c->list.count; i++)
		add_children(c, c->list.at[i].path);
}

void cgroups_free(struct cgroups *c)
{
	arena_release(&c->arena);
	*c = (struct cgroups){ 0 };
}

const char *cgroups_path(const struct cgroups *c, uint64_t id)
{
	vec_each(e, &c->list)
		if (e->id == id)
			return e->path;
	return NULL;
}

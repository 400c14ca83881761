#include "system/cgroups.h"

#include "system/file.h"

#include <dirent.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

/* Every runtime uses this controller, and systemd makes its units there too. */
#define V1_CONTROLLER "pids"

static bool is_wanted(const struct cgroups *c, const struct mntent *m)
{
	if (c->is_v1)
		return streq(m->mnt_type, "cgroup") && hasmntopt(m, c->controller ?: V1_CONTROLLER);
	return streq(m->mnt_type, "cgroup2");
}

/* A part of the hierarchy can be mounted too, so the whole is preferred. */
static void find_mount(struct cgroups *c, uint64_t *top)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent m;
	struct stat st;

	if (!mounts)
		return;
	while (*top != DW_ROOT_CGROUP_ID && getmntent_r(mounts, &m, line, sizeof(line))) {
		if (!is_wanted(c, &m) || stat(m.mnt_dir, &st) < 0 ||
		    (c->mount && st.st_ino != DW_ROOT_CGROUP_ID))
			continue;
		c->mount = arena_printf(&c->arena, "%s", m.mnt_dir);
		*top = st.st_ino;
	}
	endmntent(mounts);
}

static void add_children(struct cgroups *c, size_t parent)
{
	const char *path = c->list.at[parent].path;
	DIR *directory = opendir(arena_printf(&c->arena, "%s%s", c->mount, path));

	if (!directory)
		return;
	for (const struct dirent *e; (e = readdir(directory));) {
		if (e->d_type != DT_DIR || streq(e->d_name, ".") || streq(e->d_name, ".."))
			continue;

		const char *child =
			arena_printf(&c->arena, "%s/%s", path[1] ? path : "", e->d_name);

		vec_push(&c->arena, &c->list, ((struct cgroup_entry){ e->d_ino, child, parent }));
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
		add_children(c, i);
}

void cgroups_read_controller(struct cgroups *c, const char *controller)
{
	c->controller = controller;
	c->is_v1 = true;
	cgroups_read(c);
	if (c->mount)
		return;
	c->is_v1 = false;
	cgroups_read(c);
}

void cgroups_free(struct cgroups *c)
{
	arena_release(&c->arena);
	*c = (struct cgroups){ .is_v1 = c->is_v1, .controller = c->controller };
}

uint32_t cgroups_v1_number(void)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	file_read("/proc/cgroups", 1 << 16, &text);

	const char *row = strstr(buf_text(&text), "\n" V1_CONTROLLER "\t");

	return row ? (uint32_t)strtoul(row + sizeof(V1_CONTROLLER), NULL, 10) : 0;
}

const char *cgroups_path(const struct cgroups *c, uint64_t id)
{
	vec_each(e, &c->list)
		if (e->id == id)
			return e->path;
	return NULL;
}

bool cgroups_add_file(const struct cgroups *c, const char *path, const char *name, struct buf *out)
{
	CLEANUP(buf_free) struct buf whole = { 0 };

	if (!c->mount)
		return false;
	buf_printf(&whole, "%s%s/%s", c->mount, path, name);
	return file_read(buf_text(&whole), 1 << 16, out) == 0;
}

int64_t cgroups_number(const struct cgroups *c, const char *path, const char *name,
		       int64_t otherwise)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	char *end;

	cgroups_add_file(c, path, name, &text);

	int64_t number = strtoll(buf_text(&text), &end, 10);

	return end == text.data ? otherwise : number;
}

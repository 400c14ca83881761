#include "system/jail.h"

#include "system/cgroups.h"
#include "system/container.h"
#include "system/file.h"
#include "system/process.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/nsfs.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOWEST_NAMESPACE 0xefffff00U
#define LARGEST_STATE (1 << 20)

static const int clone_flags[DW_NS_KINDS] = DW_NS_CLONE_FLAGS;

/* Takes the namespace at this path, if it has that number or `number` is 0. */
static bool hold(const char *path, uint64_t number, struct dw_jail *out, int *held)
{
	struct stat st;

	if (stat(path, &st) < 0 || (number && st.st_ino != number))
		return false;

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	int flag = ioctl(fd, NS_GET_NSTYPE);

	for (uint32_t kind = 0; kind < DW_NS_KINDS; kind++) {
		if (flag == clone_flags[kind]) {
			*out = (struct dw_jail){ .number = (uint32_t)st.st_ino, .kind = kind };
			*held = fd;
			return true;
		}
	}
	close(fd);
	return false;
}

static bool find_mounted_namespace(uint64_t number, struct dw_jail *out, int *held)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	bool found = false;

	if (!mounts)
		return false;
	for (const struct mntent *m; !found && (m = getmntent(mounts));)
		found = streq(m->mnt_type, "nsfs") && hold(m->mnt_dir, number, out, held);
	endmntent(mounts);
	return found;
}

static bool find_namespace(uint64_t number, struct dw_jail *out, int *held)
{
	bool found = false;
	glob_t links;

	if (glob("/proc/[1-9]*/ns/*", GLOB_NOSORT, NULL, &links) == 0) {
		for (size_t i = links.gl_pathc; i-- && !found;)
			found = hold(links.gl_pathv[i], number, out, held);
		globfree(&links);
	}
	return found || find_mounted_namespace(number, out, held);
}

static uint64_t number_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

/* A container that was started by hand may have any cgroup, or none. */
static bool find_by_state(const char *name, struct dw_jail *out, int *held)
{
	static const struct {
		const char *path, *pid, *start;
	} states[] = {
		{ "/run/crun/%s/status", "\"pid\":", "\"process-start-time\":" },
		{ "/run/runc/%s/state.json", "\"init_process_pid\":", "\"init_process_start\":" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		CLEANUP(buf_free) struct buf path = { 0 }, state = { 0 };
		struct stat own, its;

		buf_printf(&path, states[i].path, name);
		if (file_read(buf_text(&path), LARGEST_STATE, &state) < 0)
			continue;

		int pid = (int)number_after(buf_text(&state), states[i].pid);

		path.length = 0;
		buf_printf(&path, "/proc/%d/ns/pid", pid);
		if (process_start_ticks(pid) == number_after(state.data, states[i].start) &&
		    stat("/proc/self/ns/pid", &own) == 0 && stat(buf_text(&path), &its) == 0 &&
		    own.st_ino != its.st_ino && hold(path.data, 0, out, held))
			return true;
	}
	return false;
}

enum fit {
	FIT_NONE,
	FIT_PREFIX,
	FIT_CGROUP,
	FIT_CONTAINER,
};

static enum fit fit_of(struct arena *a, const char *path, const char *name)
{
	const char *last = strrchr(path, '/') + 1;
	struct container c;

	if (strchr(name, '/'))
		return streq(path + 1, name + (*name == '/')) ? FIT_CGROUP : FIT_NONE;
	if (container_of_path(path, &c) && !path[c.path_length]) {
		container_find_name(path, &c);
		if (streq(c.name, name) || streq(c.id, name))
			return FIT_CONTAINER;
		if (starts_with(c.id, name))
			return FIT_PREFIX;
	}
	if (streq(last, name) || streq(last, arena_printf(a, "%s.service", name)) ||
	    streq(last, arena_printf(a, "%s.scope", name)))
		return FIT_CGROUP;
	return FIT_NONE;
}

static bool is_within(const char *path, const char *outer)
{
	return starts_with(path, outer) && path[strlen(outer)] == '/';
}

/* "/sys/fs/cgroup/a/" is "/a". */
static const char *plain_name(struct cgroups *c, const char *name)
{
	size_t length = strlen(name);

	while (length > 1 && name[length - 1] == '/')
		length--;
	name = arena_strndup(&c->arena, name, length);
	if (c->mount && streq(name, c->mount))
		return "/";
	return c->mount && is_within(name, c->mount) ? name + strlen(c->mount) : name;
}

/* Returns 1 if one cgroup fits best, 0 if none fits, and -1 if several do. */
static int find_cgroup(struct cgroups *c, const char *name, struct dw_jail *out, struct diag *d)
{
	const struct cgroup_entry *best = NULL, *rival = NULL;
	enum fit best_fit = FIT_NONE;

	name = plain_name(c, name);
	vec_each(e, &c->list) {
		enum fit fit = fit_of(&c->arena, e->path, name);

		if (fit > best_fit) {
			best = e;
			best_fit = fit;
			rival = NULL;
		} else if (best && fit == best_fit && !is_within(e->path, best->path)) {
			rival = e;
		}
	}
	if (!best)
		return 0;
	if (rival)
		return diag_fail(d, "-j '%s' fits both %s and %s; give more of the id, or the path",
				 name, best->path, rival->path);
	*out = (struct dw_jail){ .cgroup = best->id };
	/* The kernel reports paths from the real root, which a cgroup namespace hides. */
	if (c->list.at[0].id == ROOT_CGROUP_ID && strlen(best->path) < sizeof(out->path))
		memcpy(out->path, best->path, strlen(best->path));
	return 1;
}

int jail_find(const char *name, struct dw_jail *out, int *held, struct diag *d)
{
	CLEANUP(cgroups_free) struct cgroups cgroups = { 0 };
	uint64_t number = 1;
	bool is_namespace =
		parse_digits(name, &number) && number >= LOWEST_NAMESPACE && number <= UINT32_MAX;

	*out = (struct dw_jail){ .is_host = streq(name, "0") };
	if (out->is_host || (is_namespace && find_namespace(number, out, held)))
		return 0;
	cgroups_read(&cgroups);

	int found = find_cgroup(&cgroups, name, out, d);

	if (found || find_by_state(name, out, held))
		return MIN(found, 0);
	if (is_namespace)
		return diag_fail(d, "there is no namespace %s; 'lsns' lists them", name);
	if (!cgroups.mount)
		return diag_fail(d,
				 "cannot look for the container '%s', as no cgroup2 file system is "
				 "mounted; give -j the number of a namespace, from 'lsns'",
				 name);
	return diag_fail(d,
			 "no running container, systemd unit or cgroup is called '%s'; give -j a "
			 "name or id from 'docker ps' or the like, a path below %s, or a number "
			 "from 'lsns'",
			 name, cgroups.mount);
}

#include "system/container/jail.h"

#include "system/container/names.h"
#include "system/container/runtimes.h"
#include "system/file.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <json-c/json.h>
#include <linux/nsfs.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOWEST_NAMESPACE 0xefffff00U
#define MOST_LISTED 5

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

/* A container that was started by hand may have any cgroup, or none. */
static bool find_by_state(const char *name, struct dw_jail *out, int *held)
{
	static const struct {
		const char *path, *pid, *start;
	} states[] = {
		{ "/run/crun/%s/status", "pid", "process-start-time" },
		{ "/run/runc/%s/state.json", "init_process_pid", "init_process_start" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		CLEANUP(buf_free) struct buf path = { 0 };
		struct stat own, its;

		buf_printf(&path, states[i].path, name);

		json_object *state = runtime_read_json(buf_text(&path));
		int pid = json_object_get_int(json_object_object_get(state, states[i].pid));
		uint64_t start =
			json_object_get_uint64(json_object_object_get(state, states[i].start));

		json_object_put(state);
		path.length = 0;
		buf_printf(&path, "/proc/%d/ns/pid", pid);
		if (pid > 0 && process_start_ticks(pid) == start &&
		    stat("/proc/self/ns/pid", &own) == 0 && stat(buf_text(&path), &its) == 0 &&
		    own.st_ino != its.st_ino && hold(path.data, 0, out, held))
			return true;
	}
	return false;
}

static bool is_kubernetes(const struct jail *j)
{
	return j->selection.chosen.count && j->selection.chosen.at[0].label;
}

static int select_in(struct jail *j, bool is_v1, struct diag *d)
{
	j->selection = (struct cgroup_selection){ 0 };
	j->cgroups.is_v1 = is_v1;
	cgroups_read(&j->cgroups);
	return cgroups_select(&j->cgroups, j->name, containers_find_names, &j->selection, d);
}

static int set_filter(const struct jail *j, struct dw_jail *out, struct diag *d)
{
	const struct cgroup_entry *all = j->cgroups.list.at,
				  *first = j->selection.chosen.at->cgroup;

	*out = (struct dw_jail){ .cgroup = first->id,
				 .hierarchy = j->cgroups.is_v1 ? cgroups_v1_number() : 0,
				 .is_set = is_kubernetes(j),
				 .top = all->id,
				 .path_size = (uint32_t)strlen(first->path) + 1 };
	for (const struct cgroup_entry *e = first; e != all; e = &all[e->parent])
		out->depth++;
	if (j->selection.chosen.count > DW_JAIL_CGROUPS / 2)
		return diag_fail(d, "-j '%s' fits more than %d containers; name fewer", j->name,
				 DW_JAIL_CGROUPS / 2);
	if (out->depth > DW_JAIL_DEEPEST || out->path_size > sizeof(out->path))
		return diag_fail(
			d,
			"-j cannot follow a cgroup that is more than %d levels deep or has a "
			"path of more than %d bytes; name one that holds it",
			DW_JAIL_DEEPEST, DW_CGROUP_PATH_MAX - 1);
	if (!out->is_set)
		memcpy(out->path, first->path, out->path_size);
	return 0;
}

static int explain_absence(struct jail *j, struct diag *d)
{
	struct cgroups *c = &j->cgroups;

	if (!c->mount) {
		c->is_v1 = false;
		cgroups_read(c);
	}
	if (!c->mount)
		return diag_fail(d,
				 "cannot look for the container '%s', as no cgroup file system is "
				 "mounted; give -j the number of a namespace, from 'lsns'",
				 j->name);
	if (c->list.at[0].id != DW_ROOT_CGROUP_ID)
		return diag_fail(d,
				 "no running container, systemd unit or cgroup is called '%s' in "
				 "dwatch's own container; to see the others, mount the host's "
				 "/sys/fs/cgroup at /host/sys/fs/cgroup",
				 j->name);
	return diag_fail(d,
			 "no running container, systemd unit or cgroup is called '%s'; give -j a "
			 "name or id from 'docker ps' or the like, a pod of this node, a cgroup's "
			 "path, or a number from 'lsns'",
			 j->name);
}

int jail_find(struct jail *j, const char *name, struct dw_jail *out, struct diag *d)
{
	uint64_t number = 1;
	bool is_namespace =
		parse_digits(name, &number) && number >= LOWEST_NAMESPACE && number <= UINT32_MAX;

	j->name = name;
	*out = (struct dw_jail){ .is_host = streq(name, "0") };
	if (out->is_host || (is_namespace && find_namespace(number, out, &j->namespace)))
		return 0;
	if (select_in(j, false, d) < 0)
		return -1;
	if (!j->selection.fit && find_by_state(name, out, &j->namespace))
		return 0;
	/* Some runtimes make their cgroups only in the v1 hierarchies. */
	if (!j->selection.fit && select_in(j, true, d) < 0)
		return -1;
	if (!j->selection.fit && is_namespace)
		return diag_fail(d, "there is no namespace %s; 'lsns' lists them", name);
	if (!j->selection.fit)
		return explain_absence(j, d);
	return set_filter(j, out, d);
}

int jail_follow(struct jail *j, cgroup_setter *set, void *context, struct diag *d)
{
	if (!is_kubernetes(j))
		return 0;
	j->follower = follower_start(j->name, &j->cgroups, &j->selection, set, context);
	if (!j->follower)
		return diag_fail(d, "cannot follow the pods of -j '%s': %s; see 'ulimit -a'",
				 j->name, strerror(errno));
	return 0;
}

void jail_describe(const struct jail *j, struct buf *out)
{
	size_t count = is_kubernetes(j) ? j->selection.chosen.count : 0;

	for (size_t i = 0; i < MIN(count, MOST_LISTED); i++) {
		const char *label = j->selection.chosen.at[i].label;

		buf_add_text(out, i ? ", " : "");
		buf_add_escaped(out, label, strlen(label));
	}
	if (count > MOST_LISTED)
		buf_printf(out, " and %zu more", count - MOST_LISTED);
}

void jail_free(struct jail *j)
{
	follower_stop(j->follower);
	cgroups_free(&j->cgroups);
	close_fd(&j->namespace);
	*j = NO_JAIL;
}

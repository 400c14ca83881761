/* A thread waits for new cgroups with inotify, and then makes the selection again. */
#include "system/container/follow.h"

#include "system/container/names.h"
#include "system/thread.h"
#include "system/file.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#define RETRIES 8 /* the kubelet may name a container some seconds after its cgroup was made */
#define RETRY_MS (CONTAINER_RETRY_MS + 100)
#define REST_FACTOR 10 /* the thread rests so many times as long as it has worked */

/* A process can outlive its cgroup as a zombie, and its last events are still wanted. */
#define KEEP_REMOVED (60 * NS_PER_SEC)

struct member {
	uint64_t id, last_seen;
};

struct follower {
	struct arena arena;
	const char *name;
	enum fit fit;
	bool is_v1;
	cgroup_setter *set;
	void *context;
	VEC(struct member) members;
	int changes, stop;
	int newest_watch;
	pthread_t thread;
};

static void add_members(struct follower *f, const struct cgroup_selection *s)
{
	vec_each(chosen, &s->chosen) {
		bool is_new = true;

		vec_each(m, &f->members)
			is_new &= m->id != chosen->cgroup->id;
		if (!is_new)
			continue;
		f->set(f->context, chosen->cgroup->id, true);
		vec_push(&f->arena, &f->members, ((struct member){ chosen->cgroup->id, now_ns() }));
	}
}

static void drop_removed(struct follower *f, const struct cgroups *c)
{
	for (size_t i = f->members.count; i-- > 0;) {
		struct member *m = &f->members.at[i];

		if (cgroups_path(c, m->id)) {
			m->last_seen = now_ns();
		} else if (now_ns() - m->last_seen > KEEP_REMOVED) {
			f->set(f->context, m->id, false);
			*m = f->members.at[--f->members.count];
		}
	}
}

/* The kubelet's tree down to the containers, or containerd's own cgroup, which holds them if the
 * two disagree on the cgroup driver. */
static bool can_hold_pods(const char *path)
{
	const char *tree = strstr(path, "kubepods");
	struct container c;

	if (!tree)
		return strstr(strrchr(path, '/'), "containerd");
	return !container_of_path(path, &c) || path + c.path_length < tree;
}

/* Watches the cgroups in which a pod or a container can appear. Returns false if one cannot be
 * watched, as when the user's inotify watches have run out. */
static bool watch(struct follower *f, struct cgroups *c)
{
	bool is_complete = true;

	vec_each(e, &c->list) {
		if (!can_hold_pods(e->path))
			continue;

		int number = inotify_add_watch(
			f->changes, arena_printf(&c->arena, "%s%s", c->mount, e->path), IN_CREATE);

		is_complete &= number >= 0 || errno == ENOENT;
		f->newest_watch = MAX(f->newest_watch, number);
	}
	return is_complete;
}

/* A cgroup can be made inside a new one before that is watched, so the list is then read
 * again. */
static bool renew(struct follower *f)
{
	CLEANUP(cgroups_free) struct cgroups c = { .is_v1 = f->is_v1 };
	struct cgroup_selection s = { f->fit };
	int watched = f->newest_watch;

	cgroups_read(&c);

	bool is_watched = watch(f, &c);

	if (f->newest_watch != watched)
		cgroups_read(&c);
	cgroups_reselect(&c, f->name, containers_find_names, &s);
	add_members(f, &s);
	drop_removed(f, &c);
	return is_watched;
}

static void *follow(void *follower)
{
	struct follower *f = follower;
	char events[sizeof(struct inotify_event) + NAME_MAX + 1];

	for (int retries = RETRIES;;) {
		struct pollfd fds[] = { { f->stop, POLLIN }, { f->changes, POLLIN } };
		uint64_t before = worked_ns();
		bool is_watched = renew(f);

		poll(fds, 1, (int)((worked_ns() - before) * REST_FACTOR / NS_PER_MS));
		poll(fds, ARRAY_SIZE(fds), retries || !is_watched ? RETRY_MS : -1);
		if (fds[0].revents)
			return NULL;
		retries = fds[1].revents ? RETRIES : MAX(retries - 1, 0);
		while (read(f->changes, events, sizeof(events)) > 0)
			continue;
	}
}

static void follower_free(struct follower *f)
{
	close_fd(&f->changes);
	close_fd(&f->stop);
	arena_release(&f->arena);
	free(f);
}

struct follower *follower_start(const char *name, const struct cgroups *c,
				const struct cgroup_selection *first, cgroup_setter *set,
				void *context)
{
	struct follower *f = xcalloc(1, sizeof(*f));

	*f = (struct follower){ .name = name,
				.fit = first->fit,
				.is_v1 = c->is_v1,
				.set = set,
				.context = context,
				.changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
				.stop = eventfd(0, EFD_CLOEXEC) };
	add_members(f, first);
	if (f->stop >= 0 && thread_start(&f->thread, follow, f))
		return f;

	int error = errno;

	follower_free(f);
	errno = error;
	return NULL;
}

void follower_stop(struct follower *f)
{
	if (!f)
		return;
	eventfd_write(f->stop, 1);
	pthread_join(f->thread, NULL);
	follower_free(f);
}

#include "system/container/selection.h"

#include <fnmatch.h>
#include <stdio.h>

/* Kubernetes makes its random suffixes and hashes of these, so that they spell no words. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define DIGITS "0123456789"
#define RANDOM_LENGTH 5
#define SHORTEST_HASH 6
#define MOST_PARTS 3
#define USUAL_MOUNT "/sys/fs/cgroup"

/* Without the other containers to compare, a shorter word such as "db" is taken for a name. */
#define SHORTEST_ID_PREFIX 4

/* Whether a controller would name a pod so: NAME-ORDINAL for a StatefulSet, NAME-RANDOM for a
 * DaemonSet or Job, NAME-HASH-RANDOM for a Deployment, and NAME-MINUTES-RANDOM for a CronJob. */
static bool is_pod_of(const char *pod, const char *workload)
{
	if (!starts_with(pod, workload) || pod[strlen(workload)] != '-')
		return false;

	const char *rest = pod + strlen(workload) + 1;
	size_t digits = strspn(rest, DIGITS), middle = MAX(digits, strspn(rest, RANDOM_LETTERS));

	if (digits && !rest[digits])
		return true;
	if (middle >= SHORTEST_HASH && rest[middle] == '-')
		rest += middle + 1;
	return strspn(rest, RANDOM_LETTERS) == RANDOM_LENGTH && !rest[RANDOM_LENGTH];
}

static bool matches(const char *pattern, const char *name)
{
	return *name && fnmatch(pattern, name, 0) == 0;
}

static enum fit fit_of_pod(const char *pattern, const char *pod)
{
	if (matches(pattern, pod))
		return FIT_POD;
	return is_pod_of(pod, pattern) ? FIT_WORKLOAD : FIT_NONE;
}

/* What was typed, cut at its slashes. */
struct parts {
	const char *at[MOST_PARTS];
	size_t count; /* 0 if there are too many */
};

static struct parts parts_of(struct arena *a, const char *name)
{
	char *rest = arena_printf(a, "%s", name);
	struct parts p = { 0 };

	while (rest && p.count < MOST_PARTS)
		p.at[p.count++] = strsep(&rest, "/");
	if (rest)
		p.count = 0;
	return p;
}

/* KIND/NAME, as kubectl takes and prints it. */
static enum fit fit_by_kind(const char *kind, const char *name, const struct container *c)
{
	static const char workloads[] = "deploy deployment deployment.apps ds daemonset "
					"daemonset.apps sts statefulset statefulset.apps rs "
					"replicaset replicaset.apps job job.batch cj cronjob "
					"cronjob.batch";

	if (has_word("po pod pods", kind) && matches(name, c->pod))
		return FIT_POD;
	if (has_word(workloads, kind) && is_pod_of(c->pod, name))
		return FIT_WORKLOAD;
	if (has_word("ns namespace", kind) && matches(name, c->namespace))
		return FIT_NAMESPACE;
	return FIT_NONE;
}

/* How the name fits the whole of the container's pod. */
static enum fit fit_as_pod(const struct parts *p, const struct container *c)
{
	bool is_its_namespace = p->count && matches(p->at[0], c->namespace);
	enum fit fit = FIT_NONE;

	if (p->count == 1)
		return fit_of_pod(p->at[0], c->pod) ?: is_its_namespace ? FIT_NAMESPACE : FIT_NONE;
	if (p->count == 2 && is_its_namespace)
		fit = *p->at[1] ? fit_of_pod(p->at[1], c->pod) : FIT_NAMESPACE;
	return p->count == 2 && !fit ? fit_by_kind(p->at[0], p->at[1], c) : fit;
}

/* How it fits this one container of the pod: as NAME, POD/NAME or NAMESPACE/POD/NAME. */
static enum fit fit_in_pod(const struct parts *p, const struct container *c)
{
	if (!p->count || !matches(p->at[p->count - 1], c->name_in_pod))
		return FIT_NONE;
	if (p->count == 1)
		return streq(p->at[0], c->name_in_pod) ? FIT_CONTAINER : FIT_NONE;
	if (p->count == 3 && !matches(p->at[0], c->namespace))
		return FIT_NONE;
	return fit_of_pod(p->at[p->count - 2], c->pod);
}

static enum fit fit_by_id_or_name(const char *name, const struct container *c)
{
	if (streq(c->id, name) || (streq(c->name, name) && !streq(c->name_in_pod, name)))
		return FIT_CONTAINER;
	return starts_with(c->id, name) ? FIT_ID_PREFIX : FIT_NONE;
}

static bool is_within(const char *path, const char *outer)
{
	return starts_with(path, outer) && path[strlen(outer)] == '/';
}

/* "/sys/fs/cgroup/a/" is "/a". */
static const char *plain_path(struct arena *a, const char *mount, const char *name)
{
	size_t length = strlen(name);

	while (length > 1 && name[length - 1] == '/')
		length--;
	name = arena_strndup(a, name, length);
	if (mount && streq(name, mount))
		return "/";
	return mount && is_within(name, mount) ? name + strlen(mount) : name;
}

static bool is_cgroup_called(const char *path, const char *name)
{
	const char *last = strrchr(path, '/') + 1;

	if (strchr(name, '/'))
		return streq(path + 1, name + (*name == '/'));
	if (starts_with(last, name) &&
	    (!last[strlen(name)] || has_word(".service .scope", last + strlen(name))))
		return true;
	return is_machine_called(path, name);
}

struct choice {
	struct cgroups *cgroups;
	struct cgroup_selection *best;
	bool is_renewal; /* the fit is settled, and only Kubernetes' cgroups count */
};

static void offer(struct choice *ch, enum fit fit, const struct cgroup_entry *cgroup,
		  const char *label)
{
	struct cgroup_selection *s = ch->best;

	if (!fit || fit < s->fit || (ch->is_renewal && (fit > s->fit || !label)))
		return;
	if (fit > s->fit)
		s->chosen.count = 0;
	s->fit = fit;
	vec_each(earlier, &s->chosen)
		if (earlier->cgroup == cgroup || is_within(cgroup->path, earlier->cgroup->path))
			return;
	vec_push(&ch->cgroups->arena, &s->chosen, ((struct chosen){ cgroup, label }));
}

/* A pod's own cgroup also holds the containers that it starts later. */
static const struct cgroup_entry *
pod_cgroup(const struct cgroups *all, const struct cgroup_entry *e, const struct container *c)
{
	return pod_path_length(e->path, c) ? &all->list.at[e->parent] : e;
}

static void offer_pod(struct choice *ch, const struct parts *p, const struct cgroup_entry *e,
		      const struct container *c)
{
	struct arena *a = &ch->cgroups->arena;
	const char *pod = arena_printf(a, "%s/%s", c->namespace, c->pod);
	enum fit whole = fit_as_pod(p, c), alone = fit_in_pod(p, c);

	offer(ch, whole, pod_cgroup(ch->cgroups, e, c), pod);
	offer(ch, alone, e, arena_printf(a, "%s/%s", pod, c->name_in_pod));
}

static void offer_containers(struct choice *ch, const char *name, name_finder *find_names)
{
	struct arena *a = &ch->cgroups->arena;
	struct parts parts = parts_of(a, name);
	VEC(const struct cgroup_entry *) homes = { 0 };
	VEC(struct container) all = { 0 };
	struct container c;

	vec_each(e, &ch->cgroups->list) {
		if (container_of_path(e->path, &c) && !e->path[c.path_length]) {
			vec_push(a, &homes, e);
			vec_push(a, &all, c);
		}
	}
	find_names(all.at, all.count);
	for (size_t i = 0; i < all.count; i++) {
		offer(ch, fit_by_id_or_name(name, &all.at[i]), homes.at[i], NULL);
		if (*all.at[i].pod)
			offer_pod(ch, &parts, homes.at[i], &all.at[i]);
	}
}

int cgroups_select(struct cgroups *c, const char *name, name_finder *find_names,
		   struct cgroup_selection *out, struct diag *d)
{
	struct choice choice = { c, out };
	const char *path = plain_path(&c->arena, c->mount, name);

	vec_each(e, &c->list)
		if (is_cgroup_called(e->path, path))
			offer(&choice, FIT_CGROUP, e, NULL);
	if (*name != '/')
		offer_containers(&choice, name, find_names);
	for (size_t i = 1; i < out->chosen.count; i++)
		if (!out->chosen.at[0].label || !out->chosen.at[i].label)
			return diag_fail(
				d, "-j '%s' fits both %s and %s; give more of the id, or the path",
				name, out->chosen.at[0].cgroup->path,
				out->chosen.at[i].cgroup->path);
	return 0;
}

void cgroups_reselect(struct cgroups *c, const char *name, name_finder *find_names,
		      struct cgroup_selection *out)
{
	offer_containers(&(struct choice){ c, out, .is_renewal = true }, name, find_names);
}

/* The reverse of container_add_full_name(). */
static void take_full_name(struct arena *a, const char *full_name, struct container *c)
{
	struct parts p = parts_of(a, full_name);

	if (p.count == MOST_PARTS && c->owner < 0) {
		snprintf(c->namespace, sizeof(c->namespace), "%s", p.at[0]);
		snprintf(c->pod, sizeof(c->pod), "%s", p.at[1]);
		snprintf(c->name_in_pod, sizeof(c->name_in_pod), "%s", p.at[2]);
	} else if (*full_name) {
		snprintf(c->name, sizeof(c->name), "%s", full_name);
	}
}

static bool container_answers_to(struct arena *a, const struct container *c, const char *word)
{
	struct parts p = parts_of(a, word);
	enum fit fit = fit_by_id_or_name(word, c);

	if (fit == FIT_CONTAINER || (fit && strlen(word) >= SHORTEST_ID_PREFIX))
		return true;
	return *c->pod && (fit_as_pod(&p, c) || fit_in_pod(&p, c));
}

bool cgroup_answers_to(const char *path, const char *full_name, const char *word)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const char *as_path = plain_path(&a, USUAL_MOUNT, word);
	char *outer = arena_printf(&a, "%s", path);
	struct container c;

	if (*path != '/' || !*word)
		return false;
	for (; *outer; *strrchr(outer, '/') = '\0') {
		if (is_cgroup_called(outer, as_path))
			return true;
		if (!container_of_path(outer, &c) || outer[c.path_length])
			continue;
		take_full_name(&a, full_name, &c);
		full_name = ""; /* it is the innermost container's */
		if (container_answers_to(&a, &c, word))
			return true;
	}
	return streq(as_path, "/");
}

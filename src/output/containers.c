#include "output/containers.h"

#include "output/json.h"
#include "system/container.h"

#define KNOWN 509
#define SHORT_ID 12

struct known_container {
	uint64_t cgroup;
	char *path; /* NULL if it was not found */
	bool is_container;
	struct container container;
};

/* The kernel has kept the paths of those that were made or removed during the watch. One of them
 * may be removed while the rest are being listed. */
static char *find_path(struct containers *c, uint64_t cgroup)
{
	char kept[DW_CGROUP_PATH_MAX];

	if (cgroup == ROOT_CGROUP_ID)
		return xstrdup("/");
	for (int attempt = 0; attempt < 2; attempt++) {
		if (attempt)
			cgroups_read(&c->cgroups);

		const char *path = c->kept_path(c->context, cgroup, kept)
					   ? kept
					   : cgroups_path(&c->cgroups, cgroup);

		if (path)
			return xstrdup(path);
	}
	return NULL;
}

static const struct known_container *look_up(struct containers *c, uint64_t cgroup)
{
	if (!c->known)
		c->known = xcalloc(KNOWN, sizeof(*c->known));

	struct known_container *k = &c->known[cgroup % KNOWN];

	if (k->cgroup == cgroup)
		return k;
	free(k->path);
	*k = (struct known_container){ cgroup };
	k->path = cgroup ? find_path(c, cgroup) : NULL;
	k->is_container = k->path && container_of_path(k->path, &k->container);
	if (k->is_container)
		container_find_name(k->path, &k->container);
	return k;
}

static void add_json(struct containers *c, struct buf *out, const char *key, uint64_t cgroup,
		     uint32_t pidns)
{
	if (!cgroup && !pidns)
		return;

	const struct known_container *k = look_up(c, cgroup);

	if (!k->is_container && (!pidns || pidns == c->own_pidns))
		return;
	json_key(out, key);
	buf_add_char(out, '{');
	json_text(out, "runtime", k->container.runtime);
	json_text(out, "id", *k->container.id ? k->container.id : NULL);
	json_text(out, "name", *k->container.name ? k->container.name : NULL);
	json_text(out, "cgroup", k->path);
	json_number(out, "jid", pidns);
	buf_add_char(out, '}');
}

void containers_add_json(struct containers *c, struct buf *out, const struct dw_record *r)
{
	add_json(c, out, "container", r->actor.cgroup, r->actor.pidns);
	if (r->subject_pid && r->subject_pid != r->actor.pid)
		add_json(c, out, "subject_container", r->subject_cgroup,
			 (uint32_t)r->subject_pidns);
}

void containers_free(struct containers *c)
{
	for (size_t i = 0; c->known && i < KNOWN; i++)
		free(c->known[i].path);
	free(c->known);
	c->known = NULL;
	cgroups_free(&c->cgroups);
}

void containers_add_name(struct buf *out, const char *cgroup_path)
{
	struct container c;

	if (!container_of_path(cgroup_path, &c)) {
		buf_printf(out, "%s%s", *cgroup_path ? "cgroup " : "", cgroup_path);
		return;
	}
	container_find_name(cgroup_path, &c);
	buf_printf(out, "%s ", c.runtime ? c.runtime : "container");
	if (*c.name)
		buf_add_text(out, c.name);
	else
		buf_add(out, c.id, SHORT_ID);
	if (cgroup_path[c.path_length])
		buf_printf(out, " (%s)", cgroup_path + c.path_length + 1);
}

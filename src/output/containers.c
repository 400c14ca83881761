#include "output/containers.h"

#include "output/json.h"
#include "system/container/names.h"

#define SHORT_ID 12

static void add_json(struct containers *c, struct buf *out, const char *key, uint64_t cgroup,
		     uint32_t pidns)
{
	if (!cgroup && !pidns)
		return;

	const struct known_cgroup *k = cgroup_look_up(&c->cache, cgroup);

	if (!k->is_container && (!pidns || pidns == c->own_pidns))
		return;
	json_key(out, key);
	buf_add_char(out, '{');
	json_text(out, "runtime", k->container.runtime);
	json_text(out, "id", *k->container.id ? k->container.id : NULL);
	json_text(out, "name", *k->container.name ? k->container.name : NULL);
	json_text(out, "cgroup", k->path);
	json_number(out, "jid", pidns);
	if (*k->container.pod) {
		json_text(out, "pod", k->container.pod);
		json_text(out, "namespace", k->container.namespace);
	}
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
	cgroup_cache_free(&c->cache);
}

void containers_add_name(struct buf *out, const char *cgroup_path)
{
	struct container c;

	if (!container_of_path(cgroup_path, &c)) {
		buf_printf(out, "%s%s", *cgroup_path ? "cgroup " : "", cgroup_path);
		return;
	}
	containers_find_names(&c, 1);
	buf_printf(out, "%s ", c.runtime ? c.runtime : "container");
	if (*c.name)
		buf_add_text(out, c.name);
	else
		buf_add(out, c.id, SHORT_ID);
	if (cgroup_path[c.path_length])
		buf_printf(out, " (%s)", cgroup_path + c.path_length + 1);
	if (*c.pod)
		buf_printf(out, " of pod %s/%s", c.namespace, c.pod);
}

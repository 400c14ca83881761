#include "system/container/cache.h"

#include "system/container/names.h"
#include "system/thread.h"

#define MOST_KNOWN 4096

static void list_cgroups(void *cgroups)
{
	cgroups_read(cgroups);
}

/* The kernel has kept the paths of those that were made or removed during the watch. One of them
 * may be removed while the rest are being listed. */
static char *find_path(struct cgroup_cache *c, uint64_t id)
{
	char kept[DW_CGROUP_PATH_MAX];

	if (id == DW_ROOT_CGROUP_ID)
		return xstrdup("/");
	for (int attempt = 0; attempt < 2; attempt++) {
		if (attempt)
			thread_run(list_cgroups, &c->cgroups);

		const char *path =
			c->kept_path(c->context, id, kept) ? kept : cgroups_path(&c->cgroups, id);

		if (path)
			return xstrdup(path);
	}
	return NULL;
}

/* A name can come after the container's first events. */
static void renew_names(struct known_cgroup *k)
{
	if (!k->is_container || *k->container.pod ||
	    (k->named_at && now_ns() - k->named_at < CONTAINER_RETRY_MS * NS_PER_MS))
		return;
	container_of_path(k->path, &k->container);
	containers_find_names(&k->container, 1);
	k->named_at = now_ns();
}

static void forget_all(struct cgroup_cache *c)
{
	hash_each(entry, &c->known) {
		struct known_cgroup *k = entry->value;

		free(k->path);
		free(k);
	}
	hash_free(&c->known);
}

const struct known_cgroup *cgroup_look_up(struct cgroup_cache *c, uint64_t id)
{
	struct known_cgroup *k = hash_find(&c->known, &id, sizeof(id));

	if (!k) {
		if (c->known.count >= MOST_KNOWN)
			forget_all(c);
		k = xcalloc(1, sizeof(*k));
		k->id = id;
		k->path = id ? find_path(c, id) : NULL;
		k->is_container = k->path && container_of_path(k->path, &k->container);
		hash_insert(&c->known, &k->id, sizeof(k->id), k);
	}
	renew_names(k);
	return k;
}

void cgroup_cache_free(struct cgroup_cache *c)
{
	forget_all(c);
	cgroups_free(&c->cgroups);
}

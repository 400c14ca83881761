#include "resolve/resolver.h"

#include "bpf/args.h"
#include "reason/store.h"
#include "resolve/frames.h"
#include "resolve/stack_store.h"
#include "system/container/cache.h"
#include "system/process.h"
#include "system/symbols/symbols.h"
#include "track/process/process.h"

#include <stdio.h>

#define KNOWN 1024

struct resolver {
	struct names names; /* first, so that a pointer to it is one to this */
	struct tracer *tracer;
	struct hash known; /* of struct known_args */
	struct cgroup_cache cgroups;
};

struct known_args {
	struct dw_image image;
	char *text;
};

static char *look_up(struct resolver *r, const struct dw_who *who)
{
	struct dw_args_writer writer = { 0 };
	char text[DW_ARGS_ROOM];
	struct dw_args raw;

	if (who->image.tgid &&
	    (tracked_args(r->tracer, &who->image, &raw) || process_args(who, &raw)))
		while (!dw_args_step(&writer, &raw, text, tracer_config(r->tracer)->max_args))
			continue;
	else
		snprintf(text, sizeof(text), "[%.*s]", DW_NAME_MAX, who->name);
	return xstrdup(text);
}

static void forget(struct resolver *r, struct known_args *k)
{
	hash_remove(&r->known, &k->image, sizeof(k->image));
	free(k->text);
	free(k);
}

static const char *args(struct names *n, const struct dw_who *who)
{
	struct resolver *r = (struct resolver *)n;
	struct known_args *k = hash_find(&r->known, &who->image, sizeof(who->image));

	if (k)
		return k->text;
	if (r->known.count == KNOWN)
		forget(r, hash_next(&r->known, NULL)->value);
	k = xcalloc(1, sizeof(*k));
	*k = (struct known_args){ who->image, look_up(r, who) };
	hash_insert(&r->known, &k->image, sizeof(k->image), k);
	return k->text;
}

static const struct known_cgroup *cgroup(struct names *n, uint64_t id)
{
	return cgroup_look_up(&((struct resolver *)n)->cgroups, id);
}

static bool has_stack(uint64_t id)
{
	return stack_store_stack(id);
}

static bool kept_cgroup(void *tracer, uint64_t id, char path[DW_CGROUP_PATH_MAX])
{
	return tracked_cgroup_path(tracer, id, path);
}

struct names *resolver_new(struct tracer *t)
{
	struct resolver *r = xcalloc(1, sizeof(*r));

	r->names = (struct names){ .args = args,
				   .cgroup = cgroup,
				   .add_frames = stack_decode,
				   .reason = reason_text,
				   .has_stack = has_stack,
				   .add_symbol = symbol_add_place,
				   .own_pidns = tracer_config(t)->pidns };
	r->tracer = t;
	r->cgroups = (struct cgroup_cache){ .kept_path = kept_cgroup, .context = t };
	return &r->names;
}

void resolver_free(struct names *n)
{
	struct resolver *r = (struct resolver *)n;

	hash_each(e, &r->known)
		forget(r, e->value);
	hash_free(&r->known);
	cgroup_cache_free(&r->cgroups);
	stack_store_free();
	reasons_free();
	free(r);
}

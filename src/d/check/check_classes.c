/* Sorts the enabled probes into classes, whose probes can share one copy of the code.
 *
 * Two probes share code if the same declarations name them and they have the same values. All start
 * in one group, and each declaration splits every group into the probes that it names and the rest.
 */
#include "d/check/checker.h"

struct group {
	const struct bound *split_by; /* the latest declaration to name any of its probes */
	struct group *named;	      /* where that has moved them */
	VEC(struct class *) classes;
};

struct enabled {
	const struct probe *probe;
	struct group *group;
};

static struct enabled *find_enabled(const struct hash *all, const struct probe *const *p)
{
	return hash_find(all, p, sizeof(const struct probe *));
}

static void enable(struct checker *c, struct hash *all, const struct bound *b, struct group *first)
{
	vec_each(p, &b->probes) {
		if (find_enabled(all, p))
			continue;

		struct enabled *e = arena_new(c->arena, struct enabled);

		*e = (struct enabled){ *p, first };
		hash_insert(all, p, sizeof(const struct probe *), e);
	}
}

static void split(struct checker *c, const struct hash *all, const struct bound *b)
{
	vec_each(p, &b->probes) {
		struct enabled *e = find_enabled(all, p);

		if (!e)
			continue;
		if (e->group->split_by != b) {
			spend(c, b->decl->place, 1);
			e->group->split_by = b;
			e->group->named = arena_new(c->arena, struct group);
		}
		e->group = e->group->named;
	}
}

static bool same_values(const struct probe *a, const struct probe *b)
{
	return a->owner == b->owner && a->values == b->values && a->sites == b->sites &&
	       !((a->flags ^ b->flags) & ~(unsigned)PROBE_UNLISTED) &&
	       streq(a->provider, b->provider) &&
	       (a->flags & PROBE_ONE_OF_MANY || streq(a->name, b->name));
}

static struct class *class_for(struct checker *c, const struct enabled *e)
{
	vec_each(known, &e->group->classes)
		if (same_values((*known)->probes.at[0], e->probe))
			return *known;

	struct class *class = arena_new(c->arena, struct class);

	vec_push(c->arena, &e->group->classes, class);
	vec_push(c->arena, &c->program->classes, class);
	return class;
}

static int by_id(const void *a, const void *b)
{
	return (int)((const struct enabled *)a)->probe->id -
	       (int)((const struct enabled *)b)->probe->id;
}

void classify(struct checker *c)
{
	struct group *first = arena_new(c->arena, struct group);
	struct hash all = { c->arena };
	VEC(struct enabled) sorted = { 0 };

	vec_each(b, &c->code)
		if (bound_enables(*b))
			enable(c, &all, *b, first);
	vec_each(s, &c->symtabs)
		vec_each(b, &(*s)->bound)
			split(c, &all, *b);
	hash_each(e, &all)
		vec_push(c->arena, &sorted, *(struct enabled *)e->value);
	if (!sorted.count)
		trap_fail(c->trap, (struct place){ 0 },
			  "the script enables no probe; add a clause such as BEGIN { ... }");
	qsort(sorted.at, sorted.count, sizeof(*sorted.at), by_id);
	vec_each(e, &sorted) {
		struct class *class = class_for(c, e);

		vec_push(c->arena, &class->probes, e->probe);
	}
}

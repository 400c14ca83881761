#include "catalog/catalog.h"

#include "catalog/providers.h"

#include <fnmatch.h>

/* The probes of one provider that have matched so far, by id. */
struct shelf {
	const struct provider *provider;
	struct probe **probes;
	unsigned numbered;     /* how many came with PROBE_NEXT_ID */
	unsigned first_number; /* of D's id */
	void *memory;	       /* see listing_memory() */
};

const char *probe_part(const struct probe *p, enum probe_part part)
{
	const char *parts[] = { p->provider, p->module, p->function, p->name };

	return parts[part];
}

static bool has_wildcard(const char *part)
{
	return strpbrk(part, "*?[");
}

bool pattern_allows(const char *part, const char *text)
{
	if (!*part || streq(part, text))
		return true;
	return has_wildcard(part) && fnmatch(part, text, 0) == 0;
}

static bool same_names(const struct probe *a, const struct probe *b)
{
	return streq(a->function, b->function) && streq(a->name, b->name) &&
	       streq(a->module, b->module) && streq(a->provider, b->provider);
}

static unsigned most_probes(const struct provider *p)
{
	return p->most_probes ? p->most_probes : DW_MAX_PROBES;
}

static struct probe *copy_of(struct listing *l, const struct probe *p, unsigned id)
{
	struct probe *copy = arena_new(l->catalog->arena, struct probe);

	*copy = *p;
	copy->id = id;
	copy->owner = l->shelf->provider;
	copy->number = l->shelf->first_number + id;
	return copy;
}

/* The one copy of a probe that is to be enabled; NULL if its provider has too many. */
static struct probe *shelve(struct listing *l, const struct probe *p)
{
	struct shelf *s = l->shelf;
	unsigned id = p->id;

	if (!s->probes)
		s->probes = arena_alloc(l->catalog->arena,
					DW_MAX_PROBES * sizeof(const struct probe *));
	if (id == PROBE_NEXT_ID) {
		/* These count down from the top, clear of the provider's own numbers. */
		for (id = DW_MAX_PROBES - s->numbered; id < DW_MAX_PROBES; id++)
			if (same_names(s->probes[id], p))
				return s->probes[id];
		id = DW_MAX_PROBES - s->numbered - 1;
		if (s->numbered == most_probes(s->provider) || s->probes[id])
			return NULL;
		s->numbered++;
	}
	if (!s->probes[id])
		s->probes[id] = copy_of(l, p, id);
	return s->probes[id];
}

/* Offers the one part in which a probe differs from the pattern. */
static void offer_near(struct listing *l, const struct probe *p, const bool allowed[PART_ANY])
{
	const char *wanted[] = { l->pattern.provider, l->pattern.module, l->pattern.function,
				 l->pattern.name };

	if (allowed[0] + allowed[1] + allowed[2] + allowed[3] != 3 || p->flags & PROBE_UNLISTED)
		return;
	for (enum probe_part part = PART_PROVIDER; part < PART_ANY; part++) {
		if (!allowed[part]) {
			l->near->typed = wanted[part];
			nearest_offer(l->near, probe_part(p, part));
		}
	}
}

struct probe *listing_offer(struct listing *l, const struct probe *p)
{
	const struct pattern *w = &l->pattern;
	bool is_function =
		pattern_allows(w->function, p->function) || has_word(p->aliases, w->function);

	if (!is_function && !l->near) /* as with most, of the hundreds that are offered */
		return NULL;

	const bool allowed[] = { pattern_allows(w->provider, p->provider),
				 pattern_allows(w->module, p->module), is_function,
				 pattern_allows(w->name, p->name) };

	if (l->near)
		offer_near(l, p, allowed);
	if (l->near || !allowed[0] || !allowed[1] || !allowed[2] || !allowed[3])
		return NULL;
	l->matches++;
	if (l->overfull)
		return NULL;

	/* A listing shows the id that a probe would get, if its description were the first. */
	unsigned id = p->id == PROBE_NEXT_ID ? (unsigned)-l->matches % DW_MAX_PROBES : p->id;
	struct probe *kept = l->purpose == TO_ENABLE ? shelve(l, p) : copy_of(l, p, id);

	if (kept)
		vec_push(l->catalog->arena, l->found, kept);
	else
		l->overfull = l->shelf->provider;
	return l->purpose == TO_NAME ? NULL : kept;
}

const char *listing_made_up_name(const struct listing *l, const char *prefix, const char *example)
{
	const char *name = l->pattern.name;

	if (starts_with(name, prefix) && !has_wildcard(name))
		return name;
	return l->reach == REACH_ALL ? example : NULL;
}

void **listing_memory(struct listing *l)
{
	return &l->shelf->memory;
}

static int ask_providers(struct listing *l, bool unstable, struct diag *d)
{
	vec_each(s, &l->catalog->shelves) {
		const struct provider *p = s->provider;

		if (p->unstable != unstable)
			continue;
		l->shelf = s;
		for (size_t i = 0; i < p->probe_count; i++)
			listing_offer(l, &p->probes[i]);
		if (p->list && p->list(l, d) < 0)
			return -1;
	}
	return 0;
}

static bool split(struct arena *a, const char *description, struct pattern *out)
{
	const char **parts[] = { &out->name, &out->function, &out->module, &out->provider };
	char *text = arena_printf(a, "%s", description);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *colon = text ? strrchr(text, ':') : NULL;

		*parts[i] = colon ? colon + 1 : text ? text : "";
		if (colon)
			*colon = '\0';
		else
			text = NULL;
	}
	return !text;
}

static int search(struct listing *l, const char *description, struct diag *d)
{
	struct catalog *c = l->catalog;

	for (size_t i = c->shelves.count; providers[i]; i++) {
		/* As in DTrace, BEGIN is probe 1. */
		unsigned first = streq(providers[i]->name, "dtrace")
					 ? 1
					 : 1 + ((unsigned)i + 1) * DW_MAX_PROBES;

		vec_push(c->arena, &c->shelves,
			 ((struct shelf){ providers[i], .first_number = first }));
	}
	if (!split(c->arena, description, &l->pattern))
		return diag_fail(
			d, "probe '%s' has too many parts; write provider:module:function:name",
			description);
	if (ask_providers(l, false, d) < 0)
		return -1;
	if (l->reach == REACH_STABLE || (l->reach == REACH_NEAREST && l->matches))
		return 0;
	return ask_providers(l, true, d);
}

static int none_found(struct listing l, const char *description, struct diag *d)
{
	struct nearest near = { .typed = "" };
	const struct pattern *w = &l.pattern;

	l.near = &near;
	ask_providers(&l, false, d);
	if (*w->provider && l.reach != REACH_STABLE)
		ask_providers(&l, true, d);
	if (streq(w->provider, "syscall") && !pattern_allows(w->module, "linux"))
		return diag_fail(
			d,
			"no probe matches '%s'; system calls are in the module 'linux', so "
			"write syscall::%s:%s",
			description, w->function, w->name);
	if (streq(w->provider, "syscall") && *w->function &&
	    (!*w->name || has_word("entry return", w->name)))
		return diag_fail(d, "unknown system call '%s'%s", w->function,
				 nearest_hint(&near, "; 'dwatch -l syscall' lists them"));
	return diag_fail(d, "no probe matches '%s'%s", description,
			 nearest_hint(&near, "; 'dwatch -l' lists them"));
}

int catalog_match(struct catalog *c, const char *description, probes *out, struct diag *d)
{
	struct listing l = { c, c->reach, c->purpose, out };

	if (search(&l, description, d) < 0)
		return -1;
	if (l.overfull)
		return diag_fail(d,
				 "'%s' matches %zu probes, and one run can attach at most %u of "
				 "%s's; narrow it, with the help of 'dwatch -l'",
				 description, l.matches, most_probes(l.overfull), l.overfull->name);
	return l.matches ? 0 : none_found(l, description, d);
}

int catalog_search(struct catalog *c, const char *description, enum reach reach, probes *out,
		   struct diag *d)
{
	return search(&(struct listing){ c, reach, TO_NAME, out }, description, d);
}

int catalog_code_files(const struct catalog *c, pid_t pid, code_files *out, struct diag *d)
{
	return pid == c->waiting_pid ? code_files_of_program(c->arena, c->waiting_program, out, d)
				     : code_files_of_process(c->arena, pid, out, d);
}

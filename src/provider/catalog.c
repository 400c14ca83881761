#include "provider/catalog.h"

#include "provider/providers.h"

#include <fnmatch.h>

/* The probes of one provider that have matched so far, by id. */
struct shelf {
	const struct provider *provider;
	const struct probe **probes;
	unsigned numbered;
};

bool pattern_allows(const char *part, const char *text)
{
	if (!*part || streq(part, text))
		return true;
	return strpbrk(part, "*?[") && fnmatch(part, text, 0) == 0;
}

static bool same_names(const struct probe *a, const struct probe *b)
{
	return streq(a->function, b->function) && streq(a->name, b->name) &&
	       streq(a->module, b->module) && streq(a->provider, b->provider);
}

static const struct probe *shelve(struct listing *l, const struct probe *p)
{
	struct shelf *s = l->shelf;
	unsigned id = p->id;

	if (!s->probes)
		s->probes = arena_alloc(l->catalog->arena,
					DW_MAX_PROBES * sizeof(const struct probe *));
	if (id == PROBE_NEXT_ID) {
		/* These count down from the top, clear of those that the provider numbers itself.
		 */
		for (id = DW_MAX_PROBES - s->numbered; id < DW_MAX_PROBES; id++)
			if (same_names(s->probes[id], p))
				return s->probes[id];
		id = DW_MAX_PROBES - s->numbered - 1;
		if (id >= DW_MAX_PROBES || s->probes[id])
			return NULL;
		s->numbered++;
	}
	if (!s->probes[id]) {
		struct probe *copy = arena_new(l->catalog->arena, struct probe);

		*copy = *p;
		copy->id = id;
		copy->owner = s->provider;
		s->probes[id] = copy;
	}
	return s->probes[id];
}

/* Offers the one part in which a probe differs from the pattern. */
static void offer_near(struct listing *l, const struct probe *p, const bool allowed[4])
{
	const char *wanted[] = { l->pattern.provider, l->pattern.module, l->pattern.function,
				 l->pattern.name };
	const char *parts[] = { p->provider, p->module, p->function, p->name };

	if (allowed[0] + allowed[1] + allowed[2] + allowed[3] != 3 || p->flags & PROBE_UNLISTED)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!allowed[i]) {
			l->near->typed = wanted[i];
			nearest_offer(l->near, parts[i]);
		}
	}
}

void listing_offer(struct listing *l, const struct probe *p)
{
	const struct pattern *w = &l->pattern;
	const bool allowed[] = { pattern_allows(w->provider, p->provider),
				 pattern_allows(w->module, p->module),
				 pattern_allows(w->function, p->function) ||
					 has_word(p->aliases, w->function),
				 pattern_allows(w->name, p->name) };

	if (l->near) {
		offer_near(l, p, allowed);
	} else if (allowed[0] && allowed[1] && allowed[2] && allowed[3]) {
		p = shelve(l, p);
		if (p)
			vec_push(l->catalog->arena, l->found, p);
		l->is_full |= !p;
	}
}

static int search(struct listing *l, bool unstable, struct diag *d)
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

static int none_found(struct listing *l, const char *description, struct diag *d)
{
	struct nearest near = { .typed = "" };
	const struct pattern *w = &l->pattern;

	l->near = &near;
	search(l, false, d);
	if (streq(w->provider, "syscall") && *w->function &&
	    (!*w->name || has_word("entry return", w->name)))
		return diag_fail(d, "unknown system call '%s'%s", w->function,
				 nearest_hint(&near, "; 'dwatch -l syscall' lists them"));
	return diag_fail(d, "no probe matches '%s'%s", description,
			 nearest_hint(&near, "; 'dwatch -l' lists them"));
}

int catalog_match(struct catalog *c, const char *description, probes *out, struct diag *d)
{
	struct listing l = { c, .found = out };
	size_t before = out->count;

	for (size_t i = c->shelves.count; providers[i]; i++)
		vec_push(c->arena, &c->shelves, ((struct shelf){ providers[i] }));
	if (!split(c->arena, description, &l.pattern))
		return diag_fail(
			d, "probe '%s' has too many parts; write provider:module:function:name",
			description);
	if (search(&l, false, d) < 0 ||
	    (out->count == before && !c->stable_only && search(&l, true, d) < 0))
		return -1;
	if (l.is_full)
		return diag_fail(d, "'%s' matches over %d probes of one provider; narrow it",
				 description, DW_MAX_PROBES);
	if (out->count > before)
		return 0;
	return c->stable_only ? -1 : none_found(&l, description, d);
}

#include "provider/operand.h"

const char *probe_part(const struct probe *p, enum probe_part part)
{
	const char *parts[] = { p->provider, p->module, p->function, p->name };

	return parts[part];
}

static const char *describe(struct arena *a, const char *const parts[4])
{
	return arena_printf(a, "%s:%s:%s:%s", parts[0], parts[1], parts[2], parts[3]);
}

static probes matching(struct catalog *c, const char *word, enum probe_part part, bool stable_only)
{
	const char *parts[] = { "", "", "", "" };
	struct diag ignored = { 0 };
	probes found = { 0 };
	enum reach reach = c->reach;
	enum purpose purpose = c->purpose;

	parts[part] = word;
	c->reach = stable_only ? REACH_STABLE : REACH_ALL;
	c->purpose = TO_NAME;
	catalog_match(c, describe(c->arena, parts), &found, &ignored);
	c->reach = reach;
	c->purpose = purpose;
	return found;
}

static const char *only_value(const probes *found, enum probe_part part)
{
	vec_each(p, found)
		if (!streq(probe_part(*p, part), probe_part(found->at[0], part)))
			return "";
	return probe_part(found->at[0], part);
}

static const char *complete(struct catalog *c, const char *word, enum probe_part part,
			    const char *edge, const probes *found)
{
	const char *parts[] = { "", "", "", part == PART_FUNCTION ? edge : "" };

	for (enum probe_part left = PART_PROVIDER; left < part; left++)
		parts[left] = only_value(found, left);
	vec_each(p, found)
		if (!has_word("entry return", (*p)->name))
			parts[PART_NAME] = "";
	parts[part] = word;
	return describe(c->arena, parts);
}

static void suggest(struct catalog *c, const char *word, struct diag *d)
{
	struct nearest near = { .typed = word };
	probes all = matching(c, "", PART_NAME, true);

	vec_each(p, &all)
		for (enum probe_part part = PART_PROVIDER; part < PART_ANY; part++)
			if (!((*p)->flags & PROBE_UNLISTED))
				nearest_offer(&near, probe_part(*p, part));
	diag_set(d, false, "no system call or other probe is named '%s'%s", word,
		 nearest_hint(&near, "; 'dwatch -l' lists the probes, and -X takes a profile"));
}

const char *operand_resolve(struct catalog *c, const char *word, enum probe_part part,
			    const char *edge, struct diag *d)
{
	if (strchr(word, ':'))
		return word;
	if (starts_with(word, "pid") && word[3] && strchr("$0123456789", word[3]))
		return arena_printf(c->arena, "%s:::", word);
	/* A listing of one part is a search, and so has everything. */
	for (int stable_only = c->reach != REACH_ALL || part == PART_ANY; stable_only >= 0;
	     stable_only--) {
		enum probe_part best = PART_ANY;
		probes most = { 0 };

		for (enum probe_part each = PART_PROVIDER; each < PART_ANY; each++) {
			probes found = { 0 };

			if (part == PART_ANY || part == each)
				found = matching(c, word, each, stable_only);
			if (found.count > most.count) {
				most = found;
				best = each;
			}
		}
		if (most.count)
			return complete(c, word, best, edge, &most);
	}
	if (starts_with(word, "tick-") || starts_with(word, "profile-"))
		return word; /* its provider says what is wrong with it */
	suggest(c, word, d);
	return NULL;
}

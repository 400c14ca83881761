#include "catalog/operand.h"

static const char *describe(struct arena *a, const char *const parts[PART_ANY])
{
	return arena_printf(a, "%s:%s:%s:%s", parts[0], parts[1], parts[2], parts[3]);
}

/* The probes that have the word in this part. A provider may say in `d` what is wrong with it. */
static probes matching(struct catalog *c, const char *word, enum probe_part part, enum reach reach,
		       struct diag *d)
{
	const char *parts[] = { "", "", "", "" };
	probes found = { 0 };

	parts[part] = word;
	catalog_search(c, describe(c->arena, parts), reach, &found, d);
	return found;
}

/* What all the probes have in this part; "" if they differ. */
static const char *only_value(const probes *found, enum probe_part part)
{
	vec_each(p, found)
		if (!streq(probe_part(*p, part), probe_part(found->at[0], part)))
			return "";
	return probe_part(found->at[0], part);
}

/* Fills in the parts to the left of the word that its probes agree on, and perhaps the edge. */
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

/* Puts the word where most probes have it, among the parts that are allowed; NULL if none has. */
static const char *place(struct catalog *c, const char *word, enum probe_part allowed,
			 const char *edge, enum reach reach)
{
	struct diag ignored = { 0 };
	enum probe_part best = PART_ANY;
	probes most = { 0 };

	for (enum probe_part part = PART_PROVIDER; part < PART_ANY; part++) {
		if (allowed != PART_ANY && allowed != part)
			continue;

		probes found = matching(c, word, part, reach, &ignored);

		if (found.count > most.count) {
			most = found;
			best = part;
		}
	}
	return most.count ? complete(c, word, best, edge, &most) : NULL;
}

/* A provider that makes up its probes knows best what is wrong with a name such as tick-0s. */
static void explain_failure(struct catalog *c, const char *word, struct diag *d)
{
	struct nearest near = { .typed = word };

	matching(c, word, PART_NAME, REACH_STABLE, d);

	probes all = matching(c, "", PART_NAME, REACH_STABLE, d);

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
	const char *description = NULL;

	if (strchr(word, ':'))
		return word;
	if (starts_with(word, "pid") && word[3] && strchr("$0123456789", word[3]))
		return arena_printf(c->arena, "%s:::", word);
	/* A listing of one part is a search, and so has everything. */
	if (c->reach != REACH_ALL || part == PART_ANY)
		description = place(c, word, part, edge, REACH_STABLE);
	if (!description)
		description = place(c, word, part, edge, REACH_ALL);
	if (!description)
		explain_failure(c, word, d);
	return description;
}

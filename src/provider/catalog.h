/* catalog.h - finds the probes that a description names, among all providers. */
#pragma once

#include "load/provider.h"

/* Start with { arena, kernel }. A probe keeps its address for as long as the arena lives. */
struct catalog {
	struct arena *arena;
	struct kernel *kernel;
	bool stable_only;
	VEC(struct shelf) shelves;
};

/* Each part is a shell pattern, or empty for anything. */
struct pattern {
	const char *provider, *module, *function, *name;
};

/* Adds the probes of a description such as "syscall::read:entry"; the parts count from the right.
 * Fails, with near names, if there are none. Unstable providers are searched if the description
 * names them, or else if no stable probe matches. */
int catalog_match(struct catalog *c, const char *description, probes *out, struct diag *d);

/* For a provider's `list`, which offers each probe that the pattern could match. */
struct listing {
	struct catalog *catalog;
	struct pattern pattern;
	struct shelf *shelf;
	probes *found;
	struct nearest *near; /* set when nothing was found, and names are being gathered */
	bool is_full;
};

#define PROBE_NEXT_ID (~0U) /* as a probe's id: number it when it first matches */

/* The probe is copied if it matches, but not what it points to. */
void listing_offer(struct listing *l, const struct probe *p);

/* Whether one part of the pattern allows this text. */
bool pattern_allows(const char *part, const char *text);

/* catalog.h - finds the probes that a description names, among all providers. */
#pragma once

#include "load/provider.h"
#include "system/symbols/code_files.h"

#include <sys/types.h>

enum probe_part {
	PART_PROVIDER,
	PART_MODULE,
	PART_FUNCTION,
	PART_NAME,
	PART_ANY /* also their number */
};

const char *probe_part(const struct probe *p, enum probe_part part);

/* Which providers are searched. */
enum reach {
	REACH_NEAREST, /* the stable ones; the others only if none of those matches */
	REACH_STABLE,
	REACH_ALL,
};

/* What the probes are wanted for. Only those to enable are numbered, and limited in number. */
enum purpose {
	TO_ENABLE,
	TO_NAME,
	TO_DESCRIBE, /* with their values */
};

/* Start with { arena, kernel }. A probe keeps its address for as long as the arena lives. */
struct catalog {
	struct arena *arena;
	struct kernel *kernel;
	enum reach reach;
	enum purpose purpose;
	bool is_destructive; /* -w: probes that can end the traced program may be enabled */
	pid_t waiting_pid;   /* a process that has yet to exec this program: */
	const char *waiting_program;
	VEC(struct shelf) shelves;
};

/* Each part is a shell pattern, or empty for anything. */
struct pattern {
	const char *provider, *module, *function, *name;
};

/* Adds the probes of a description such as "syscall::read:entry"; the parts count from the right.
 * Fails, with near names, if there are none. */
int catalog_match(struct catalog *c, const char *description, probes *out, struct diag *d);

/* The same for their names alone, whatever the catalog's reach and purpose. To find none is no
 * failure, unless a provider knows what is wrong with the description. */
int catalog_search(struct catalog *c, const char *description, enum reach reach, probes *out,
		   struct diag *d);

/* The files whose code a process runs, or is about to. */
int catalog_code_files(const struct catalog *c, pid_t pid, code_files *out, struct diag *d);

/* For a provider's `list`, which offers each probe that the pattern could match. */
struct listing {
	struct catalog *catalog;
	enum reach reach;
	enum purpose purpose;
	probes *found;
	struct pattern pattern;
	struct shelf *shelf;  /* of the provider that is being asked */
	struct nearest *near; /* set when nothing was found, and names are being gathered */
	const struct provider *overfull; /* one that has more matches than it can attach */
	size_t matches;
};

#define PROBE_NEXT_ID (~0U) /* as a probe's id: number it when it first matches */

/* The probe is copied if it matches, but not what it points to. Returns the copy if its values and
 * detail are wanted, so that a provider of many probes can fill those in late. */
struct probe *listing_offer(struct listing *l, const struct probe *p);

/* For probes that are made up as they are asked for, such as tick-3s: the name with this prefix
 * that the pattern asks for, `example` in a listing of all, or else NULL. */
const char *listing_made_up_name(const struct listing *l, const char *prefix, const char *example);

/* A pointer of the provider's own, which lasts from one search to the next. */
void **listing_memory(struct listing *l);

/* Whether one part of the pattern allows this text. */
bool pattern_allows(const char *part, const char *text);

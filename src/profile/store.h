/* store.h - finds profiles and library files: in the user's directories, then in the binary. */
#pragma once

#include "profile/profile.h"

/* Start with { arena }. */
struct store {
	struct arena *arena;
	bool is_read;
	VEC(struct profile_file *) files;
};

/* The profile that is called `name`, or that is at that path if the name has a slash. */
int store_find(struct store *s, const char *name, struct profile *out, struct diag *d);

/* Every name that needs no pattern, sorted, without repeats. */
strings store_names(struct store *s);

/* The D files that every script gets. */
int store_library(struct store *s, sources *out, struct diag *d);

/* A script, or "-" for standard input. */
const struct source *store_read_script(struct arena *a, const char *path, struct diag *d);

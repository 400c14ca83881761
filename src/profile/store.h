/* store.h - finds profiles and library files: in the user's directories, then in the binary. */
#pragma once

#include "profile/profile.h"

typedef VEC(struct profile_file *) profile_files;

/* Start with { arena }. */
struct store {
	struct arena *arena;
	bool is_read;
	profile_files files; /* once `is_read` */
};

/* The profile that is called `name`, or that is at that path if the name has a slash. The
 * declarations of the files that it includes are in their places. */
int store_find(struct store *s, const char *name, struct profile *out, struct diag *d);

/* Every file, in the order of the search, and once for each link. */
const profile_files *store_files(struct store *s);

/* Every name that needs no pattern, sorted, without repeats. */
strings store_names(struct store *s);

/* The D files that every script gets. */
int store_library(struct store *s, sources *out, struct diag *d);

/* A script, or "-" for standard input. The user has named it, so its owner is not checked. */
const struct source *store_read_script(struct arena *a, const char *path, struct diag *d);

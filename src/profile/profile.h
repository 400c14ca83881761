/* profile.h - a profile file, as seen through one of its names. */
#pragma once

#include "d/syntax/tree.h"

struct profile_file {
	const char *name;      /* the file's own */
	const char *directory; /* NULL for one in the binary */
	const struct source *source;
	bool is_parsed;
	decls decls;
	const char *error; /* why it could not be read */
};

struct profile {
	const char *name; /* that it was called by */
	const struct profile_file *file;
	const struct decl *invocation; /* the `name` declaration that fits */
	const char *suffix;	       /* what the star of its pattern stands for */
	decls decls;		       /* with the `when` blocks for this name opened */
};

/* Whether the file has this name: as such, or, if `by_pattern`, through a pattern. */
bool profile_select(struct arena *a, const struct profile_file *f, const char *name,
		    bool by_pattern, struct profile *out);

/* Uses the file's first name, for a file that was called by one that it does not declare. */
bool profile_select_first(struct arena *a, const struct profile_file *f, const char *name,
			  struct profile *out);

/* The last declaration of a kind, or NULL. */
const struct decl *profile_decl(const struct profile *p, enum decl_kind kind);

/* Its words, or NULL. */
const char *profile_words(const struct profile *p, enum decl_kind kind);

/* The declaration that has its default test, or NULL. */
const struct decl *profile_test(const struct profile *p);

/* Letters, digits, '_' and '-', and at least one: what a profile's name consists of. */
bool is_plain_word(const char *text);

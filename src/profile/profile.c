#include "profile/profile.h"

#include <fnmatch.h>

bool is_plain_word(const char *text)
{
	return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz"
					   "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")];
}

static bool applies(const struct decl *when, const char *name)
{
	vec_each(pattern, &when->probes)
		if (fnmatch(pattern->text, name, 0) == 0)
			return true;
	return false;
}

static bool select_by(struct arena *a, const struct profile_file *f, const struct decl *invocation,
		      const char *name, struct profile *out)
{
	bool is_pattern = strchr(invocation->name, '*');
	const char *as = is_pattern ? name : invocation->name;

	*out = (struct profile){ name, f, invocation,
				 is_pattern ? name + strcspn(invocation->name, "*") : "" };
	vec_each(each, &f->decls) {
		struct decl *d = *each;

		if (d->kind != DECL_WHEN)
			vec_push(a, &out->decls, d);
		else if (applies(d, as))
			vec_each(child, &d->children)
				vec_push(a, &out->decls, *child);
	}
	return true;
}

static bool fits(const char *pattern, const char *name)
{
	size_t prefix = strcspn(pattern, "*");

	return pattern[prefix] && !strncmp(pattern, name, prefix) && is_plain_word(name + prefix);
}

bool profile_select(struct arena *a, const struct profile_file *f, const char *name,
		    bool by_pattern, struct profile *out)
{
	vec_each(d, &f->decls)
		if ((*d)->kind == DECL_NAME &&
		    (by_pattern ? fits((*d)->name, name)
				: streq((*d)->name, name) && !strchr(name, '*')))
			return select_by(a, f, *d, name, out);
	return false;
}

bool profile_select_first(struct arena *a, const struct profile_file *f, const char *name,
			  struct profile *out)
{
	vec_each(d, &f->decls)
		if ((*d)->kind == DECL_NAME && !strchr((*d)->name, '*'))
			return select_by(a, f, *d, name, out);
	return false;
}

const struct decl *profile_decl(const struct profile *p, enum decl_kind kind)
{
	for (size_t i = p->decls.count; i-- > 0;)
		if (p->decls.at[i]->kind == kind)
			return p->decls.at[i];
	return NULL;
}

const char *profile_words(const struct profile *p, enum decl_kind kind)
{
	const struct decl *d = profile_decl(p, kind);

	return d ? d->words : NULL;
}

const struct decl *profile_test(const struct profile *p)
{
	return p->invocation->test ? p->invocation : profile_decl(p, DECL_TEST);
}

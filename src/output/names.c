#include "output/names.h"

#include "bpf/args.h"
#include "system/process.h"

#include <stdio.h>

#define KNOWN 1024

struct known_args {
	struct dw_image image;
	char *text;
};

static char *look_up(struct names *n, const struct dw_who *who)
{
	struct dw_args_writer writer = { 0 };
	char text[DW_ARGS_ROOM];
	struct dw_args raw;

	if (who->image.tgid &&
	    (n->kept_args(n->context, &who->image, &raw) || process_args(who, &raw)))
		while (!dw_args_step(&writer, &raw, text, n->max_args))
			continue;
	else
		snprintf(text, sizeof(text), "[%.*s]", DW_NAME_MAX, who->name);
	return xstrdup(text);
}

static void forget(struct names *n, struct known_args *k)
{
	hash_remove(&n->known, &k->image, sizeof(k->image));
	free(k->text);
	free(k);
}

const char *names_args(struct names *n, const struct dw_who *who)
{
	struct known_args *k = hash_find(&n->known, &who->image, sizeof(who->image));

	if (k)
		return k->text;
	if (n->known.count == KNOWN)
		forget(n, hash_next(&n->known, NULL)->value);
	k = xcalloc(1, sizeof(*k));
	*k = (struct known_args){ who->image, look_up(n, who) };
	hash_insert(&n->known, &k->image, sizeof(k->image), k);
	return k->text;
}

void names_free(struct names *n)
{
	hash_each(e, &n->known)
		forget(n, e->value);
	hash_free(&n->known);
	containers_free(&n->containers);
}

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

const char *names_args(struct names *n, const struct dw_who *who)
{
	if (!n->known)
		n->known = xcalloc(KNOWN, sizeof(*n->known));

	struct known_args *k = &n->known[who->image.tgid % KNOWN];

	if (!k->text || memcmp(&k->image, &who->image, sizeof(k->image)) != 0) {
		free(k->text);
		*k = (struct known_args){ who->image, look_up(n, who) };
	}
	return k->text;
}

void names_free(struct names *n)
{
	for (size_t i = 0; n->known && i < KNOWN; i++)
		free(n->known[i].text);
	free(n->known);
	n->known = NULL;
	containers_free(&n->containers);
}

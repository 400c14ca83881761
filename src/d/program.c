#include "d/program.h"

#include "d/check/checker.h"
#include "d/generate/generate.h"

int compile(struct arena *a, const struct source *s, const struct world *w, struct program *out,
	    struct diag *d)
{
	struct checker *c = arena_new(a, struct checker);
	struct trap *trap = arena_new(a, struct trap);
	decls *script = arena_new(a, decls);

	*out = (struct program){ 0 };
	*c = (struct checker){ a, trap, w, out };
	vec_each(file, &w->library)
		if (parse_source(a, *file, &c->library_decls, d) < 0)
			return -1;
	if (parse_source(a, s, script, d) < 0)
		return -1;
	if (setjmp(trap->jump)) {
		place_fail(d, trap->place, "%s", trap->message);
		d->unsupported = c->unsupported;
		return -1;
	}
	check_program(c, script);
	generate(a, trap, out);
	return 0;
}

void program_free(struct program *p)
{
	buf_free(&p->data);
}

const struct decl *program_option(const struct program *p, const char *name)
{
	for (size_t i = p->options.count; i-- > 0;)
		if (streq(p->options.at[i]->name, name))
			return p->options.at[i];
	return NULL;
}

const struct probe *class_probe(const struct class *c, unsigned id)
{
	size_t low = 0, high = c->probes.count - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (c->probes.at[middle]->id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return c->probes.at[low];
}

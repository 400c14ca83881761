/* -l: the probes, or the values that one part of their names takes. */
#include "cli/job.h"

#include "output/json.h"

#include <stdio.h>
#include <unistd.h>

struct line {
	const char *text;
	const struct probe *probe;
};

static const char *const headings[] = { "PROVIDER", "MODULE", "FUNCTION", "NAME",
					"PROVIDER:MODULE:FUNCTION:NAME" };
static const char *const keys[] = { "provider", "module", "function", "name" };

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

static int find(struct job *j, probes *found, struct diag *d)
{
	if (!j->options.operands.count)
		return catalog_match(&j->catalog, ":", found, d);
	vec_each(operand, &j->options.operands) {
		strings words = job_probe_words(j, *operand);

		vec_each(word, &words) {
			const char *description =
				operand_resolve(&j->catalog, *word, job_probe_part(j), "entry", d);

			if (!description || j->world.match(j, description, found, d) < 0)
				return -1;
		}
	}
	return 0;
}

/* arg0 to arg9 are left out, since every probe has them. */
static void add_values(struct buf *out, const struct probe_value *v, bool json)
{
	for (; v; v = v->name ? v + 1 : v->more) {
		if (!v->name || (starts_with(v->name, "arg") && !starts_with(v->name, "args")))
			continue;
		if (json)
			json_text(out, v->name, v->type);
		else
			buf_printf(out, "\t%s: %s\n", v->name, v->type);
	}
}

static void add_object(struct buf *out, const struct probe *p, enum probe_part column, bool values)
{
	begin_json_row(out);
	for (enum probe_part part = PART_PROVIDER; part < PART_ANY; part++)
		if (column == PART_ANY || column == part)
			json_text(out, keys[part], probe_part(p, part));
	if (values) {
		json_key(out, "values");
		buf_add_char(out, '{');
		add_values(out, p->values, true);
		buf_add_char(out, '}');
	}
	json_end(out);
}

static void print(struct job *j, struct line *rows, size_t count, enum probe_part column)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	CLEANUP(buf_free) struct buf escaped = { 0 };
	const struct options *o = &j->options;
	bool colour = job_colour(j, STDOUT_FILENO);
	bool values = o->verbose && column == PART_ANY;

	if (!o->quiet && !o->json)
		buf_printf(&out, "%s\n", headings[column]);
	for (const struct line *r = rows; r < rows + count; r++) {
		escaped.length = 0;
		buf_add_escaped(&escaped, r->text, strlen(r->text));
		if ((r > rows && streq(r->text, r[-1].text)) ||
		    !filters_pass_line(&j->filters, buf_text(&escaped), colour ? &out : NULL))
			continue;
		if (o->json) {
			add_object(&out, r->probe, column, values);
			continue;
		}
		buf_printf(&out, "%s\n", colour ? "" : buf_text(&escaped));
		if (values)
			add_values(&out, r->probe->values, false);
	}
	fputs(buf_text(&out), stdout);
}

int command_list_probes(struct job *j, struct diag *d)
{
	CLEANUP(child_free) struct child child = NO_CHILD;
	const struct options *o = &j->options;
	enum probe_part column = o->operands.count ? PART_ANY : job_probe_part(j);
	probes found = { 0 };
	size_t count = 0;

	if (job_filter_lines(j, d) < 0 || job_prepare_child(j, &child, d) < 0)
		return -1;
	job_define_macros(j, child.pid);
	j->catalog.reach = REACH_ALL;
	j->catalog.purpose = o->verbose ? TO_DESCRIBE : TO_NAME;
	if (find(j, &found, d) < 0)
		return -1;

	struct line *rows = arena_alloc(&j->arena, (found.count + 1) * sizeof(*rows));

	vec_each(each, &found) {
		const struct probe *p = *each;
		const char *text = column != PART_ANY
					   ? probe_part(p, column)
					   : arena_printf(&j->arena, "%s:%s:%s:%s", p->provider,
							  p->module, p->function, p->name);

		if (*text && !(p->flags & PROBE_UNLISTED))
			rows[count++] = (struct line){ text, p };
	}
	qsort(rows, count, sizeof(*rows), by_text);
	print(j, rows, count, column);
	return 0;
}

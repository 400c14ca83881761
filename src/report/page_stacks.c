/* What the `stacks` rules of a report have gathered: as folded lines, or as a flame graph. */
#include "report/page.h"

#include "rules/phrase.h"

#include <inttypes.h>

#define NS_PER_US 1000

struct folded {
	const char *line; /* frames between semicolons, the outermost first */
	int64_t ns;
};

typedef VEC(struct folded) folded_lines;

/* An empty value or stack leaves no frame behind. */
static const char *without_empty_frames(struct arena *a, const char *text)
{
	char *line = arena_printf(a, "%s", text), *to = line;

	for (; *text; text++)
		if (*text != ';' || (to > line && text[1] && text[1] != ';'))
			*to++ = *text;
	*to = '\0';
	return line;
}

static int rank_of(char byte)
{
	return byte == ';' ? 1 : byte ? 2 + (unsigned char)byte : 0;
}

/* Frame by frame, so that all that a function calls follows it. */
static int by_frames(const void *x, const void *y)
{
	const char *a = ((const struct folded *)x)->line, *b = ((const struct folded *)y)->line;

	for (; *a && *a == *b; a++)
		b++;
	return rank_of(*a) - rank_of(*b);
}

static void gather(struct page *p, const struct rule *rule, folded_lines *all)
{
	vec_each(g, &p->verdict.sections[rule->number]) {
		CLEANUP(arena_release) struct arena scratch = { 0 };
		const char *line =
			without_empty_frames(&p->arena, group_phrase(&scratch, g, PHRASE_SUMMARY));

		if (*line && g->harm > 0 && filters_pass_row(p->reporter->filters, line))
			vec_push(&p->arena, all, ((struct folded){ line, g->harm }));
	}
}

/* Sorted, and each line once. */
static folded_lines fold(struct page *p)
{
	folded_lines all = { 0 };
	size_t kept = 0;

	vec_each(rule, &p->reporter->report->rules)
		if (rule_is_stacks(*rule))
			gather(p, *rule, &all);
	if (all.count)
		qsort(all.at, all.count, sizeof(*all.at), by_frames);
	vec_each(f, &all) {
		if (kept && streq(all.at[kept - 1].line, f->line))
			all.at[kept - 1].ns += MIN(f->ns, INT64_MAX - all.at[kept - 1].ns);
		else
			all.at[kept++] = *f;
	}
	all.count = kept;
	return all;
}

void page_add_folded(struct page *p, struct buf *out)
{
	folded_lines all = fold(p);

	vec_each(f, &all)
		buf_printf(out, "%s %" PRId64 "\n", f->line, MAX(f->ns / NS_PER_US, 1));
}

const char *page_stacks_gap(struct page *p)
{
	vec_each(rule, &p->reporter->report->rules)
		if (rule_is_stacks(*rule) && rule_coverage(p, *rule).obstacle)
			return rule_coverage(p, *rule).obstacle;
	return NULL;
}

static void add_script_text(struct buf *out, const char *text, size_t length)
{
	CLEANUP(buf_free) struct buf json = { 0 };

	buf_add_json(&json, text, length);
	page_add_inert(out, buf_text(&json));
}

static void add_stack(struct buf *out, const struct folded *f, const char *before)
{
	const char *rest = f->line;
	size_t shared = 0;

	for (size_t n; (n = strcspn(rest, ";")) == strcspn(before, ";") && rest[n]; shared++) {
		if (memcmp(rest, before, n) != 0)
			break;
		rest += n + 1;
		before += n + (before[n] != '\0');
	}
	buf_printf(out, "[%zu,%" PRId64 ",[", shared, f->ns);
	while (*rest) {
		size_t n = strcspn(rest, ";");

		add_script_text(out, rest, n);
		buf_add_text(out, rest[n] ? "," : "]],\n");
		rest += n + (rest[n] != '\0');
	}
}

static const char *title_of(const struct report *r)
{
	vec_each(rule, &r->rules)
		if (rule_is_stacks(*rule) && (*rule)->title)
			return (*rule)->title;
	return "Time";
}

void page_add_flame_data(struct page *p, struct buf *out)
{
	CLEANUP(buf_free) struct buf title = { 0 };
	const struct reporter *r = p->reporter;
	folded_lines all = fold(p);

	buf_printf(&title, "%s in %.1f s", title_of(r->report), (double)p->watched / 1e9);
	if (p->wall_ns) {
		buf_add_text(&title, " until ");
		add_date(&title, p->wall_ns);
	}
	if (r->scope && *r->scope)
		buf_printf(&title, ": %s", r->scope);
	if (r->narrowed_by)
		buf_printf(&title, ", narrowed by %s", r->narrowed_by);
	if (page_stacks_gap(p))
		buf_printf(&title, " (incomplete: %s)", page_stacks_gap(p));
	buf_add_text(out, "{\"title\":");
	add_script_text(out, title.data, title.length);
	buf_add_text(out, ",\"stacks\":[\n");
	vec_each(f, &all)
		add_stack(out, f, f == all.at ? "" : f[-1].line);
	out->length -= all.count ? strlen(",\n") : 0;
	buf_add_text(out, "]}");
}

void page_add_flame(struct page *p, struct buf *out)
{
	page_add_html_head(out, "dwatch flame graph");
	page_add_web_file(out, "flame.css");
	buf_add_text(out, "</style>\n<body>\n<script>\n");
	page_add_web_file(out, "flame.js");
	buf_add_text(out, "drawFlame(document.body, ");
	page_add_flame_data(p, out);
	buf_add_text(out, ");\n</script>\n");
}

/* The sections of a report as text: tables whose rows can have further tables under them. */
#include "report/page.h"

#include "output/aggregation/table.h"
#include "rules/phrase.h"

#define INDENT 3
#define GAP 2 /* between cells */
#define MOST_CELLS 16

struct line {
	const struct rule *section;
	const char *cells; /* separated by tabs */
	const char *evidence;
	size_t depth;
	size_t left_out;    /* on the first of its siblings: how many of them are not shown */
	struct line *first; /* that one */
	double weight;	    /* what it is worth beside the top row of its table, which has 1 */
	bool is_hidden;
};

typedef VEC(struct line *) lines;

/* The cells of one section line up, under whatever parents its rows are. */
struct layout {
	size_t widths[MOST_CELLS];
	bool has_words[MOST_CELLS]; /* numbers alone are set to the right */
};

/* A row's details are worth less than the row, so that more rows are shown before more details. */
static double weight_of(const struct group *g, const struct group *worst, double most)
{
	return worst->harm > 0 ? most * (double)MAX(g->harm, 0) / (double)worst->harm : most;
}

static void flatten(struct page *p, lines *out, const outline_rows *rows, size_t depth, double most)
{
	const struct report_style *style = &p->reporter->style;
	const struct group *worst = NULL;
	struct line *first = NULL;
	size_t rank = 0;

	vec_each(row, rows) {
		const struct group *g = (*row)->group;
		struct line *l = arena_new(&p->arena, struct line);

		if (!first || g->rule != first->section) {
			first = l;
			worst = g;
			rank = 0;
		}
		if (!style->is_verbose && ++rank > (g->rule->limit ?: style->height)) {
			first->left_out++;
			continue;
		}
		*l = (struct line){ g->rule,
				    group_phrase(&p->arena, g, PHRASE_SUMMARY),
				    group_phrase(&p->arena, g, PHRASE_EVIDENCE),
				    depth,
				    .first = first,
				    .weight = weight_of(g, worst, most) };
		vec_push(&p->arena, out, l);
		flatten(p, out, &(*row)->children, depth + 1, l->weight / 2);
	}
}

static bool has_title(const struct line *l)
{
	return l == l->first && l->section->title;
}

/* Only a table at the top says what it leaves out, since a row has the total of those under it. */
static size_t height_of(const lines *all)
{
	size_t height = 0;

	vec_each(at, all) {
		const struct line *l = *at;

		if (!l->is_hidden)
			height += 1U + (*l->evidence != '\0') + has_title(l) +
				  (!l->depth && l == l->first) + (!l->depth && l->left_out);
	}
	return height;
}

/* Of rows with equal weight the last is hidden first, so a row outlasts those under it. */
static bool hide_least(const lines *all)
{
	struct line *least = NULL;

	vec_each(at, all) {
		struct line *l = *at;

		if (!l->is_hidden && (l->depth || l != l->first) &&
		    (!least || l->weight <= least->weight))
			least = l;
	}
	if (!least)
		return false;
	least->is_hidden = true;
	least->first->left_out++;
	return true;
}

static void measure(struct arena *a, struct layout *layout, const char *cells, bool is_title)
{
	char *rest = arena_printf(a, "%s", cells);

	for (size_t i = 0; rest && i < MOST_CELLS; i++) {
		const char *cell = strsep(&rest, "\t");

		if (rest || !is_title || i)
			layout->widths[i] = MAX(layout->widths[i], table_width_of(cell));
		layout->has_words[i] |= !is_title && *cell && !strchr("0123456789+-", *cell);
	}
}

static void add_cells(struct page *p, struct buf *out, const struct layout *layout, size_t depth,
		      const char *cells)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	const struct report_style *style = &p->reporter->style;
	char *rest = arena_printf(&p->arena, "%s", cells);
	size_t blanks = depth * INDENT;

	for (size_t i = 0; rest; i++) {
		const char *cell = strsep(&rest, "\t");
		bool is_padded = layout && i < MOST_CELLS;
		size_t width = table_width_of(cell);
		size_t spare = is_padded ? MAX(layout->widths[i], width) - width : 0;
		bool is_right = is_padded && !layout->has_words[i] && strchr(cells, '\t');

		if (is_padded && !layout->widths[i] && !width)
			continue;
		blanks += is_right ? spare : 0;
		if (width) {
			buf_fill(&line, ' ', blanks);
			buf_add_text(&line, cell);
			blanks = 0;
		}
		blanks += (is_right ? 0 : spare) + GAP;
	}
	table_add_fitted(out, buf_text(&line), style->is_verbose ? 0 : style->width);
}

static void add_line(struct page *p, struct buf *out, const struct layout *layout,
		     const struct line *l)
{
	bool colour = p->reporter->style.colour;

	if (!l->depth && l == l->first)
		buf_add_char(out, '\n');
	if (has_title(l)) {
		buf_add_text(out, colour ? "\033[1m" : "");
		add_cells(p, out, layout, l->depth, l->section->title);
		buf_add_text(out, colour ? "\033[22m\n" : "\n");
	}
	add_cells(p, out, layout, l->depth, l->cells);
	buf_add_char(out, '\n');
	if (*l->evidence) {
		add_cells(p, out, NULL, l->depth + 1, l->evidence);
		buf_add_char(out, '\n');
	}
}

static void end_table(struct buf *out, const struct line *first)
{
	if (first && first->left_out)
		buf_printf(out, "... and %zu more, which -v and --json list\n", first->left_out);
}

void page_add_sections(struct page *p, struct buf *out, size_t room)
{
	struct layout *layouts =
		arena_alloc(&p->arena, (p->reporter->report->rules.count + 1) * sizeof(*layouts));
	const struct line *table = NULL;
	lines all = { 0 };

	flatten(p, &all, &p->outline, 0, 1);
	while (!p->reporter->style.is_verbose && height_of(&all) > room && hide_least(&all))
		;
	vec_each(at, &all) {
		struct layout *layout = &layouts[(*at)->section->number];

		if (!(*at)->is_hidden)
			measure(&p->arena, layout, (*at)->cells, false);
		if (has_title(*at))
			measure(&p->arena, layout, (*at)->section->title, true);
	}
	vec_each(at, &all) {
		if (!(*at)->depth && (*at)->first != table) {
			end_table(out, table);
			table = *at;
		}
		if (!(*at)->is_hidden)
			add_line(p, out, &layouts[(*at)->section->number], *at);
	}
	end_table(out, table);
}

void page_add_section_gaps(struct page *p, struct buf *out)
{
	struct hash told = { &p->arena };

	vec_each(rule, &p->reporter->report->rules) {
		struct coverage c =
			rule_is_section(*rule) ? rule_coverage(p, *rule) : (struct coverage){ 0 };

		if (c.obstacle && !hash_insert_text(&told, c.obstacle, &told))
			buf_printf(out, "%s: %s (%s)\n",
				   c.is_partial ? "Not fully checked" : "Not checked",
				   (*rule)->decl->name, c.obstacle);
	}
}

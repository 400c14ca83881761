#include "output/aggregation/table.h"

#include "output/aggregation/printa.h"
#include "output/json.h"

#include <inttypes.h>

#define MAX_COLUMNS (MAX_AGGREGATION_KEYS + MAX_SUMMARIES)
#define WIDEST_COLUMN 48 /* a longer cell pushes the rest of its own row aside */
#define PIPE_WIDTH 80
#define DATE_WIDTH 20
#define LEAST_RISES 2
#define FIRST_WIDE_LEAD 0xe3 /* UTF-8 from U+3000 on, which terminals mostly draw in two cells */

static size_t cells_of(unsigned char byte)
{
	return (byte & 0xc0) == 0x80 ? 0 : 1 + (byte >= FIRST_WIDE_LEAD);
}

size_t table_width_of(const char *text)
{
	size_t width = 0;

	while (*text)
		width += cells_of((unsigned char)*text++);
	return width;
}

void table_add_fitted(struct buf *out, const char *text, size_t width)
{
	bool is_cut = width && table_width_of(text) > width;
	size_t dots = is_cut ? MIN(3, width) : 0;

	for (size_t used = 0; *text; text++) {
		used += cells_of((unsigned char)*text);
		if (is_cut && used > width - dots)
			break;
		buf_add_char(out, *text);
	}
	buf_fill(out, '.', dots);
}

void table_add_line(struct buf *out, const char *text, const struct table_view *view)
{
	table_add_fitted(out, text, view->width);
	buf_add_char(out, '\n');
}

/* The first column with this flag, or NULL. */
static const struct column *flagged(const struct agg_table *t, unsigned flag)
{
	vec_each(c, &t->of->columns)
		if (c->decl->flags & flag)
			return c;
	return NULL;
}

void table_advance(struct agg_table *t, bool is_redraw)
{
	const struct column *c = flagged(t, COLUMN_RISING);

	for (size_t i = 0; c && i < t->count; i++) {
		struct agg_row *row = t->rows[i];
		int64_t value = agg_value(t, row, c->index);

		row->has_paused |= is_redraw ? value <= row->drawn : value < row->drawn;
		row->rises += is_redraw;
		row->drawn = value;
	}
}

static bool is_rising(const struct agg_row *row)
{
	return !row->has_paused && row->rises >= LEAST_RISES;
}

static bool is_text(const struct agg_table *t, const struct column *c)
{
	return c->is_key &&
	       (t->of->keys.at[c->index]->deferred || type_is_text(t->of->keys.at[c->index]));
}

/* Without a row, the heading. */
static const char *cell(struct buf *text, const struct agg_table *t, const struct column *c,
			const struct agg_row *row)
{
	text->length = 0;
	if (!row)
		buf_add_text(text, c->decl->words);
	else if (c->is_key)
		key_add_text(text, t->of->keys.at[c->index], &row->keys[c->index]);
	else
		buf_add_signed(text, agg_value(t, row, c->index));
	return buf_text(text);
}

static const char *format_row(struct buf *line, const struct agg_table *t, const size_t *widths,
			      const struct agg_row *row)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	line->length = 0;
	for (size_t i = 0; i < t->of->columns.count; i++) {
		const struct column *c = &t->of->columns.at[i];
		size_t width = table_width_of(cell(&text, t, c, row));
		size_t spare = MAX(widths[i], width) - width;

		buf_fill(line, ' ', is_text(t, c) ? 0 : spare);
		buf_add(line, text.data, text.length);
		buf_fill(line, ' ', (is_text(t, c) ? spare : 0) + 1);
	}
	if (row && is_rising(row))
		buf_add_text(line, "(rising)");
	while (line->length && line->data[line->length - 1] == ' ')
		line->length--;
	return buf_text(line);
}

static void measure(const struct agg_table *t, struct agg_row **rows, size_t count, size_t *widths)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	for (size_t i = 0; i < t->of->columns.count; i++) {
		const struct column *c = &t->of->columns.at[i];

		widths[i] = MAX(c->decl->number, table_width_of(c->decl->words));
		for (size_t n = 0; n < count; n++) {
			size_t width = table_width_of(cell(&text, t, c, rows[n]));

			widths[i] = MAX(widths[i], MIN(width, WIDEST_COLUMN));
		}
	}
}

static void add_json(struct buf *out, const struct agg_table *t, const struct agg_row *row,
		     uint64_t wall_ns)
{
	json_begin(out, "row", wall_ns);
	json_text(out, "profile", t->of->profile);
	json_key(out, "fields");
	buf_add_char(out, '{');
	vec_each(c, &t->of->columns) {
		json_key(out, c->decl->name);
		if (c->is_key)
			key_add_json(out, t->of->keys.at[c->index], &row->keys[c->index]);
		else
			buf_add_signed(out, agg_value(t, row, c->index));
	}
	if (flagged(t, COLUMN_RISING)) {
		json_key(out, "rising");
		buf_add_text(out, is_rising(row) ? "true" : "false");
	}
	buf_add_char(out, '}');
	json_end(out);
}

/* Returns how many lines come before the headings. */
static size_t add_title(struct buf *out, const struct agg_table *t, const struct table_view *view)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	size_t width = view->width ? view->width : PIPE_WIDTH, lines = 1;
	size_t taken = table_width_of(t->of->table->words) + DATE_WIDTH;

	buf_add_text(&line, t->of->table->words);
	buf_fill(&line, ' ', MAX(width, taken + 1) - taken);
	add_date(&line, view->wall_ns);
	table_add_line(out, buf_text(&line), view);
	vec_each(d, &t->of->table->children) {
		if ((*d)->kind == DECL_NOTE && (!view->height || lines + 4 < view->height)) {
			table_add_line(out, (*d)->words, view);
			lines++;
		}
	}
	if (t->dropped) {
		line.length = 0;
		buf_printf(&line, "The table was full: %" PRIu64 " updates dropped", t->dropped);
		table_add_line(out, buf_text(&line), view);
		lines++;
	}
	return lines;
}

static void add_text(struct buf *out, const struct agg_table *t, struct agg_row **rows,
		     size_t count, const struct table_view *view)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	size_t used = view->bare ? 0 : add_title(out, t, view) + 1, shown = count;
	size_t widths[MAX_COLUMNS] = { 0 };

	if (view->height && used + count > view->height)
		shown = MAX(view->height, used + 1) - used - 1;
	measure(t, rows, shown, widths);
	if (!view->bare) {
		buf_add_text(out, view->colour ? "\033[1m" : "");
		table_add_fitted(out, format_row(&line, t, widths, NULL), view->width);
		buf_add_text(out, view->colour ? "\033[22m\n" : "\n");
	}
	for (size_t i = 0; i < shown; i++)
		table_add_line(out, format_row(&line, t, widths, rows[i]), view);
	if (shown < count) {
		line.length = 0;
		buf_printf(&line, "... and %zu more", count - shown);
		table_add_line(out, buf_text(&line), view);
	}
}

void table_draw(struct buf *out, struct agg_table *t, const struct table_view *view)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	const struct column *by = flagged(t, COLUMN_SORTED);
	struct agg_row **rows = xcalloc(t->count + 1, sizeof(struct agg_row *));
	const size_t unpadded[MAX_COLUMNS] = { 0 };
	size_t count = 0;

	if (by && by->is_key)
		agg_sort(t, (struct agg_order){ .by_key = true, .first_key = (uint32_t)by->index });
	else
		agg_sort(t, (struct agg_order){ .descending = true,
						.summary = by ? (uint32_t)by->index : 0 });
	for (size_t i = 0; i < t->count; i++)
		if (!view->filters->can_reject ||
		    filters_pass_row(view->filters, format_row(&line, t, unpadded, t->rows[i])))
			rows[count++] = t->rows[i];
	for (size_t i = 0; view->json && i < count; i++)
		add_json(out, t, rows[i], view->wall_ns);
	if (!view->json)
		add_text(out, t, rows, count, view);
	free(rows);
}

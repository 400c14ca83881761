#include "output/aggregation/printa.h"

#include "output/aggregation/distribution.h"
#include "output/json.h"
#include "output/script/trace.h"

#include <inttypes.h>

#define TEXT_WIDTH 50 /* DTrace's columns */
#define NUMBER_WIDTH 16
#define CHART_TEXT_WIDTH 16

void key_add_text(struct buf *out, const struct type *t, const struct agg_key *key)
{
	if (key->text)
		buf_add_escaped(out, key->text, strlen(key->text));
	else if (t->kind == TY_POINTER)
		buf_printf(out, "0x%" PRIx64, key->number);
	else if (t->is_signed)
		buf_add_signed(out, (int64_t)key->number);
	else
		buf_add_unsigned(out, key->number);
}

void key_add_json(struct buf *out, const struct type *t, const struct agg_key *key)
{
	if (key->text)
		buf_add_json(out, key->text, strlen(key->text));
	else
		key_add_text(out, t->kind == TY_POINTER ? &type_ulong : t, key);
}

/* One key of the aggregations that are printed together. A row is NULL where one lacks it. */
struct line {
	const struct aggregation *first;
	const struct names *names;
	const struct output_layout *layout;
	const struct agg_key *keys;
	size_t count;
	struct agg_table *aggs[MAX_SUMMARIES + 1];
	const struct agg_row *rows[MAX_SUMMARIES + 1];
};

static void add_value(struct buf *out, const struct line *l, size_t i, const struct piece *p)
{
	const struct agg_table *t = l->aggs[i];

	if (t->of->bounds.count)
		distribution_add_text(out, t, l->rows[i], l->layout);
	else
		print_value(
			out, p, &(struct item){ &type_long },
			(struct value){ l->rows[i] ? (uint64_t)agg_value(t, l->rows[i], 0) : 0 });
}

/* As in DTrace, each frame has a line. */
static void add_frames(struct buf *out, const char *text, size_t indent)
{
	static const char between[] = " < ";

	for (const char *end;; text = end + strlen(between)) {
		end = strstr(text, between);
		buf_add_char(out, '\n');
		buf_fill(out, ' ', indent);
		buf_add_escaped(out, text, end ? (size_t)(end - text) : strlen(text));
		if (!end)
			break;
	}
	buf_add_char(out, '\n');
}

/* The line's key may come from any of its aggregations. */
static const struct taint *key_taint(const struct line *l, size_t key)
{
	for (size_t i = 0; i < l->count; i++)
		if (l->aggs[i]->of->key_taints[key].is_traced)
			return NULL;
	return &l->first->key_taints[key];
}

static void add_key(struct buf *out, const struct line *l, size_t i, struct piece p)
{
	const struct agg_key *key = &l->keys[i];
	struct value v = { key->number, key->text, key->text ? strlen(key->text) : 0 };
	struct item item = { l->first->keys.at[i], .taint = key_taint(l, i) };
	CLEANUP(buf_free) struct buf symbol = { 0 };

	if (p.conversion == 'k' && key->text) {
		add_frames(out, key->text, layout_frame_indent(l->layout));
		return;
	}
	if (p.conversion == 'a' && !key->text) {
		l->names->add_symbol(&symbol, key->number);
		v = (struct value){ 0, symbol.data, symbol.length };
		item.taint = NULL;
	}
	print_value(out, &p, &item, v);
}

static void add_formatted(struct buf *out, const struct line *l, const pieces *format)
{
	size_t keys = 0, values = 0;

	vec_each(p, format) {
		buf_add(out, p->text, p->length);
		if (p->is_aggregated)
			add_value(out, l, values++ % l->count, p);
		else if (p->conversion)
			add_key(out, l, keys++, *p);
	}
}

/* Before a chart on the same line, text is narrower and is set to the right. */
static void add_keys(struct buf *out, const struct line *l, bool is_charted)
{
	for (size_t i = 0; i < l->first->keys.count; i++) {
		const struct type *t = l->first->keys.at[i];
		struct piece p = { .conversion = 'd', "", number_width(t), FORMAT_NONE };

		if (!is_charted && !l->layout->is_dtrace)
			p.width = NUMBER_WIDTH;
		if (l->keys[i].text)
			p = is_charted ? (struct piece){ .conversion = 's',
							 "",
							 CHART_TEXT_WIDTH,
							 FORMAT_NONE }
				       : (struct piece){
						 .conversion = 's', "-", TEXT_WIDTH, FORMAT_NONE
					 };
		if (t->kind == TY_POINTER && !l->layout->is_dtrace)
			p.conversion = 'x';
		if (type_is_stack(t))
			p.conversion = 'k';
		else
			buf_add_text(out, l->keys[i].text ? "  " : " ");
		add_key(out, l, i, p);
	}
}

static void add_plain(struct buf *out, const struct line *l)
{
	const struct piece number = { .conversion = 'd', "", NUMBER_WIDTH, FORMAT_NONE };

	add_keys(out, l, false);
	for (size_t i = 0; i < l->count; i++) {
		buf_add_text(out, l->aggs[i]->of->bounds.count ? "" : " ");
		add_value(out, l, i, &number);
	}
	buf_add_char(out, '\n');
}

/* The options agghist and aggpack make one chart of all the rows of an aggregation. */
struct chart {
	enum {
		CHART_NONE,
		CHART_BARS,
		CHART_PACKED
	} kind;
	struct scale scale;
	struct packing packing;
};

static struct chart start_chart(struct buf *out, const struct line *l)
{
	const struct agg_table *t = l->aggs[0];
	enum summary_kind kind = t->of->summaries.at[0].kind;
	struct chart chart = { CHART_NONE };
	int width = 0;

	vec_each(key, &t->of->keys)
		width += 1 + (type_is_text(*key) || (*key)->deferred ? CHART_TEXT_WIDTH
								     : number_width(*key));
	if (l->layout->agg_hist && (kind == SUMMARY_COUNT || kind == SUMMARY_SUM)) {
		chart.kind = CHART_BARS;
		for (size_t i = 0; i < t->count; i++)
			scale_add(&chart.scale, (int64_t)t->rows[i]->words[0], l->layout);
		chart_add_heading(out, width ? "key" : "value", width ? width : NUMBER_WIDTH,
				  l->layout);
	} else if (l->layout->agg_pack && (kind == SUMMARY_QUANTIZE || kind == SUMMARY_LQUANTIZE)) {
		chart.kind = CHART_PACKED;
		chart.packing = packing_add_heading(out, t, width);
	}
	return chart;
}

static void add_charted(struct buf *out, const struct line *l, const struct chart *chart)
{
	add_keys(out, l, true);
	if (chart->kind == CHART_PACKED)
		packing_add_row(out, chart->packing, l->aggs[0], l->rows[0], l->layout);
	else
		chart_add_bar(out, &chart->scale, (int64_t)l->rows[0]->words[0],
			      l->aggs[0]->divisor, l->layout);
}

static void add_json(struct buf *out, const struct line *l, uint64_t wall_ns)
{
	json_begin(out, "row", wall_ns);
	json_text(out, "profile", l->first->profile);
	json_key(out, "keys");
	buf_add_char(out, '[');
	for (size_t i = 0; i < l->first->keys.count; i++) {
		json_item(out);
		key_add_json(out, l->first->keys.at[i], &l->keys[i]);
	}
	buf_add_char(out, ']');
	json_key(out, "fields");
	buf_add_char(out, '{');
	for (size_t i = 0; i < l->count; i++) {
		const struct agg_table *t = l->aggs[i];

		json_key(out, t->of->name);
		if (t->of->bounds.count)
			distribution_add_json(out, t, l->rows[i]);
		else
			buf_add_signed(out, l->rows[i] ? agg_value(t, l->rows[i], 0) : 0);
	}
	buf_add_char(out, '}');
	json_end(out);
}

static void look_up(struct line *l, const struct agg_key *keys)
{
	l->keys = keys;
	for (size_t i = 0; i < l->count; i++)
		l->rows[i] = agg_find_row(l->aggs[i], keys);
}

/* A key that any of them has, with its rank in each. */
struct joined {
	const struct agg_key *keys;
	struct agg_rank ranks[MAX_SUMMARIES + 1];
};

/* As in DTrace: by each value from that of aggsortpos on, and then by the keys. */
static int compare_joined(const void *x, const void *y, void *line)
{
	const struct joined *a = x, *b = y;
	const struct line *l = line;
	struct agg_order how = l->layout->order;
	size_t first = how.summary < l->count ? how.summary : 0;
	int order = 0;

	for (size_t i = 0; i < l->count && !order && !how.by_key; i++)
		order = agg_compare_ranks(a->ranks[(first + i) % l->count],
					  b->ranks[(first + i) % l->count]);
	if (!order)
		order = agg_compare_keys(l->first, a->keys, b->keys, how.first_key);
	return how.descending ? -order : order;
}

static size_t join(struct line *l, struct joined *all)
{
	size_t count = 0;

	for (size_t i = 0; i < l->count; i++) {
		for (size_t n = 0; n < l->aggs[i]->count; n++) {
			size_t holder = 0;

			look_up(l, l->aggs[i]->rows[n]->keys);
			while (!l->rows[holder])
				holder++;
			if (holder != i)
				continue;
			all[count].keys = l->keys;
			for (size_t other = 0; other < l->count; other++)
				all[count].ranks[other] =
					agg_rank(l->aggs[other], l->rows[other], 0);
			count++;
		}
	}
	qsort_r(all, count, sizeof(*all), compare_joined, l);
	return count;
}

static void print(const struct printa *p, struct buf *out, const struct action *a, bool is_last)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	struct line l = { a->aggregations.at[0], p->aggs->names, p->layout };
	uint64_t wall_ns = now_ns() + wall_offset_ns();
	size_t count = 0;

	vec_each(one, &a->aggregations) {
		struct agg_table *t = &p->aggs->each[(*one)->number];

		t->is_printed = true;
		count += t->count;
		l.aggs[l.count++] = t;
	}

	struct joined *rows = xcalloc(count + 1, sizeof(*rows));
	bool is_plain = !a->format.count && !p->json;
	struct chart chart = { CHART_NONE };

	count = join(&l, rows);
	if (is_plain && (p->layout->is_dtrace ? !is_last : count))
		buf_add_char(out, '\n');
	if (is_plain && count && l.count == 1)
		chart = start_chart(out, &l);
	for (size_t i = 0; i < count; i++) {
		text.length = 0;
		look_up(&l, rows[i].keys);
		if (a->format.count)
			add_formatted(&text, &l, &a->format);
		else if (chart.kind != CHART_NONE)
			add_charted(&text, &l, &chart);
		else
			add_plain(&text, &l);
		if (!filters_pass_row(p->aggs->filters, buf_text(&text)))
			continue;
		if (p->json)
			add_json(p->json, &l, wall_ns);
		else
			buf_add(out, text.data, text.length);
	}
	free(rows);
}

void printa_rest(const struct printa *p, struct buf *out)
{
	if (p->layout->is_dtrace)
		buf_add_char(out, '\n');
	for (;;) {
		const struct aggregation *next = NULL;

		each_agg(t, p->aggs)
			if (!t->of->knob && !t->of->columns.count && !t->of->meter &&
			    !t->is_printed &&
			    (!next || (t->of->order < next->order) != p->layout->order.descending))
				next = t->of;
		if (!next)
			return;
		print(p, out, &(struct action){ ACTION_PRINTA, .aggregations = { &next, 1, 1 } },
		      true);
	}
}

/* Keeps the `count` largest rows, or the smallest. Of rows that tie, the keys decide likewise. */
static void truncate_rows(struct agg_table *t, int64_t count)
{
	agg_sort(t, (struct agg_order){ 0 });
	for (size_t low = 0, high = t->count; count > 0 && low + 1 < high--; low++) {
		struct agg_row *row = t->rows[low];

		t->rows[low] = t->rows[high];
		t->rows[high] = row;
	}
	agg_keep(t, count < 0 ? -(uint64_t)count : (uint64_t)count);
}

/* Rows are collected once for each firing, so that trunc() drops only what printa() has shown. */
void printa_act(const struct printa *p, struct buf *out, struct cursor *c, const struct action *a)
{
	struct agg_table *t = &p->aggs->each[a->aggregations.at[0]->number];
	int64_t n = a->items.count ? (int64_t)read_item(c, &a->items.at[0]).number : 0;

	if (c->record->header.time >= p->aggs->collected)
		aggs_collect(p->aggs);
	if (a->kind == ACTION_PRINTA) {
		print(p, out, a, false);
	} else if (a->kind == ACTION_CLEAR) {
		agg_clear(t);
	} else if (a->kind == ACTION_NORMALIZE) {
		t->divisor = MAX(n, 1);
	} else {
		truncate_rows(t, n);
	}
}

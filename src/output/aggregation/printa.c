#include "output/aggregation/printa.h"

#include "output/aggregation/distribution.h"
#include "output/json.h"

#include <inttypes.h>

#define TEXT_WIDTH 50 /* DTrace's columns */
#define NUMBER_WIDTH 16
#define FRAME_INDENT 14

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
	const struct agg_key *keys;
	size_t count;
	struct agg_table *aggs[MAX_SUMMARIES + 1];
	const struct agg_row *rows[MAX_SUMMARIES + 1];
};

static void add_value(struct buf *out, const struct line *l, size_t i, const struct piece *p)
{
	const struct agg_table *t = l->aggs[i];

	if (t->of->bounds.count)
		distribution_add_text(out, t, l->rows[i]);
	else
		print_value(
			out, p, &(struct item){ &type_long },
			(struct value){ l->rows[i] ? (uint64_t)agg_value(t, l->rows[i], 0) : 0 });
}

static bool is_stack(const struct type *t)
{
	return t->deferred && has_word("stack ustack", t->name);
}

/* As in DTrace, each frame has a line. */
static void add_frames(struct buf *out, const char *text)
{
	static const char between[] = " < ";

	for (const char *end;; text = end + strlen(between)) {
		end = strstr(text, between);
		buf_add_char(out, '\n');
		buf_fill(out, ' ', FRAME_INDENT);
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
		add_frames(out, key->text);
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

static void add_plain(struct buf *out, const struct line *l)
{
	const struct piece text = { .conversion = 's', "-", TEXT_WIDTH, FORMAT_NONE };
	struct piece number = { .conversion = 'd', "", NUMBER_WIDTH, FORMAT_NONE };

	for (size_t i = 0; i < l->first->keys.count; i++) {
		struct piece p = l->keys[i].text ? text : number;

		if (l->first->keys.at[i]->kind == TY_POINTER)
			p.conversion = 'x';
		if (is_stack(l->first->keys.at[i]))
			p.conversion = 'k';
		else
			buf_add_text(out, l->keys[i].text ? "  " : " ");
		add_key(out, l, i, p);
	}
	for (size_t i = 0; i < l->count; i++) {
		buf_add_text(out, l->aggs[i]->of->bounds.count ? "" : " ");
		add_value(out, l, i, &number);
	}
	buf_add_char(out, '\n');
}

static void add_json(struct buf *out, const struct line *l, uint64_t wall_ns)
{
	json_begin(out, "row", wall_ns);
	json_text(out, "profile", l->first->profile);
	json_key(out, "keys");
	buf_add_char(out, '[');
	for (size_t i = 0; i < l->first->keys.count; i++) {
		buf_add_text(out, i ? "," : "");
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

/* A row for each key that any of them has, in order. */
static size_t join(struct line *l, struct agg_order order, struct agg_row **rows)
{
	size_t count = 0, by = order.summary < l->count ? order.summary : 0;

	for (size_t i = 0; i < l->count; i++) {
		for (size_t n = 0; n < l->aggs[i]->count; n++) {
			struct agg_row *row = l->aggs[i]->rows[n];
			size_t holder = 0;

			look_up(l, row->keys);
			while (!l->rows[holder])
				holder++;
			if (holder != i)
				continue;
			row->rank = agg_rank(l->aggs[by], l->rows[by], 0);
			rows[count++] = row;
		}
	}
	agg_sort_rows(l->first, rows, count, order);
	return count;
}

static void print(const struct printa *p, struct buf *out, const struct action *a)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	struct line l = { a->aggregations.at[0], p->aggs->names };
	uint64_t wall_ns = now_ns() + wall_offset_ns();
	size_t count = 0;

	vec_each(one, &a->aggregations) {
		struct agg_table *t = &p->aggs->each[(*one)->number];

		t->is_printed = true;
		count += t->count;
		l.aggs[l.count++] = t;
	}

	struct agg_row **rows = xcalloc(count + 1, sizeof(struct agg_row *));

	count = join(&l, p->order, rows);
	if (count && !a->format.count && !p->json)
		buf_add_char(out, '\n');
	for (size_t i = 0; i < count; i++) {
		text.length = 0;
		look_up(&l, rows[i]->keys);
		if (a->format.count)
			add_formatted(&text, &l, &a->format);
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

void printa_plain(const struct printa *p, struct buf *out, const struct aggregation *a)
{
	print(p, out, &(struct action){ ACTION_PRINTA, .aggregations = { &a, 1, 1 } });
}

/* Rows are collected once for each firing, so that trunc() drops only what printa() has shown. */
void printa_act(const struct printa *p, struct buf *out, struct cursor *c, const struct action *a)
{
	struct agg_table *t = &p->aggs->each[a->aggregations.at[0]->number];
	int64_t n = a->items.count ? (int64_t)read_item(c, &a->items.at[0]).number : 0;

	if (c->record->header.time >= p->aggs->collected)
		aggs_collect(p->aggs);
	if (a->kind == ACTION_PRINTA) {
		print(p, out, a);
	} else if (a->kind == ACTION_CLEAR) {
		agg_clear(t);
	} else if (a->kind == ACTION_NORMALIZE) {
		t->divisor = MAX(n, 1);
	} else {
		agg_sort(t, (struct agg_order){ .descending = n > 0 });
		agg_keep(t, n < 0 ? -(uint64_t)n : (uint64_t)n);
	}
}

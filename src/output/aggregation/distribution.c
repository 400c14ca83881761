#include "output/aggregation/distribution.h"

#include "base/units.h"
#include "output/json.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#define BAR 40
#define LABEL 48
#define COUNT_WIDTH 9
#define ZOOMED 0.95 /* of the longest bar */
#define PACKED_END_WIDTH 8

/* A bucket as it is shown. A histogram's fine ones are joined into powers of two. */
struct bucket {
	int64_t low, high, weight; /* low and high are inclusive */
};

struct buckets {
	struct arena arena;
	VEC(struct bucket) list;
	size_t first, end; /* the range of buckets that are not empty */
	double total, most;
};

static void buckets_free(struct buckets *b)
{
	arena_release(&b->arena);
}

static double size_of(int64_t weight)
{
	return weight < 0 ? -(double)weight : (double)weight;
}

static void gather(struct buckets *b, const struct agg_table *t, const struct agg_row *row)
{
	const struct aggregation *a = t->of;
	bool joins = a->summaries.at[0].kind == SUMMARY_HISTOGRAM;

	for (size_t i = 0; i < a->bounds.count; i++) {
		int64_t low = a->bounds.at[i];

		if (!i || !joins || low <= 0 || !(low & (low - 1)))
			vec_push(&b->arena, &b->list, ((struct bucket){ low }));

		struct bucket *last = &b->list.at[b->list.count - 1];

		last->high = i + 1 < a->bounds.count ? a->bounds.at[i + 1] - 1 : INT64_MAX;
		last->weight += row ? (int64_t)row->words[i] : 0;
	}
	assert(b->list.at);
	for (size_t i = 0; i < b->list.count; i++) {
		double size = size_of(b->list.at[i].weight);

		b->total += size;
		b->most = MAX(b->most, size);
		if (b->list.at[i].weight) {
			b->first = b->end ? b->first : i;
			b->end = i + 1;
		}
	}
}

static void label_of(char label[LABEL], enum summary_kind kind, const struct bucket *b)
{
	bool has_ends = kind == SUMMARY_LQUANTIZE || kind == SUMMARY_LLQUANTIZE;

	if (b->low == INT64_MIN && kind != SUMMARY_QUANTIZE)
		snprintf(label, LABEL, "< %" PRId64, b->high + 1);
	else if (b->high == INT64_MAX && has_ends)
		snprintf(label, LABEL, ">= %" PRId64, b->low);
	else
		snprintf(label, LABEL, "%" PRId64, b->low < 0 && !has_ends ? b->high : b->low);
}

void scale_add(struct scale *s, int64_t weight, const struct output_layout *l)
{
	s->total =
		l->agg_zoom ? MAX(s->total, size_of(weight) / ZOOMED) : s->total + size_of(weight);
	s->has_positive |= weight > 0;
	s->has_negative |= weight < 0;
}

/* Only under its own name do DTrace's lines end in spaces. */
void chart_add_heading(struct buf *out, const char *label, int width, const struct output_layout *l)
{
	buf_printf(out, "\n%*s %41s %-*s\n", width, label,
		   "------------- Distribution -------------", l->is_dtrace ? COUNT_WIDTH : 0,
		   "count");
}

/* Negative weights go to the left of the axis, which is in the middle if there are both kinds. */
void chart_add_bar(struct buf *out, const struct scale *s, int64_t weight, int64_t divisor,
		   const struct output_layout *l)
{
	size_t left = !s->has_negative ? 0 : s->has_positive ? BAR / 2 : BAR, right = BAR - left;
	size_t bar =
		weight ? (size_t)(size_of(weight) * (double)MAX(left, right) / s->total + 0.5) : 0;
	size_t before = weight < 0 ? bar : 0, after = bar - before;

	buf_add_char(out, ' ');
	buf_fill(out, ' ', left - before);
	buf_fill(out, '@', before);
	buf_add_char(out, '|');
	buf_fill(out, '@', after);
	buf_fill(out, ' ', right - after);
	buf_printf(out, " %-*" PRId64 "\n", l->is_dtrace ? COUNT_WIDTH : 0, weight / divisor);
}

/* The bucket for 0, or for the least value that has one of its own. */
static size_t origin_of(const struct buckets *b, enum summary_kind kind)
{
	size_t i = 1;

	while (kind == SUMMARY_QUANTIZE && b->list.at[i].low)
		i++;
	return i;
}

/* An empty bucket is shown on each side, and three around the origin if there are no others. */
void distribution_add_text(struct buf *out, const struct agg_table *t, const struct agg_row *row,
			   const struct output_layout *l)
{
	CLEANUP(buckets_free) struct buckets b = { 0 };
	enum summary_kind kind = t->of->summaries.at[0].kind;
	struct scale scale = { 0 };
	char label[LABEL];

	gather(&b, t, row);
	if (!b.end) {
		b.first = origin_of(&b, kind);
		b.end = b.first + 1;
	}
	vec_each(one, &b.list)
		scale_add(&scale, one->weight, l);
	chart_add_heading(out, "value", 16, l);
	for (size_t i = b.first - (b.first > 0); i <= b.end && i < b.list.count; i++) {
		label_of(label, kind, &b.list.at[i]);
		buf_printf(out, "%16s", label);
		chart_add_bar(out, &scale, b.list.at[i].weight, t->divisor, l);
	}
}

/* Returns the columns that it takes. */
static int packed_end(char label[LABEL], const struct agg_table *t, size_t index)
{
	CLEANUP(buckets_free) struct buckets b = { 0 };
	enum summary_kind kind = t->of->summaries.at[0].kind;

	gather(&b, t, NULL);
	label_of(label, kind, &b.list.at[index]);
	return kind == SUMMARY_QUANTIZE ? MAX((int)strlen(label), 4) : PACKED_END_WIDTH - !index;
}

/* A quantize() has the buckets that any row uses and one more on each side, but none below 0 unless
 * it needs them. */
struct packing packing_add_heading(struct buf *out, const struct agg_table *t, int key_width)
{
	size_t count = t->of->bounds.count, zero = count / 2;
	struct packing p = { 0, count - 1 }, used = { count, 0 };
	char label[LABEL];

	for (size_t row = 0; row < t->count; row++)
		for (size_t i = 0; i < count; i++)
			if (t->rows[row]->words[i])
				used = (struct packing){ MIN(used.first, i), MAX(used.last, i) };
	if (used.first == count)
		used = (struct packing){ zero, zero };
	if (t->of->summaries.at[0].kind == SUMMARY_QUANTIZE)
		p = (struct packing){ used.first - (used.first && used.first != zero),
				      MIN(used.last + 1, count - 1) };
	buf_printf(out, "\n%*s %*s .", key_width, key_width ? "key" : "",
		   packed_end(label, t, p.first), "min");
	buf_fill(out, '-', p.last - p.first + 1);
	buf_printf(out, ". %-*s | count\n", packed_end(label, t, p.last), "max");
	return p;
}

void packing_add_row(struct buf *out, struct packing p, const struct agg_table *t,
		     const struct agg_row *row, const struct output_layout *l)
{
	static const char *const blocks[] = { "\u2581", "\u2582", "\u2583", "\u2584",
					      "\u2585", "\u2586", "\u2587", "\u2588" };
	struct scale scale = { 0 };
	char label[LABEL];
	int width = packed_end(label, t, p.first);

	buf_printf(out, "%*s :", width + 1, label);
	for (size_t i = p.first; i <= p.last; i++)
		scale_add(&scale, (int64_t)row->words[i], l);
	for (size_t i = p.first; i <= p.last; i++) {
		int64_t weight = (int64_t)row->words[i];
		size_t height =
			weight ? (size_t)(size_of(weight) * (weight < 0 ? 5 : 7) / scale.total +
					  0.5)
			       : 0;

		if (weight > 0 && !l->is_ascii)
			buf_add_text(out, blocks[height]);
		else
			buf_add_char(out, (weight < 0 ? "vvvvVV"
					   : weight   ? "__xxxxXX"
						      : " ")[height]);
	}
	width = packed_end(label, t, p.last);
	buf_printf(out, ": %-*s | %" PRId64 "\n", width, label, agg_value(t, row, 0));
}

static void add_end(struct buf *out, const char *key, int64_t value, bool is_absent)
{
	if (is_absent)
		json_text(out, key, NULL);
	else
		json_number(out, key, value);
}

void distribution_add_json(struct buf *out, const struct agg_table *t, const struct agg_row *row)
{
	CLEANUP(buckets_free) struct buckets b = { 0 };

	gather(&b, t, row);
	buf_add_char(out, '[');
	vec_each(one, &b.list) {
		if (!one->weight)
			continue;
		json_item(out);
		buf_add_char(out, '{');
		add_end(out, "min", one->low, one->low == INT64_MIN);
		add_end(out, "max", one->high, one->high == INT64_MAX);
		json_number(out, "count", one->weight / t->divisor);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

static bool measures_time(const struct agg_table *t)
{
	return is_time_unit(knob_unit(t->of->knob));
}

static int64_t percentile(const struct agg_table *t, const struct agg_row *row, unsigned percent)
{
	return row ? agg_percentile(t, row, percent, !measures_time(t)) : -1;
}

/* In the largest unit that leaves a whole number, to three digits or so. */
static const char *quantity(char text[LABEL], const struct agg_table *t, int64_t value)
{
	static const char *const units[2][4] = { { "B", "KiB", "MiB", "GiB" },
						 { "ns", "us", "ms", "s" } };
	bool is_time = measures_time(t);
	double scaled = (double)value, step = is_time ? 1000 : 1024;
	size_t unit = 0;

	for (; unit < 3 && scaled >= step; unit++)
		scaled /= step;
	snprintf(text, LABEL, "%.*f %s",
		 scaled >= 100 || scaled == (double)(int64_t)scaled ? 0 : 1 + (scaled < 10), scaled,
		 units[is_time][unit]);
	return text;
}

void histogram_add_text(struct buf *out, const struct agg_table *t, size_t width)
{
	CLEANUP(buckets_free) struct buckets b = { 0 };
	const struct agg_row *row = t->count ? t->rows[0] : NULL;
	const size_t labels = 34, room = MIN(MAX(width, labels + 2) - labels - 1, 60);
	char low[LABEL], high[LABEL];

	gather(&b, t, row);
	buf_printf(out, "%s: %.0f event%s", t->of->name, b.total, b.total == 1 ? "" : "s");
	if (percentile(t, row, 50) >= 0)
		buf_printf(out, ", median %s, 99th percentile %s",
			   quantity(low, t, percentile(t, row, 50)),
			   quantity(high, t, percentile(t, row, 99)));
	buf_add_char(out, '\n');
	for (size_t i = b.first; i < b.end; i++) {
		const struct bucket *one = &b.list.at[i];
		size_t bar = (size_t)(size_of(one->weight) * (double)room / b.most);

		buf_printf(out, "%8s to %9s", quantity(low, t, one->low),
			   quantity(high, t, one->high + (one->high < INT64_MAX)));
		buf_printf(out, " %10" PRId64 " |", one->weight);
		buf_fill(out, '@', MAX(bar, one->weight > 0));
		buf_add_char(out, '\n');
	}
}

void histogram_add_json(struct buf *out, const struct agg_table *t, uint64_t wall_ns)
{
	const struct agg_row *row = t->count ? t->rows[0] : NULL;
	int64_t median = percentile(t, row, 50);

	json_begin(out, "row", wall_ns);
	json_text(out, "profile", t->of->profile);
	json_key(out, "fields");
	buf_add_char(out, '{');
	json_text(out, "unit", measures_time(t) ? "ns" : "bytes");
	json_number(out, "count", row ? agg_value(t, row, 0) : 0);
	add_end(out, "median", median, median < 0);
	add_end(out, "p99", percentile(t, row, 99), median < 0);
	json_key(out, "buckets");
	distribution_add_json(out, t, row);
	buf_add_char(out, '}');
	json_end(out);
}

#include "output/aggregation/agg_table.h"

#define SECTOR 512
#define FIRST_ROOM 64

void aggs_open(struct aggs *all, const struct program *p, const struct filters *f)
{
	all->filters = f;
	all->count = p->aggregations.count;
	all->each = xcalloc(all->count + 1, sizeof(*all->each));
	for (size_t i = 0; i < all->count; i++)
		all->each[i] = (struct agg_table){ p->aggregations.at[i], .divisor = 1 };
}

void aggs_free(struct aggs *all)
{
	each_agg(t, all) {
		agg_keep(t, 0);
		free(t->rows);
	}
	free(all->each);
	all->each = NULL;
	all->count = 0;
}

void aggs_collect(struct aggs *all)
{
	if (!all->count)
		return;
	all->collected = now_ns();
	each_agg(t, all) {
		if (t->is_spent)
			agg_keep(t, 0);
		t->is_spent = false;
	}

	const volatile __u64 *dropped = all->collect(all);

	for (size_t i = 0; i < all->count; i++)
		all->each[i].dropped = dropped[i] + all->each[i].refused;
}

static size_t word_count(const struct aggregation *a)
{
	return a->bounds.count ? a->bounds.count : a->words;
}

/* A row's keys as one run of bytes: each is text with its NUL, or else a number. */
static void pack_keys(struct buf *out, const struct aggregation *a, const struct agg_key *keys)
{
	buf_reserve(out, 0);
	for (const struct agg_key *k = keys; k < keys + a->keys.count; k++) {
		if (k->text)
			buf_add(out, k->text, strlen(k->text) + 1);
		else
			buf_add(out, &k->number, sizeof(k->number));
	}
}

static int compare_key(const struct type *t, const struct agg_key *a, const struct agg_key *b)
{
	uint64_t sign = t->is_signed ? MAX_BITS : 0, x = a->number ^ sign, y = b->number ^ sign;

	return a->text && b->text ? strcmp(a->text, b->text) : (x > y) - (x < y);
}

struct agg_row *agg_find_row(const struct agg_table *t, const struct agg_key *keys)
{
	CLEANUP(buf_free) struct buf packed = { 0 };

	pack_keys(&packed, t->of, keys);
	return hash_find(&t->index, packed.data, packed.length);
}

/* A row is one block: its words, its keys, and the same keys packed. */
static size_t row_size(const struct aggregation *a, size_t packed_size)
{
	return sizeof(struct agg_row) + word_count(a) * sizeof(uint64_t) +
	       a->keys.count * sizeof(struct agg_key) + packed_size;
}

static char *packed_keys(const struct aggregation *a, const struct agg_row *row)
{
	return (char *)(row->keys + a->keys.count);
}

static struct agg_row *add_row(struct agg_table *t, const struct agg_key *keys)
{
	CLEANUP(buf_free) struct buf packed = { 0 };
	const struct aggregation *a = t->of;

	pack_keys(&packed, a, keys);

	struct agg_row *row = xcalloc(1, row_size(a, packed.length));

	row->keys = (struct agg_key *)(row->words + word_count(a));
	row->packed_size = packed.length;

	const char *at = memcpy(packed_keys(a, row), packed.data, packed.length);

	hash_insert(&t->index, at, packed.length, row);
	for (size_t i = 0; i < a->keys.count; i++) {
		row->keys[i] = (struct agg_key){ keys[i].text ? at : NULL, keys[i].number };
		at += keys[i].text ? strlen(at) + 1 : sizeof(keys[i].number);
	}
	if (t->count == t->room) {
		t->room = MAX(2 * t->room, FIRST_ROOM);
		t->rows = xrealloc(t->rows, t->room * sizeof(struct agg_row *));
	}
	t->bytes += row_size(a, packed.length);
	t->rows[t->count++] = row;
	return row;
}

static struct agg_key read_key(struct arena *arena, const struct type *t, const char *bytes,
			       bool is_of_fact)
{
	struct deferred_value v = { .text = bytes, .depth = t->depth };
	CLEANUP(buf_free) struct buf text = { 0 };

	if (t->kind == TY_STRING)
		return (struct agg_key){ bytes };
	if (!type_is_text(t))
		memcpy(&v.number, bytes, sizeof(v.number));
	if (!t->deferred)
		return (struct agg_key){ NULL, v.number };
	if (is_of_fact && type_is_stack(t))
		t->deferred->render_frames(&text, &v);
	else
		t->deferred->render(&text, &v);
	if (type_is_numeric(t))
		return (struct agg_key){ NULL, strtoull(buf_text(&text), NULL, 10) };
	return (struct agg_key){ arena_strndup(arena, buf_text(&text), text.length) };
}

/* Adds the words of one row to those of another. */
static void merge_words(const struct aggregation *a, uint64_t *into, const uint64_t *words)
{
	vec_each(s, &a->summaries) {
		uint64_t *to = into + s->word;
		const uint64_t *from = words + s->word;

		if (s->kind == SUMMARY_MIN || s->kind == SUMMARY_MAX)
			to[0] = MAX(to[0], from[0]);
		else
			to[0] += from[0];
		if (s->kind == SUMMARY_AVG || s->kind == SUMMARY_STDDEV)
			to[1] += from[1];
		if (s->kind == SUMMARY_STDDEV) {
			to[2] += from[2];
			to[3] += from[3] + (to[2] < from[2]);
		}
	}
}

/* A deferred routine's number names a stack, which comes through the ring and may be behind its
 * row. */
static bool awaits_stack(const struct names *names, const struct type *t, const char *key)
{
	uint64_t id;

	memcpy(&id, key, sizeof(id));
	return t->deferred && t->deferred->routine.name && id && !names->has_stack(id);
}

bool aggs_add(void *aggs, const struct aggregation *a, const char *key, size_t bucket,
	      const uint64_t *words, bool may_wait)
{
	CLEANUP(arena_release) struct arena arena = { 0 };
	struct agg_key keys[MAX_AGGREGATION_KEYS] = { 0 };
	struct aggs *all = aggs;
	struct agg_table *t = &all->each[a->number];
	int64_t owners[OWNER_KEYS];

	for (size_t i = 0; i < a->keys.count; key += type_room(a->keys.at[i++])) {
		if (may_wait && awaits_stack(all->names, a->keys.at[i], key))
			return false;
		keys[i] = read_key(&arena, a->keys.at[i], key, t->is_of_fact);
	}
	if (a->has_owner_keys &&
	    !filters_pass_owners(all->filters, memcpy(owners, key, sizeof(owners))))
		return true;

	struct agg_row *row = agg_find_row(t, keys);

	if (!row && t->bytes >= all->most_bytes) {
		t->refused += a->summaries.at[0].kind == SUMMARY_COUNT ? words[0] : 1;
		return true;
	}
	if (!row)
		row = add_row(t, keys);
	row->is_cleared = false;
	merge_words(a, row->words + (a->bounds.count ? MIN(bucket, a->bounds.count - 1) : 0),
		    words);
	return true;
}

void aggs_measure(struct aggs *all, const struct aggregation *a, int64_t value)
{
	struct agg_table *t = &all->each[a->number];
	const struct agg_key none[MAX_AGGREGATION_KEYS] = { 0 };
	struct agg_row *row = t->count ? t->rows[0] : add_row(t, none);
	size_t low = 0;

	for (size_t high = a->bounds.count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		*(a->bounds.at[middle] <= value ? &low : &high) = middle;
	}
	row->words[low]++;
}

static int64_t deviation(const uint64_t *words)
{
	__extension__ typedef unsigned __int128 wide;
	uint64_t count = words[0], root = 0;
	uint64_t sum = (int64_t)words[1] < 0 ? -words[1] : words[1];
	wide squares = (wide)words[3] << 64 | words[2], mean_part = (wide)sum * sum / count;
	wide variance = squares > mean_part ? (squares - mean_part) / count : 0;

	for (uint64_t bit = 1ULL << 62; bit; bit >>= 1)
		if ((wide)(root | bit) * (root | bit) <= variance)
			root |= bit;
	return (int64_t)root;
}

static int64_t raw_value(const struct aggregation *a, const struct agg_row *row, size_t summary)
{
	const uint64_t *words = row->words + a->summaries.at[summary].word;
	uint64_t total = words[0];

	switch (a->summaries.at[summary].kind) {
	case SUMMARY_MIN:
		return row->is_cleared ? 0 : (int64_t)(words[0] ^ MIN_BITS);
	case SUMMARY_MAX:
		return row->is_cleared ? 0 : (int64_t)(words[0] ^ MAX_BITS);
	case SUMMARY_AVG:
		return words[0] ? (int64_t)words[1] / (int64_t)words[0] : 0;
	case SUMMARY_STDDEV:
		return words[0] ? deviation(words) : 0;
	default:
		for (size_t i = 1; i < a->bounds.count; i++)
			total += words[i];
		return (int64_t)total;
	}
}

int64_t agg_value(const struct agg_table *t, const struct agg_row *row, size_t summary)
{
	return raw_value(t->of, row, summary) / t->divisor;
}

int64_t agg_percentile(const struct agg_table *t, const struct agg_row *row, unsigned percent,
		       bool of_sizes)
{
	const int64_t *bounds = t->of->bounds.at;
	size_t count = t->of->bounds.count;
	uint64_t total = 0, seen = 0;

	for (size_t i = 0; i < count; i++)
		total += bounds[i] >= 0 ? row->words[i] : 0;
	for (size_t i = 0; i < count; i++) {
		seen += bounds[i] >= 0 ? row->words[i] : 0;
		if (!seen || seen * 100 < total * percent)
			continue;
		/* Sizes crowd at whole sectors: 4096 bytes must not come out as 4160. */
		if (i + 1 == count || (of_sizes && bounds[i] % SECTOR == 0))
			return bounds[i];
		return bounds[i] + (bounds[i + 1] - bounds[i]) / 2;
	}
	return -1;
}

/* As in DTrace, distributions go by the sum of their values, as far as the buckets tell it. */
struct agg_rank agg_rank(const struct agg_table *t, const struct agg_row *row, size_t summary)
{
	const struct aggregation *a = t->of;
	int64_t zeroes = 0;
	double sum = 0;

	if (!row || !a->bounds.count)
		return (struct agg_rank){ row ? raw_value(a, row, summary) : 0 };
	for (size_t i = 0; i < a->bounds.count; i++) {
		int64_t value = i ? a->bounds.at[i] : a->bounds.at[1] - 1;

		sum += (double)(int64_t)row->words[i] * (double)value;
		if (!value)
			zeroes = (int64_t)row->words[i];
	}
	return (struct agg_rank){ (int64_t)MAX(MIN(sum, 9e18), -9e18), zeroes };
}

struct sorting {
	const struct aggregation *of;
	struct agg_order order;
};

int agg_compare_ranks(struct agg_rank a, struct agg_rank b)
{
	if (a.value != b.value)
		return a.value < b.value ? -1 : 1;
	return (a.zeroes > b.zeroes) - (a.zeroes < b.zeroes);
}

int agg_compare_keys(const struct aggregation *of, const struct agg_key *a, const struct agg_key *b,
		     size_t first)
{
	size_t count = of->keys.count, i = first < count ? first : 0;
	int order = 0;

	for (size_t left = count; left && !order; left--, i = i + 1 < count ? i + 1 : 0)
		order = compare_key(of->keys.at[i], &a[i], &b[i]);
	return order;
}

static int compare_rows(const void *x, const void *y, void *sorting)
{
	const struct agg_row *a = *(struct agg_row *const *)x, *b = *(struct agg_row *const *)y;
	const struct sorting *s = sorting;
	size_t count = s->of->keys.count, i = s->order.first_key < count ? s->order.first_key : 0;
	int order = s->order.by_key && count
			    ? compare_key(s->of->keys.at[i], &a->keys[i], &b->keys[i])
			    : agg_compare_ranks(a->rank, b->rank);

	if (order)
		return s->order.descending ? -order : order;
	return agg_compare_keys(s->of, a->keys, b->keys, i);
}

void agg_sort(struct agg_table *t, struct agg_order order)
{
	for (size_t i = 0; !order.by_key && i < t->count; i++)
		t->rows[i]->rank = agg_rank(t, t->rows[i], order.summary);
	if (t->count)
		qsort_r(t->rows, t->count, sizeof(struct agg_row *), compare_rows,
			&(struct sorting){ t->of, order });
}

void agg_clear(struct agg_table *t)
{
	for (size_t i = 0; i < t->count; i++) {
		memset(t->rows[i]->words, 0, word_count(t->of) * sizeof(uint64_t));
		t->rows[i]->is_cleared = true;
	}
}

void agg_keep(struct agg_table *t, size_t count)
{
	while (t->count > count) {
		struct agg_row *row = t->rows[--t->count];

		t->bytes -= row_size(t->of, row->packed_size);
		if (count)
			hash_remove(&t->index, packed_keys(t->of, row), row->packed_size);
		free(row);
	}
	if (!count)
		hash_free(&t->index);
}

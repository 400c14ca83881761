/* Adding to an aggregation. All that can fault is computed before the row is opened. */
#include "d/generate/generator.h"

#define MOST_OWN_MAPS 36
#define LEAST_SHARED_KEY 64
#define MOST_KEY_PADDING 2048U
#define MOST_SHARED_WORDS (2 * MAX_SUMMARIES) /* if each is a mean */

static const struct location row = { AREA_STACK, STACK_VALUE };

static unsigned search_steps(const struct aggregation *a)
{
	unsigned steps = 0;

	while (1U << steps < a->bounds.count)
		steps++;
	return steps;
}

static void place_bounds(struct generator *g, struct aggregation *a)
{
	const int64_t beyond = INT64_MAX;

	a->bounds_offset =
		(size_t)add_data(g, a->bounds.at, a->bounds.count * sizeof(int64_t)).offset;
	for (size_t i = a->bounds.count; i < 1U << search_steps(a); i++)
		add_data(g, &beyond, sizeof(beyond));
}

static size_t key_size(const struct aggregation *a)
{
	size_t size = 8 + (a->has_owner_keys ? 8 * OWNER_KEYS : 0);

	vec_each(key, &a->keys)
		size += type_room(*key);
	return size;
}

/* A program can have only a few dozen maps, and a report can have hundreds of rules. So the later
 * ones pad their keys to one of a few sizes, and those of one size share a map. */
static size_t shared_map(struct generator *g, const struct aggregation *a)
{
	struct map wanted = { MAP_ROWS, "rows", LEAST_SHARED_KEY, 8 * MOST_SHARED_WORDS, 1 };

	while (wanted.key_size < key_size(a))
		wanted.key_size += MIN(wanted.key_size, MOST_KEY_PADDING);
	vec_each(m, &g->program->maps) {
		if (m->sharers && m->key_size == wanted.key_size) {
			m->sharers++;
			return (size_t)(m - g->program->maps.at);
		}
	}
	return add_map(g, wanted);
}

void place_aggregations(struct generator *g)
{
	vec_each(each, &g->program->aggregations) {
		struct aggregation *a = *each;
		struct map own = { MAP_ROWS, "rows", (uint32_t)key_size(a), 8 * a->words };
		bool shares = a->may_share_map && g->program->maps.count >= MOST_OWN_MAPS;

		a->map = shares ? shared_map(g, a) : add_map(g, own);
		if (a->bounds.count)
			place_bounds(g, a);
	}
}

/* Turns the value in a slot into the number of its bucket. This binary search has no branch, so
 * that the verifier has one path to follow and not one for each bucket. */
static void find_bucket(struct generator *g, const struct aggregation *a, struct location slot)
{
	struct assembler *as = &g->as;

	location_load(g, 8, R1, slot);
	asm_number(as, R0, 0); /* the offset of the last bound that is known not to be above it */
	for (unsigned step = search_steps(a); step-- > 0;) {
		asm_data_address(as, R2, a->bounds_offset + (8U << step));
		asm_alu(as, BPF_ADD, R2, R0);
		asm_load(as, 8, R2, R2, 0);
		/* The sign of value - bound, corrected for overflow. */
		asm_alu(as, BPF_MOV, R3, R1);
		asm_alu(as, BPF_SUB, R3, R2);
		asm_alu(as, BPF_MOV, R4, R3);
		asm_alu(as, BPF_XOR, R4, R1);
		asm_alu(as, BPF_XOR, R2, R1);
		asm_alu(as, BPF_AND, R2, R4);
		asm_alu(as, BPF_XOR, R3, R2);
		asm_alu_number(as, BPF_XOR, R3, -1);
		asm_alu_number(as, BPF_RSH, R3, 63);
		asm_alu_number(as, BPF_LSH, R3, (int32_t)step + 3);
		asm_alu(as, BPF_ADD, R0, R3);
	}
	asm_alu_number(as, BPF_RSH, R0, 3);
	location_store(g, slot, R0);
}

/* Of what is in R2. */
static void add_to_word(struct generator *g, unsigned word)
{
	location_load(g, 8, R1, row);
	asm_insn(&g->as, BPF_STX | BPF_ATOMIC | BPF_DW, R1, R2, 8 * (int)word, BPF_ADD);
}

static void call_on_word(struct generator *g, unsigned word, const char *routine)
{
	location_load(g, 8, R1, row);
	asm_alu_number(&g->as, BPF_ADD, R1, 8 * (int32_t)word);
	asm_call(&g->as, routine);
}

static void summarize(struct generator *g, const struct aggregation *a, struct summary s,
		      struct location value)
{
	bool is_counted = s.kind == SUMMARY_AVG || s.kind == SUMMARY_STDDEV;

	if (is_counted) {
		asm_number(&g->as, R2, 1);
		add_to_word(g, s.word);
	}
	location_load(g, 8, R2, value);
	if (s.kind == SUMMARY_MIN || s.kind == SUMMARY_MAX) {
		asm_number(&g->as, R3, s.kind == SUMMARY_MIN ? MIN_BITS : MAX_BITS);
		asm_alu(&g->as, BPF_XOR, R2, R3);
		asm_number(&g->as, R3, a->number);
		call_on_word(g, s.word, "dw_row_max");
		return;
	}
	add_to_word(g, s.word + is_counted);
	if (s.kind == SUMMARY_STDDEV)
		call_on_word(g, s.word + 2, "dw_row_add_square");
}

static struct location row_key(struct generator *g, const struct aggregation *a,
			       const nodes *values, size_t count)
{
	const struct type *types[2 + MAX_AGGREGATION_KEYS + OWNER_KEYS] = { &type_long };
	struct node tag = { N_NUMBER, .type = &type_long }, *parts[ARRAY_SIZE(types)] = { &tag };

	for (size_t i = 0; i < count; i++) {
		parts[i + 1] = values->at[i];
		types[i + 1] = i < a->keys.count ? a->keys.at[i] : &type_long;
	}

	size_t spare = g->program->maps.at[a->map].key_size - key_size(a);
	struct node padding = { N_STRING, .type = type_string_of(g->arena, 1), .text = "" };

	if (spare) {
		parts[++count] = &padding;
		types[count] = type_string_of(g->arena, spare);
	}
	return gen_key(g, &(nodes){ parts, count + 1, count + 1 }, types, KEY_OF_ROW);
}

void gen_update(struct generator *g, const struct node *n)
{
	const struct aggregation *a = g->program->aggregations.at[n->number];
	size_t key_count = a->keys.count + (a->has_owner_keys ? OWNER_KEYS : 0);
	struct location values[MAX_SUMMARIES] = { 0 };
	bool has_buckets = a->bounds.count;
	label dropped = asm_label(&g->as);

	for (size_t i = key_count; i < n->list.count; i++)
		values[i - key_count] = gen_into_slot(g, n->list.at[i]);
	if (has_buckets)
		find_bucket(g, a, values[0]);
	location_address(g, R2, row_key(g, a, &n->list, key_count));
	asm_map(&g->as, R1, a->map);
	location_address(g, R3, add_data(g, NULL, g->program->maps.at[a->map].value_size));
	asm_number(&g->as, R4, a->number);
	if (has_buckets)
		location_load(g, 8, R5, values[0]);
	else
		asm_number(&g->as, R5, g->program->maps.at[a->map].sharers ? a->number : 0);
	asm_call(&g->as, "dw_row_open");
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, dropped);
	location_store(g, row, R0);
	for (size_t i = 0; i < a->summaries.count; i++)
		summarize(g, a, a->summaries.at[i], values[i + has_buckets]);
	asm_call(&g->as, "dw_row_close");
	asm_mark(&g->as, dropped);
}

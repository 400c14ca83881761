/* Aggregations: updates, and the tables, histograms and meters made of them. */
#include "d/check/checker.h"

#include "base/units.h"
#include "bpf/abi.h"

#define MAX_BUCKETS (UINT16_MAX + 2) /* as in DTrace */
#define HISTOGRAM_STEPS 32	     /* to each power of two */

static const struct summary_function {
	const char *name;
	size_t least, most; /* arguments */
	unsigned words;
} functions[] = {
	[SUMMARY_COUNT] = { "count", 0, 0, 1 },
	[SUMMARY_SUM] = { "sum", 1, 1, 1 },
	[SUMMARY_MIN] = { "min", 1, 1, 1 },
	[SUMMARY_MAX] = { "max", 1, 1, 1 },
	[SUMMARY_AVG] = { "avg", 1, 1, 2 },
	[SUMMARY_STDDEV] = { "stddev", 1, 1, 4 },
	[SUMMARY_QUANTIZE] = { "quantize", 1, 2, 1 },
	[SUMMARY_LQUANTIZE] = { "lquantize", 3, 5, 1 },
	[SUMMARY_LLQUANTIZE] = { "llquantize", 5, 6, 1 },
	[SUMMARY_HISTOGRAM] = { "histogram", 1, 1, 1 },
};

int summary_of(const struct node *n)
{
	for (size_t i = 0; n->kind == N_CALL && i < ARRAY_SIZE(functions); i++)
		if (streq(functions[i].name, n->text))
			return (int)i;
	return -1;
}

bool is_summary(const struct node *call)
{
	return summary_of(call) >= 0;
}

struct aggregation *find_aggregation(struct checker *c, const char *name)
{
	infer_depends_on(c, name);
	vec_each(a, &c->symtab->aggregations)
		if (streq((*a)->name, name))
			return *a;
	return NULL;
}

static void count_keys(struct checker *c, const struct node *at, size_t count)
{
	if (count > MAX_OWN_KEYS)
		check_fail(c, at, "an aggregation takes at most %d keys", MAX_OWN_KEYS);
}

static struct aggregation *find_or_add(struct checker *c, const struct node *at, const char *name,
				       size_t key_count)
{
	struct aggregation *a = find_aggregation(c, name);

	if (a && a->keys.count != key_count)
		check_fail(c, at, "%s takes %zu in its brackets elsewhere, but %zu here", name,
			   a->keys.count, key_count);
	if (a)
		return a;
	if (c->program->aggregations.count == DW_MAX_AGGREGATIONS)
		check_fail(c, at, "the script has over %d aggregations; use fewer",
			   DW_MAX_AGGREGATIONS);
	a = arena_new(c->arena, struct aggregation);
	*a = (struct aggregation){ name, c->symtab->profile, c->program->aggregations.count,
				   .has_owner_keys = c->world->filters_owners };
	a->order = usage_of(c, SCOPE_GLOBAL, name).order;
	while (a->keys.count < key_count)
		vec_push(c->arena, &a->keys, NULL);
	vec_push(c->arena, &c->symtab->aggregations, a);
	vec_push(c->arena, &c->program->aggregations, a);
	infer_changed(c, name);
	return a;
}

/* The text that a deferred value carries is cut like any other key. */
static const struct type *deferred_key_type(struct checker *c, const struct node *key)
{
	struct type *t = arena_new(c->arena, struct type);

	*t = *key->type;
	if (!t->to)
		check_fail(c, key, "%s() cannot be a key; use what it is made from", t->name);
	t->size = key_type(c, key, t->to)->size;
	return t;
}

static struct node *check_key(struct checker *c, struct aggregation *a, size_t index,
			      const struct node *n)
{
	const struct type **known = &a->keys.at[index];
	struct node *key = a->user_address_keys >> index & 1 ? call_function(c, n, "uaddr", n)
							     : storable(c, check(c, n));

	if (type_is_object(key->type))
		wrong_type(c, key, "a number or a string");
	const struct type *t = key->type->kind == TY_DEFERRED ? deferred_key_type(c, key)
							      : key_type(c, key, key->type);
	bool both_integers = *known && (*known)->kind == TY_INT && t->kind == TY_INT;

	if (t->kind == TY_POINTER && *known && (*known)->kind == TY_INT)
		*known = NULL;
	if (!is_zero(key) || (!c->inferring && !*known))
		widen(c, a->name, known, t);
	if (both_integers)
		return key;
	return *known ? coerce(c, key, *known) : key;
}

static void add_owner_keys(struct checker *c, const struct node *at, nodes *out)
{
	static const char *const members[] = { "pid", "uid", "gid" };
	struct node *parties[] = {
		make_actor(c, at), from_fire(c, at, offsetof(struct dw_fire, subject), &type_party)
	};

	for (size_t i = 0; i < OWNER_KEYS; i++) {
		struct node *key = check_party_member(c, at, parties[i / 3], members[i % 3]);

		vec_push(c->arena, out, key);
	}
}

static int64_t constant(struct checker *c, const struct node *call, size_t index, int64_t least,
			int64_t most)
{
	struct node *n = check(c, call->list.at[index]);

	if (n->kind != N_NUMBER || (int64_t)n->number < least || (int64_t)n->number > most)
		check_fail(c, n, "this argument of %s() must be a constant from %lld to %lld",
			   call->text, (long long)least, (long long)most);
	return (int64_t)n->number;
}

static void add_bound(struct checker *c, const struct node *call, struct aggregation *a, int64_t n)
{
	if (a->bounds.count == MAX_BUCKETS)
		check_fail(c, call, "%s() would have over %d buckets; take larger steps",
			   call->text, MAX_BUCKETS);
	spend(c, call->place, 1);
	vec_push(c->arena, &a->bounds, n);
}

static void linear_bounds(struct checker *c, const struct node *call, struct aggregation *a)
{
	const int64_t far = is_strict(c, call) ? INT32_MAX : INT64_MAX / 4;
	int64_t low = constant(c, call, 1, -far - 1, far),
		high = constant(c, call, 2, low + 1, far);
	int64_t step = call->list.count > 3 ? constant(c, call, 3, 1, high - low) : 1;

	for (int64_t n = low; n <= high; n += step)
		add_bound(c, call, a, n);
}

static void log_linear_bounds(struct checker *c, const struct node *call, struct aggregation *a)
{
	int64_t factor = constant(c, call, 1, 2, UINT16_MAX), low = constant(c, call, 2, 0, 62);
	int64_t high = constant(c, call, 3, low, 62),
		steps = constant(c, call, 4, factor, UINT16_MAX);
	int64_t from = 1, to;

	for (int64_t order = 0; order <= high; order++, from = to) {
		if (__builtin_mul_overflow(from, factor, &to))
			check_fail(c, call,
				   "llquantize() would pass 64 bits; lower its magnitudes");
		if (steps % factor || (order >= low && to > steps && to % steps))
			check_fail(c, call->list.at[4],
				   "the steps must be a multiple of the factor and divide its "
				   "powers, as 20 does for 10");
		for (int64_t n = from; order >= low && n < to; n += to / MIN(to, steps))
			add_bound(c, call, a, n);
	}
	add_bound(c, call, a, from);
}

static void make_bounds(struct checker *c, const struct node *call, enum summary_kind kind,
			struct aggregation *a)
{
	int64_t steps = kind == SUMMARY_HISTOGRAM ? HISTOGRAM_STEPS : 1;

	add_bound(c, call, a, INT64_MIN);
	if (kind == SUMMARY_LQUANTIZE) {
		linear_bounds(c, call, a);
	} else if (kind == SUMMARY_LLQUANTIZE) {
		log_linear_bounds(c, call, a);
	} else {
		for (int bit = 62; kind == SUMMARY_QUANTIZE && bit > 0; bit--)
			add_bound(c, call, a, 1 - (1LL << bit));
		add_bound(c, call, a, 0);
		for (int bit = 0; bit < 63; bit++) {
			int64_t power = 1LL << bit;

			for (int64_t more = 0; more < power; more += MAX(power / steps, 1))
				add_bound(c, call, a, power + more);
		}
	}
}

static void agree_on_bounds(struct checker *c, const struct node *call, enum summary_kind kind,
			    struct aggregation *a)
{
	struct aggregation here = { 0 };

	if (a->bounds.count && kind != SUMMARY_LQUANTIZE && kind != SUMMARY_LLQUANTIZE)
		return;
	make_bounds(c, call, kind, &here);
	if (!a->bounds.count)
		a->bounds = here.bounds;
	if (a->bounds.count != here.bounds.count ||
	    memcmp(a->bounds.at, here.bounds.at, here.bounds.count * sizeof(int64_t)) != 0)
		check_fail(c, call, "%s has other buckets elsewhere; make the arguments agree",
			   a->name);
}

static void add_value(struct checker *c, const struct node *call, size_t index, nodes *out)
{
	struct node *value = index < call->list.count
				     ? convert(c, check(c, call->list.at[index]), &type_long)
				     : make_number(c, call, &type_long, 1);

	vec_push(c->arena, out, value);
}

/* Adds the summary's value to `out`; a distribution's weight follows that. */
static void check_summary(struct checker *c, struct aggregation *a, size_t index,
			  const struct node *call, nodes *out)
{
	enum summary_kind kind = (enum summary_kind)summary_of(call);
	const struct summary_function *f = &functions[kind];

	count_arguments(c, call, f->least, f->most);
	if (index == a->summaries.count) {
		vec_push(c->arena, &a->summaries, ((struct summary){ kind, a->words }));
		a->words += f->words;
	}
	if (a->summaries.at[index].kind != kind)
		check_fail(c, call, "%s is a %s() elsewhere; give this one a name of its own",
			   a->name, functions[a->summaries.at[index].kind].name);
	add_value(c, call, 0, out);
	if (kind < SUMMARY_QUANTIZE)
		return;
	agree_on_bounds(c, call, kind, a);
	add_value(c, call, MAX(f->most - 1, 1), out);
}

static struct node *make_update(struct checker *c, const struct node *at, struct aggregation *a,
				const nodes *keys, const nodes *calls)
{
	struct node update = { N_UPDATE, .type = &type_void, .number = a->number };

	for (size_t i = 0; i < keys->count; i++) {
		struct node *key = check_key(c, a, i, keys->at[i]);

		add_taint(c, &a->key_taints[i], key);
		vec_push(c->arena, &update.list, key);
	}
	if (a->has_owner_keys)
		add_owner_keys(c, at, &update.list);
	for (size_t i = 0; i < calls->count; i++)
		check_summary(c, a, i, calls->at[i], &update.list);
	c->clause->is_filtered = true;
	return make_node(c, at, update);
}

struct node *check_update(struct checker *c, const struct node *n)
{
	const struct node *name = without_index(n->a);
	struct node *call = n->b;

	if (n->op || !is_summary(call))
		check_fail(c, n,
			   "an aggregation is only assigned count(), sum(), min(), max(), avg(), "
			   "stddev() or a distribution such as quantize()");
	count_keys(c, name, n->a->list.count);
	return make_update(c, n, find_or_add(c, name, name->text, n->a->list.count), &n->a->list,
			   &(nodes){ &call, 1, 1 });
}

static const char *own_name(const struct checker *c)
{
	return c->symtab->profile ? c->symtab->profile : "table";
}

struct node *check_columns(struct checker *c, const struct decl *table, const char *name,
			   struct aggregation **rows)
{
	struct node at = { .place = table->place };
	struct aggregation layout = { 0 };
	nodes keys = { 0 }, calls = { 0 };

	spend(c, table->place, table->children.count);
	vec_each(child, &table->children) {
		const struct decl *d = *child;

		if (d->kind != DECL_COLUMN)
			continue;

		nodes *list = is_summary(d->value) ? &calls : &keys;

		if (summary_of(d->value) >= SUMMARY_QUANTIZE)
			check_fail(c, d->value,
				   "a distribution does not fit in a column; use avg()");
		if (list == &keys && (d->flags & COLUMN_RISING))
			check_fail(c, d->value, "a key cannot rise; mark a column such as sum()");
		vec_push(c->arena, &layout.columns,
			 ((struct column){ d, list == &keys, list->count }));
		vec_push(c->arena, list, d->value);
		if (!(d->flags & COLUMN_PARTY))
			count_keys(c, &at, keys.count);
	}
	if (!calls.count || calls.count > MAX_SUMMARIES)
		check_fail(c, &at, "a table needs 1 to %d columns such as count() or sum()",
			   MAX_SUMMARIES);

	*rows = find_or_add(c, &at, name, keys.count);
	(*rows)->columns = layout.columns;
	return make_update(c, &at, *rows, &keys, &calls);
}

struct node *check_table(struct checker *c, const struct decl *table)
{
	struct aggregation *a;
	struct node *update = check_columns(c, table, own_name(c), &a);

	a->table = table;
	return update;
}

/* A measure below 0 is one that is not known. */
static struct node *if_known(struct checker *c, const struct node *measure, struct node *update)
{
	struct node guard = { N_IF, .type = &type_void };

	guard.a = check_binary(c, measure, T_AT_LEAST, check(c, measure),
			       make_number(c, measure, &type_long, 0));
	vec_push(c->arena, &guard.list, update);
	return make_node(c, measure, guard);
}

static struct node *meter_update(struct checker *c, enum meter meter, const char *question,
				 const char *function, struct node *value)
{
	bool counts = meter == METER_EVENTS;
	struct node label = { N_STRING, value->place, .text = question };
	struct node call = { N_CALL, value->place, .text = function,
			     .list = { &value, !counts, 1 } };
	struct node *keys[] = { &label, value }, *calls[] = { &call };
	struct aggregation *a = find_or_add(
		c, value, arena_printf(c->arena, "metrics_%s", function), 1 + (size_t)counts);

	a->meter = meter;
	return make_update(c, value, a, &(nodes){ keys, a->keys.count, 2 },
			   &(nodes){ calls, 1, 1 });
}

void check_meter(struct checker *c, enum meter meter, const char *question, struct node *value,
		 nodes *out)
{
	static const char *const parts[] = { "quantize", "sum" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct node *update =
			if_known(c, value, meter_update(c, meter, question, parts[i], value));

		vec_push(c->arena, out, update);
	}
}

void check_event_meters(struct checker *c, const struct decl *event, const struct decl *knob,
			nodes *out)
{
	const char *question = c->symtab->profile ? c->symtab->profile : "probe";
	struct node name = { N_NAME, event->place, .text = "execname" };
	struct node *update = meter_update(c, METER_EVENTS, question, "count", &name);

	vec_push(c->arena, out, update);
	if (knob)
		check_meter(c, is_time_unit(knob_unit(knob)) ? METER_TIME : METER_SIZE, question,
			    knob->value, out);
}

/* Where -N or a filter of text decides which events count, they have to come to user space. */
struct node *check_histogram(struct checker *c, const struct decl *knob)
{
	struct node *measure = knob->value;
	struct node call = { N_CALL, knob->place, .text = "histogram", .list = { &measure, 1, 1 } };
	struct node *calls[] = { &call };
	struct aggregation *a = find_or_add(c, &call, own_name(c), 0);

	a->knob = knob;
	a->has_owner_keys = false;

	struct node *update = make_update(c, &call, a, &(nodes){ 0 }, &(nodes){ calls, 1, 1 });
	struct action action = { ACTION_MEASURE };

	if (c->world->filters_text || c->world->counts_events) {
		vec_push(c->arena, &action.aggregations, a);
		update = make_action(c, &call, action, (nodes){ update->list.at, 1, 1 });
	}
	return if_known(c, measure, update);
}

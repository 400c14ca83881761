/* Where variables live.
 *
 *   this->      the stack, or else the frame
 *   global      the data
 *   self->      task storage: one value for all scalars, and a map for each of the others
 *   with keys   a hash; so is a self-> variable that some probe has no task for
 *
 * What is absent reads as 0 or "", and assigning that frees the entry. */
#include "d/generate/generator.h"

#include <errno.h>

#define MAX_STACK_LOCALS 4
#define MAX_MAPS 50 /* a BPF program may use 64, its provider's included */

static bool is_hashed(const struct variable *v)
{
	return v->keys.count || v->lacks_task_storage;
}

size_t add_map(struct generator *g, struct map m)
{
	if (g->program->maps.count == MAX_MAPS)
		trap_fail(
			g->trap, (struct place){ 0 },
			"the script has over %d arrays, aggregations and self-> strings; use fewer",
			MAX_MAPS - 2);
	vec_push(g->arena, &g->program->maps, m);
	return g->program->maps.count - 1;
}

static void place_variable(struct generator *g, struct variable *v)
{
	struct map m = { MAP_TASK, v->name, sizeof(int), type_room(v->type) };

	if (is_hashed(v)) {
		m.kind = v->scope == SCOPE_SELF ? MAP_THREAD_HASH : MAP_HASH;
		m.key_size = v->scope == SCOPE_SELF ? 8 : 0;
		vec_each(key, &v->keys)
			m.key_size += *key ? type_room(*key) : 8;
		v->map = add_map(g, m);
	} else if (v->scope == SCOPE_GLOBAL) {
		v->offset = add_data(g, NULL, m.value_size).offset;
	} else if (!type_is_scalar(v->type)) {
		v->map = add_map(g, m);
	} else {
		if (!g->self_map)
			g->self_map = add_map(g, (struct map){ MAP_TASK, "self", sizeof(int) });
		v->map = g->self_map;
		v->offset = g->program->maps.at[v->map].value_size;
		g->program->maps.at[v->map].value_size += 8;
		if (v->offset >= DW_STR_MAX)
			trap_fail(g->trap, (struct place){ 0 },
				  "the script has too many self-> variables; use fewer");
	}
}

void place_variables(struct generator *g)
{
	add_map(g, (struct map){ MAP_DATA, "data", sizeof(int) });
	vec_each(v, &g->program->variables)
		if ((*v)->scope != SCOPE_THIS)
			place_variable(g, *v);
}

struct location local_location(const struct variable *v)
{
	return (struct location){ v->offset < 0 ? AREA_STACK : AREA_FRAME, v->offset };
}

bool has_fixed_location(const struct variable *v)
{
	return !is_hashed(v) && v->scope != SCOPE_SELF;
}

/* Whether the text may lie in a variable, where the rest of the expression could change it. */
static bool may_alias_variable(const struct node *n)
{
	while (n->kind == N_CAST || n->kind == N_LET || n->kind == N_COMMA)
		n = n->kind == N_CAST ? n->a : n->b;
	return n->kind == N_VARIABLE ? has_fixed_location(n->variable)
				     : n->kind == N_ASSIGN || n->kind == N_FIELD;
}

/* A field is cached only if it is read more than once. One whose text may alias a variable, or
 * whose address is taken, must always be copied to the cache, so each read of it counts as two. */
static void count_read(const struct node *n, void *unused)
{
	if (n->kind == N_FIELD)
		n->variable->reads += 1 + may_alias_variable(n->a);
	if (n->kind == N_ADDRESS && n->a->kind == N_FIELD)
		n->a->variable->reads++;
}

static void gather_locals(struct generator *g, const struct class *class)
{
	vec_each(c, &class->clauses) {
		tree_walk((*c)->test, count_read, NULL);
		vec_each(statement, &(*c)->body)
			tree_walk(*statement, count_read, NULL);
	}
	vec_each(v, &class->locals) {
		if ((*v)->placed_for != g->class)
			vec_push(g->arena, &g->locals, *v);
		(*v)->placed_for = g->class;
	}
}

void place_locals(struct generator *g)
{
	g->locals.count = g->stack_locals = 0;
	gather_locals(g, g->class);
	if (g->program->error_class)
		gather_locals(g, g->program->error_class);
	g->numbers = take_frame(g, 0);
	vec_each(each, &g->locals) {
		struct variable *v = *each;

		if (!type_is_scalar(v->type))
			continue;
		if (g->stack_locals < MAX_STACK_LOCALS) {
			v->offset = stack_slot(g->stack_locals++).offset;
			location_clear(g, local_location(v), 8);
		} else {
			v->offset = take_frame(g, 8).offset;
		}
	}
	g->numbers_size = g->watermark.top - (size_t)g->numbers.offset;
	vec_each(v, &g->locals)
		if (!type_is_scalar((*v)->type) && (*v)->reads != 1)
			(*v)->offset = take_frame(g, type_room((*v)->type)).offset;
}

static void thread_key(struct generator *g)
{
	asm_load(&g->as, 8, R1, REG_FIRE, offsetof(struct dw_fire, actor));
	asm_forget_pointer(&g->as, R1);
	asm_number(&g->as, R2, DW_MEMBER_KEY);
	asm_call(&g->as, "dw_member");
}

/* A short key is built on the stack. Its parts but the last are first computed into slots, since
 * computing one may itself build a key there. */
static struct location stack_key(struct generator *g, const nodes *keys, bool by_thread)
{
	struct location parts[STACK_KEY_SIZE / 8];
	size_t last = keys->count - 1;

	for (size_t i = 0; i + 1 < keys->count; i++)
		parts[i] = gen_into_slot(g, keys->at[i]);
	if (keys->count) {
		gen_scalar(g, keys->at[last]);
		asm_store(&g->as, 8, R10, STACK_KEY + 8 * (int)(last + by_thread), R0);
	}
	if (by_thread) {
		thread_key(g);
		asm_store(&g->as, 8, R10, STACK_KEY, R0);
	}
	for (size_t i = 0; i + 1 < keys->count; i++) {
		location_load(g, 8, R0, parts[i]);
		asm_store(&g->as, 8, R10, STACK_KEY + 8 * (int)(i + by_thread), R0);
	}
	return (struct location){ AREA_STACK, STACK_KEY };
}

static void key_text(struct generator *g, struct location part, struct location text, uint32_t size,
		     enum key_kind kind)
{
	location_address(g, R1, part);
	location_address(g, R2, text);
	asm_number(&g->as, R3, size);
	asm_call(&g->as, kind == KEY_OF_ROW ? "dw_strfit" : "dw_strkey");
}

static void key_object(struct generator *g, struct location part, const struct node *n)
{
	struct location address = gen_into_slot(g, n);

	location_clear(g, part, type_room(n->type));
	location_address(g, R1, part);
	asm_number(&g->as, R2, n->type->size);
	gen_read_memory(g, n, BPF_FUNC_probe_read_kernel, address);
}

struct location gen_key(struct generator *g, const nodes *keys, const struct type *const *types,
			enum key_kind kind)
{
	bool by_thread = kind == KEY_OF_THREAD;
	size_t size = by_thread ? 8 : 0;
	bool all_scalar = true;

	for (size_t i = 0; i < keys->count; i++) {
		size += type_room(types[i]);
		all_scalar &= type_is_scalar(types[i]);
	}
	if (all_scalar && size <= STACK_KEY_SIZE)
		return stack_key(g, keys, by_thread);

	struct location key = take_frame(g, size), part = key;
	struct watermark watermark = g->watermark;

	if (by_thread) {
		thread_key(g);
		location_store(g, part, R0);
		part.offset += 8;
	}
	for (size_t i = 0; i < keys->count; part.offset += (int64_t)type_room(types[i++])) {
		if (type_is_scalar(types[i])) {
			gen_scalar(g, keys->at[i]);
			location_store(g, part, R0);
			continue;
		}

		if (type_is_object(types[i])) {
			key_object(g, part, keys->at[i]);
			g->watermark = watermark;
			continue;
		}

		struct location text = gen_text(g, keys->at[i]);

		location_clear(g, part, type_room(types[i]));
		if (keys->at[i]->type->size <= types[i]->size)
			gen_copy_text(g, part, types[i], text);
		else
			key_text(g, part, text, types[i]->size, kind);
		g->watermark = watermark;
	}
	return key;
}

static struct location key_of(struct generator *g, const struct node *n)
{
	return gen_key(g, &n->list, n->variable->keys.at,
		       n->variable->scope == SCOPE_SELF ? KEY_OF_THREAD : KEY_OF_ARRAY);
}

static void call_on_key(struct generator *g, const struct variable *v, struct location key,
			int helper)
{
	location_address(g, R2, key);
	asm_map(&g->as, R1, v->map);
	asm_helper(&g->as, helper);
}

static void call_on_task(struct generator *g, const struct variable *v, int helper, bool create)
{
	asm_map(&g->as, R1, v->map);
	asm_load(&g->as, 8, R2, R10, STACK_TASK);
	asm_number(&g->as, R3, 0);
	asm_number(&g->as, R4, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
	asm_helper(&g->as, helper);
}

/* Leaves the address of the value in R0, or 0. */
static void find_in_task(struct generator *g, const struct variable *v, bool create)
{
	label known = asm_label(&g->as);

	if (v->map != g->self_map) {
		call_on_task(g, v, BPF_FUNC_task_storage_get, create);
		return;
	}
	asm_jump_if_number(&g->as, BPF_JNE, REG_SELF, 0, known);
	call_on_task(g, v, BPF_FUNC_task_storage_get, create);
	asm_alu(&g->as, BPF_MOV, REG_SELF, R0);
	asm_mark(&g->as, known);
	asm_alu(&g->as, BPF_MOV, R0, REG_SELF);
}

struct location fixed_location(const struct variable *v)
{
	return v->scope == SCOPE_THIS ? local_location(v)
				      : (struct location){ AREA_DATA, v->offset };
}

/* A this-> number in the frame is 0 until that is claimed, so a read need not claim it. */
static void read_fixed(struct generator *g, const struct variable *v)
{
	struct location at = fixed_location(v);
	label unclaimed = asm_label(&g->as);

	if (v->scope == SCOPE_THIS && g->past_gate) {
		asm_number(&g->as, R0, 0);
	} else if (at.area != AREA_FRAME || g->region.claimed) {
		location_load(g, 8, R0, at);
	} else {
		asm_number(&g->as, R0, 0);
		asm_jump_if_number(&g->as, BPF_JEQ, REG_FRAME, 0, unclaimed);
		g->region.claimed = true;
		location_load(g, 8, R0, at);
		g->region.claimed = false;
		asm_mark(&g->as, unclaimed);
	}
}

/* A scalar is left in R0. */
struct location gen_variable(struct generator *g, const struct node *n)
{
	const struct variable *v = n->variable;
	bool scalar = type_is_scalar(v->type);
	label absent = asm_label(&g->as);

	if (has_fixed_location(v)) {
		if (scalar)
			read_fixed(g, v);
		if (v->is_atomic)
			gen_wrap(g, v->type);
		return fixed_location(v);
	}

	struct location copy = scalar ? (struct location){ 0 } : take_frame(g, v->type->size);
	struct watermark watermark = g->watermark;

	if (!scalar)
		location_clear(g, copy, 8);
	if (is_hashed(v))
		call_on_key(g, v, key_of(g, n), BPF_FUNC_map_lookup_elem);
	else
		find_in_task(g, v, false);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, absent);
	if (scalar) {
		asm_load(&g->as, 8, R0, R0, (int)v->offset);
		if (v->is_atomic)
			gen_wrap(g, v->type);
	} else {
		asm_alu(&g->as, BPF_MOV, R3, R0);
		copy_from_r3(g, copy, v->type);
	}
	asm_mark(&g->as, absent);
	g->watermark = watermark;
	return copy;
}

static void jump_if_empty(struct generator *g, const struct variable *v, struct location value,
			  label to)
{
	location_load(g, type_is_scalar(v->type) ? 8 : 1, R0, value);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, to);
}

/* The kernel refuses while a probe that this one has interrupted holds the bucket's lock. The old
 * value then stays, which counts as a loss. */
static void delete_entry(struct generator *g, const struct variable *v, struct location key)
{
	label done = asm_label(&g->as);

	call_on_key(g, v, key, BPF_FUNC_map_delete_elem);
	gen_wrap(g, &type_int);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, done);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, -ENOENT, done);
	asm_call(&g->as, "dw_lose_variable");
	asm_mark(&g->as, done);
}

static void store_in_hash(struct generator *g, const struct node *target, struct location value)
{
	const struct variable *v = target->variable;
	struct location key = key_of(g, target);
	label clear = asm_label(&g->as), done = asm_label(&g->as);

	jump_if_empty(g, v, value, clear);
	if (type_is_scalar(v->type)) {
		value = (struct location){ AREA_STACK, STACK_VALUE };
		location_store(g, value, R0);
	}
	location_address(g, R3, value);
	asm_number(&g->as, R4, BPF_ANY);
	call_on_key(g, v, key, BPF_FUNC_map_update_elem);
	asm_insn(&g->as, BPF_ALU | BPF_X | BPF_MOV, R0, R0, 0, 0);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, done);
	asm_call(&g->as, "dw_lose_variable");
	asm_jump(&g->as, done);
	asm_mark(&g->as, clear);
	delete_entry(g, v, key);
	asm_mark(&g->as, done);
}

static void store_in_task(struct generator *g, const struct variable *v, struct location value)
{
	label clear = asm_label(&g->as), found = asm_label(&g->as), done = asm_label(&g->as);

	jump_if_empty(g, v, value, clear);
	find_in_task(g, v, true);
	asm_jump_if_number(&g->as, BPF_JNE, R0, 0, found);
	asm_call(&g->as, "dw_lose_variable");
	asm_jump(&g->as, done);
	asm_mark(&g->as, clear);
	find_in_task(g, v, false);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, done);
	asm_mark(&g->as, found);
	if (type_is_scalar(v->type)) {
		location_load(g, 8, R1, value);
		asm_store(&g->as, 8, R0, (int)v->offset, R1);
	} else {
		asm_alu(&g->as, BPF_MOV, R1, R0);
		asm_number(&g->as, R2, v->type->size);
		location_address(g, R3, value);
		asm_helper(&g->as, BPF_FUNC_probe_read_kernel_str);
	}
	asm_mark(&g->as, done);
}

/* Points R1 at the entry, which is made with the value 0 if it is absent. */
static void find_or_add_entry(struct generator *g, const struct variable *v, struct location key,
			      label no_room)
{
	label found = asm_label(&g->as);

	call_on_key(g, v, key, BPF_FUNC_map_lookup_elem);
	asm_jump_if_number(&g->as, BPF_JNE, R0, 0, found);
	location_address(g, R3, zeroes(g, type_room(v->type)));
	asm_number(&g->as, R4, BPF_NOEXIST);
	call_on_key(g, v, key, BPF_FUNC_map_update_elem);
	call_on_key(g, v, key, BPF_FUNC_map_lookup_elem);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, no_room);
	asm_mark(&g->as, found);
	asm_alu(&g->as, BPF_MOV, R1, R0);
}

void gen_find_variable(struct generator *g, const struct node *n, bool create, label absent)
{
	const struct variable *v = n->variable;

	if (has_fixed_location(v)) {
		location_address(g, R0, fixed_location(v));
		return;
	}
	if (!is_hashed(v))
		find_in_task(g, v, create);
	else if (create)
		find_or_add_entry(g, v, key_of(g, n), absent);
	else
		call_on_key(g, v, key_of(g, n), BPF_FUNC_map_lookup_elem);
	asm_jump_if_number(&g->as, BPF_JEQ, R0, 0, absent);
}

int atomic_operation(struct generator *g, const struct node *n)
{
	if (n->op == '-')
		asm_alu_number(&g->as, BPF_NEG, R2, 0);
	return n->op == '&' ? BPF_AND : n->op == '|' ? BPF_OR : n->op == '^' ? BPF_XOR : BPF_ADD;
}

/* Applies the operand in `slot` to the word at R1. Leaves the new value in R0, and puts the value
 * of the expression in the slot. */
static void update_word(struct generator *g, const struct node *n, struct location slot)
{
	location_load(g, 8, R2, slot);

	int op = atomic_operation(g, n);
	asm_alu(&g->as, BPF_MOV, R3, R2);
	asm_insn(&g->as, BPF_STX | BPF_ATOMIC | BPF_DW, R1, R3, 0, op | BPF_FETCH);
	asm_alu(&g->as, BPF_MOV, R0, R3);
	asm_alu(&g->as, op, R0, R2);
	gen_wrap(g, n->type);
	location_store(g, slot, n->postfix ? R3 : R0);
}

/* x += n, -=, &=, |= and ^=, for a variable that all CPUs share. */
static void gen_atomic_update(struct generator *g, const struct node *n)
{
	const struct variable *v = n->a->variable;
	struct location slot = gen_into_slot(g, n->b);

	if (is_hashed(v)) {
		struct location key = key_of(g, n->a);
		label no_room = asm_label(&g->as), done = asm_label(&g->as);

		find_or_add_entry(g, v, key, no_room);
		update_word(g, n, slot);
		asm_jump_if_number(&g->as, BPF_JNE, R0, 0, done);
		delete_entry(g, v, key);
		asm_jump(&g->as, done);
		asm_mark(&g->as, no_room);
		asm_call(&g->as, "dw_lose_variable");
		/* The expression has the value that it would if the entry had held 0. */
		location_load(g, 8, R0, slot);
		if (n->postfix || n->op == '&')
			asm_number(&g->as, R0, 0);
		else if (n->op == '-')
			asm_alu_number(&g->as, BPF_NEG, R0, 0);
		location_store(g, slot, R0);
		asm_mark(&g->as, done);
	} else {
		location_address(g, R1, fixed_location(v));
		update_word(g, n, slot);
	}
	location_load(g, 8, R0, slot);
	gen_wrap(g, v->type);
	invalidate_fields(g);
}

/* An N_ASSIGN without a value. */
static void free_object(struct generator *g, const struct node *target)
{
	if (is_hashed(target->variable))
		delete_entry(g, target->variable, key_of(g, target));
	else
		call_on_task(g, target->variable, BPF_FUNC_task_storage_delete, false);
	invalidate_fields(g);
}

struct location gen_assignment(struct generator *g, const struct node *n)
{
	if (n->a->kind != N_VARIABLE)
		return gen_store(g, n);
	if (!n->b) {
		free_object(g, n->a);
		return (struct location){ 0 };
	}
	if (n->op) {
		gen_atomic_update(g, n);
		return (struct location){ 0 };
	}

	const struct variable *v = n->a->variable;
	bool scalar = type_is_scalar(v->type);
	struct location old = n->c ? gen_into_slot(g, n->c) : (struct location){ 0 };
	struct location value = scalar ? gen_into_slot(g, n->b) : gen_text(g, n->b);
	struct watermark watermark = g->watermark;

	if (is_hashed(v))
		store_in_hash(g, n->a, value);
	else if (v->scope == SCOPE_SELF)
		store_in_task(g, v, value);
	else if (scalar)
		location_store(g, fixed_location(v), R0);
	else
		gen_copy_text(g, fixed_location(v), v->type, value);
	if (scalar)
		location_load(g, 8, R0, n->c ? old : value);
	g->watermark = watermark;
	invalidate_fields(g); /* a field may depend on what has changed */
	return value;
}

/* A string is copied, since the variable that holds it may change. A routine's result is a copy
 * already. */
void gen_let(struct generator *g, const struct node *let)
{
	const struct node *n = let->a;
	bool has_slot = type_is_scalar(n->type) || type_is_object(n->type);
	struct location location = has_slot ? gen_into_slot(g, n) : gen_text(g, n);

	if (!has_slot && n->kind != N_ROUTINE) {
		struct location copy = take_frame(g, n->type->size);

		gen_copy_text(g, copy, n->type, location);
		location = copy;
	}
	vec_push(g->arena, &g->temporaries, ((struct temporary){ let->number, location }));
}

struct location temporary_location(const struct generator *g, const struct node *n)
{
	const struct temporary *h = &g->temporaries.at[g->temporaries.count - 1];

	while (h->number != n->number)
		h--;
	return h->location;
}

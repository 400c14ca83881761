/* Reads and writes of structures, arrays and scratch memory.
 *
 * D's pointers are plain numbers, and the kernel's helper reads through them safely. To write, the
 * code finds the piece of its own memory that holds the address, and goes by the offset in that. */
#include "d/generate/generator.h"

#define MAX_SCRATCH (192 << 10)
#define UPDATE_TRIES 64

static void add_scratch(const struct node *n, void *total)
{
	if (n->kind == N_ALLOCA)
		*(size_t *)total += ROUND_UP(n->number + 1, 8);
}

static void count_scratch(const struct class *class, size_t *total)
{
	vec_each(c, &class->clauses) {
		tree_walk((*c)->test, add_scratch, total);
		vec_each(statement, &(*c)->body)
			tree_walk(*statement, add_scratch, total);
	}
}

/* Nothing loops, so each call runs at most once in a firing. The verifier knows only that an offset
 * and a size are each within the memory, so the frame must reach as far again. */
void place_scratch(struct generator *g)
{
	size_t total = 0;

	count_scratch(g->class, &total);
	if (g->program->error_class)
		count_scratch(g->program->error_class, &total);
	g->scratch_size = MIN(total, MAX_SCRATCH);
	if (!total)
		return;
	g->scratch = take_frame(g, 8 + g->scratch_size);
	g->program->frame_size =
		MAX(g->program->frame_size, g->watermark.top + g->scratch_size + 8);
}

static struct location scratch_bytes(const struct generator *g)
{
	return (struct location){ AREA_FRAME, g->scratch.offset + 8 };
}

void gen_read_memory(struct generator *g, const struct node *n, int helper, struct location address)
{
	label fine = asm_label(&g->as);

	location_load(g, 8, R3, address);
	asm_helper(&g->as, helper);
	asm_jump_if_number(&g->as, BPF_JSGE, R0, 0, fine);
	location_load(g, 8, R3, address);
	gen_fault(g, n, DW_FAULT_ADDRESS);
	asm_mark(&g->as, fine);
}

/* A copy from the process is followed by a NUL, so that stringof() ends with it. */
void gen_alloca(struct generator *g, const struct node *n)
{
	struct assembler *as = &g->as;
	struct location from = n->b ? gen_into_slot(g, n->b) : zeroes(g, MAX(n->number, 1));
	struct location result = take_slot(g);
	label full = asm_label(as), fits = asm_label(as);

	gen_scalar(g, n->a);
	gen_require(g, n, BPF_JLE, (int32_t)n->number, n->b ? DW_FAULT_RANGE : DW_FAULT_SCRATCH);
	location_load(g, 8, R1, g->scratch);
	asm_jump_if_number(as, BPF_JGE, R1, (int32_t)g->scratch_size, full);
	asm_alu_number(as, BPF_ADD, R1, 7);
	asm_alu_number(as, BPF_AND, R1, -8);
	asm_alu(as, BPF_MOV, R2, R1);
	asm_alu(as, BPF_ADD, R2, R0);
	asm_alu_number(as, BPF_ADD, R2, n->b != NULL);
	asm_jump_if_number(as, BPF_JLE, R2, (int32_t)g->scratch_size, fits);
	asm_mark(as, full);
	asm_alu(as, BPF_MOV, R3, R0);
	gen_fault(g, n, DW_FAULT_SCRATCH);
	asm_mark(as, fits);
	location_store(g, g->scratch, R2);
	location_address(g, R2, scratch_bytes(g));
	asm_alu(as, BPF_ADD, R1, R2);
	asm_alu(as, BPF_MOV, R2, R1);
	asm_forget_pointer(as, R2);
	location_store(g, result, R2);
	asm_alu(as, BPF_MOV, R2, R0);
	if (n->b) {
		asm_alu(as, BPF_ADD, R0, R1);
		asm_store_number(as, 1, R0, 0, 0);
		gen_read_memory(g, n, BPF_FUNC_probe_read_user, from);
	} else {
		location_address(g, R3, from);
		asm_helper(as, BPF_FUNC_probe_read_kernel);
	}
	location_load(g, 8, R0, result);
}

/* If the address in R0 is at most `last` bytes past `start`, R1 points there and R3 is how far. */
static void try_window(struct generator *g, struct location start, size_t last, label outside)
{
	location_address(g, R1, start);
	asm_alu(&g->as, BPF_MOV, R4, R1);
	asm_forget_pointer(&g->as, R4);
	asm_alu(&g->as, BPF_MOV, R3, R0);
	asm_alu(&g->as, BPF_SUB, R3, R4);
	asm_jump_if_number(&g->as, BPF_JGT, R3, (int32_t)last, outside);
	asm_alu(&g->as, BPF_ADD, R1, R3);
}

/* The same for as many bytes as R2 says, in the scratch memory that has been handed out. */
static void try_scratch(struct generator *g, label found)
{
	label outside = asm_label(&g->as);

	if (!g->scratch_size)
		return;
	asm_jump_if_number(&g->as, BPF_JGT, R2, (int32_t)g->scratch_size, outside);
	try_window(g, scratch_bytes(g), g->scratch_size, outside);
	asm_alu(&g->as, BPF_ADD, R3, R2);
	location_load(g, 8, R4, g->scratch);
	asm_jump_if(&g->as, BPF_JLE, R3, R4, found);
	asm_mark(&g->as, outside);
}

static void try_variable(struct generator *g, const struct variable *v, size_t size, label found)
{
	if (!v->is_addressed || !has_fixed_location(v) || v->type->size < size)
		return;

	label outside = asm_label(&g->as);

	try_window(g, fixed_location(v), v->type->size - size, outside);
	asm_jump(&g->as, found);
	asm_mark(&g->as, outside);
}

static void fault_at_r0(struct generator *g, const struct node *n)
{
	asm_alu(&g->as, BPF_MOV, R3, R0);
	gen_fault(g, n, DW_FAULT_ADDRESS);
}

/* Points R1 at what an N_LOAD would read, or faults if that is not the script's to write. */
static void find_writable(struct generator *g, const struct node *n)
{
	label found = asm_label(&g->as);

	gen_scalar(g, n->a);
	asm_number(&g->as, R2, n->type->size);
	try_scratch(g, found);
	vec_each(v, &g->locals)
		try_variable(g, *v, n->type->size, found);
	vec_each(v, &g->program->variables)
		if ((*v)->scope == SCOPE_GLOBAL)
			try_variable(g, *v, n->type->size, found);
	fault_at_r0(g, n);
	asm_mark(&g->as, found);
}

void gen_copy(struct generator *g, const struct node *n)
{
	struct watermark watermark = g->watermark;
	struct location from = gen_into_slot(g, n->b), to = gen_into_slot(g, n->a);
	label found = asm_label(&g->as);

	gen_scalar(g, n->c);
	asm_alu(&g->as, BPF_MOV, R2, R0);
	location_load(g, 8, R0, to);
	try_scratch(g, found);
	fault_at_r0(g, n);
	asm_mark(&g->as, found);
	gen_read_memory(g, n, n->op, from);
	g->watermark = watermark;
	invalidate_fields(g);
}

/* Points R0 at the variable of an N_PART, and leaves the offset in R1. The checker has bounded
 * that, but the verifier loses track of what has been in the frame. */
static void find_part(struct generator *g, const struct node *n, size_t size, bool create,
		      label absent)
{
	struct location offset =
		n->b->kind == N_NUMBER ? (struct location){ 0 } : gen_into_slot(g, n->b);

	gen_find_variable(g, n->a, create, absent);
	if (n->b->kind == N_NUMBER) {
		asm_number(&g->as, R1, n->b->number);
		return;
	}
	location_load(g, 8, R1, offset);
	asm_jump_if_number(&g->as, BPF_JGT, R1, (int32_t)(type_room(n->a->type) - size),
			   g->abandon);
}

/* What is absent reads as zeroes. */
static void point_at_part(struct generator *g, const struct node *n)
{
	label absent = asm_label(&g->as), done = asm_label(&g->as);

	find_part(g, n, type_is_scalar(n->type) ? n->type->size : 0, false, absent);
	asm_alu(&g->as, BPF_ADD, R0, R1);
	if (!has_fixed_location(n->a->variable)) {
		asm_jump(&g->as, done);
		asm_mark(&g->as, absent);
		location_address(g, R0, zeroes(g, n->a->type->size + 8));
		asm_mark(&g->as, done);
	}
}

static struct location read_text(struct generator *g, const struct node *n)
{
	struct location text = take_frame(g, n->type->size);
	struct watermark watermark = g->watermark;

	if (n->kind == N_PART) {
		point_at_part(g, n);
		asm_alu(&g->as, BPF_MOV, R3, R0);
		copy_from_r3(g, text, n->type);
	} else {
		struct location address = gen_into_slot(g, n->a);

		location_address(g, R1, text);
		asm_number(&g->as, R2, n->type->size);
		gen_read_memory(g, n, BPF_FUNC_probe_read_kernel_str, address);
	}
	g->watermark = watermark;
	return text;
}

struct location gen_read(struct generator *g, const struct node *n)
{
	const struct location value = { AREA_STACK, STACK_VALUE };
	bool is_scalar = type_is_scalar(n->type);

	if (n->type->kind == TY_STRING)
		return read_text(g, n);
	if (n->kind == N_PART) {
		point_at_part(g, n);
		if (is_scalar)
			asm_load(&g->as, n->type->size, R0, R0, 0);
		else
			asm_forget_pointer(&g->as, R0);
	} else if (is_scalar) {
		struct location address = gen_into_slot(g, n->a);

		location_address(g, R1, value);
		asm_number(&g->as, R2, n->type->size);
		gen_read_memory(g, n, BPF_FUNC_probe_read_kernel, address);
		location_load(g, n->type->size, R0, value);
	} else {
		gen_scalar(g, n->a);
	}
	gen_wrap(g, n->type);
	return value;
}

/* BPF's atomic operations take 4 or 8 bytes, so a smaller number is swapped within its word. R0 and
 * R1 are as find_part() leaves them. This leaves the old value in R0. */
static void update_within_word(struct generator *g, const struct node *n, int op, label no_room)
{
	const struct location tries = { AREA_STACK, STACK_VALUE };
	struct assembler *as = &g->as;
	label again = asm_label(as), done = asm_label(as);

	asm_alu(as, BPF_MOV, R3, R1);
	asm_alu_number(as, BPF_AND, R3, 3);
	asm_alu_number(as, BPF_LSH, R3, 3); /* the shift */
	asm_alu_number(as, BPF_AND, R1, -4);
	asm_alu(as, BPF_ADD, R1, R0);
	asm_number(as, R4, UPDATE_TRIES);
	asm_mark(as, again);
	location_store(g, tries, R4);
	asm_load(as, 4, R0, R1, 0);
	asm_alu(as, BPF_MOV, R5, R0);
	asm_alu(as, BPF_RSH, R5, R3);
	asm_alu(as, BPF_MOV, R4, R5);
	asm_alu(as, op, R4, R2);
	asm_alu(as, BPF_XOR, R4, R5);
	asm_alu_number(as, BPF_AND, R4, (1 << 8 * n->type->size) - 1);
	asm_alu(as, BPF_LSH, R4, R3);
	asm_alu(as, BPF_XOR, R4, R0);
	asm_alu(as, BPF_MOV, R5, R0);
	asm_insn(as, BPF_STX | BPF_ATOMIC | BPF_W, R1, R4, 0, BPF_CMPXCHG);
	asm_jump_if(as, BPF_JEQ, R0, R5, done);
	location_load(g, 8, R4, tries);
	asm_alu_number(as, BPF_SUB, R4, 1);
	asm_jump_if_number(as, BPF_JNE, R4, 0, again);
	asm_jump(as, no_room);
	asm_mark(as, done);
	asm_alu(as, BPF_RSH, R0, R3);
}

/* +=, -=, &=, |= and ^= on a part of a global. */
static void update_part(struct generator *g, const struct node *n)
{
	struct location operand = gen_into_slot(g, n->b);
	label no_room = asm_label(&g->as), done = asm_label(&g->as);
	uint32_t size = n->type->size;

	find_part(g, n->a, MAX(size, 1), true, no_room);
	location_load(g, 8, R2, operand);

	int op = atomic_operation(g, n);

	if (size < 4) {
		update_within_word(g, n, op, no_room);
	} else {
		asm_alu_number(&g->as, BPF_AND, R1, -(int32_t)size);
		asm_alu(&g->as, BPF_ADD, R1, R0);
		asm_alu(&g->as, BPF_MOV, R3, R2);
		asm_insn(&g->as, BPF_STX | BPF_ATOMIC | (size == 4 ? BPF_W : BPF_DW), R1, R3, 0,
			 op | BPF_FETCH);
		asm_alu(&g->as, BPF_MOV, R0, R3);
	}
	if (!n->postfix)
		asm_alu(&g->as, op, R0, R2);
	asm_jump(&g->as, done);
	asm_mark(&g->as, no_room);
	asm_call(&g->as, "dw_lose_variable");
	asm_mark(&g->as, done);
	gen_wrap(g, n->type);
}

/* Of the value of an N_ASSIGN, to where R1 points. */
static void write_value(struct generator *g, const struct node *n, struct location value)
{
	uint32_t size = n->a->type->size;

	if (type_is_scalar(n->type)) {
		location_load(g, 8, R0, value);
		asm_store(&g->as, size, R1, 0, R0);
		return;
	}
	asm_number(&g->as, R2, size);
	if (type_is_object(n->type)) {
		gen_read_memory(g, n->b, BPF_FUNC_probe_read_kernel, value);
		return;
	}
	location_address(g, R3, value);
	asm_helper(&g->as, BPF_FUNC_probe_read_kernel_str);
}

struct location gen_store(struct generator *g, const struct node *n)
{
	if (n->op) {
		update_part(g, n);
		invalidate_fields(g);
		return (struct location){ 0 };
	}

	bool is_text = type_is_text(n->type);
	struct location value = is_text ? gen_text(g, n->b) : gen_into_slot(g, n->b);
	struct watermark watermark = g->watermark;
	label no_room = asm_label(&g->as), done = asm_label(&g->as);

	if (n->a->kind == N_PART) {
		find_part(g, n->a, n->a->type->size, true, no_room);
		asm_alu(&g->as, BPF_ADD, R1, R0);
	} else {
		find_writable(g, n->a);
	}
	write_value(g, n, value);
	asm_jump(&g->as, done);
	asm_mark(&g->as, no_room);
	asm_call(&g->as, "dw_lose_variable");
	asm_mark(&g->as, done);
	if (!is_text)
		location_load(g, 8, R0, value);
	g->watermark = watermark;
	invalidate_fields(g);
	return value;
}

#include "d/generate/assemble.h"

/* A jump spans at most 32,767 instructions, also once the kernel has inlined its helpers. */
#define RELAY_EVERY 6000

label asm_label(struct assembler *a)
{
	return ++a->labels;
}

void asm_mark(struct assembler *a, label l)
{
	vec_push(a->arena, &a->ops, ((struct op){ .marks = l }));
}

void asm_insn(struct assembler *a, int code, int dst, int src, int offset, int32_t immediate)
{
	struct bpf_insn insn = { (uint8_t)code, (uint8_t)dst, (uint8_t)src, (int16_t)offset,
				 immediate };

	vec_push(a->arena, &a->ops, ((struct op){ insn }));
}

static struct op *last(struct assembler *a)
{
	return &a->ops.at[a->ops.count - 1];
}

void asm_alu(struct assembler *a, int op, int dst, int src)
{
	asm_insn(a, BPF_ALU64 | BPF_X | op, dst, src, 0, 0);
}

void asm_alu_number(struct assembler *a, int op, int dst, int32_t number)
{
	asm_insn(a, BPF_ALU64 | op, dst, 0, 0, number);
}

static void wide(struct assembler *a, int dst, int kind, uint64_t number, const struct fixup *f)
{
	asm_insn(a, BPF_LD | BPF_DW, dst, kind, 0, (int32_t)number);
	if (f) {
		last(a)->has_fixup = true;
		last(a)->fixup = *f;
	}
	asm_insn(a, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void asm_number(struct assembler *a, int dst, uint64_t number)
{
	if ((int64_t)number == (int32_t)number)
		asm_alu_number(a, BPF_MOV, dst, (int32_t)number);
	else
		wide(a, dst, 0, number, NULL);
}

void asm_forget_pointer(struct assembler *a, int reg)
{
	asm_insn(a, BPF_ALU | BPF_END | BPF_TO_LE, reg, 0, 0, 64);
}

static int size_code(unsigned size)
{
	return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

void asm_load(struct assembler *a, unsigned size, int dst, int base, int offset)
{
	asm_insn(a, BPF_LDX | BPF_MEM | size_code(size), dst, base, offset, 0);
}

void asm_store(struct assembler *a, unsigned size, int base, int offset, int src)
{
	asm_insn(a, BPF_STX | BPF_MEM | size_code(size), base, src, offset, 0);
}

void asm_store_number(struct assembler *a, unsigned size, int base, int offset, int32_t number)
{
	asm_insn(a, BPF_ST | BPF_MEM | size_code(size), base, 0, offset, number);
}

void asm_jump(struct assembler *a, label to)
{
	asm_jump_if_number(a, BPF_JA, 0, 0, to);
}

void asm_jump_if(struct assembler *a, int test, int left, int right, label to)
{
	asm_insn(a, BPF_JMP | BPF_X | test, left, right, 0, 0);
	last(a)->target = to;
}

void asm_jump_if_number(struct assembler *a, int test, int left, int32_t number, label to)
{
	asm_insn(a, BPF_JMP | test, left, 0, 0, number);
	last(a)->target = to;
}

void asm_helper(struct assembler *a, int helper)
{
	asm_insn(a, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void asm_call(struct assembler *a, const char *routine)
{
	asm_insn(a, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
	last(a)->has_fixup = true;
	last(a)->fixup = (struct fixup){ FIXUP_CALL, .name = routine };
}

void asm_map(struct assembler *a, int dst, size_t map)
{
	wide(a, dst, BPF_PSEUDO_MAP_FD, 0, &(struct fixup){ FIXUP_MAP, .map = map });
}

void asm_named_map(struct assembler *a, int dst, const char *name)
{
	wide(a, dst, BPF_PSEUDO_MAP_FD, 0, &(struct fixup){ FIXUP_NAMED_MAP, .name = name });
}

void asm_data_address(struct assembler *a, int dst, size_t offset)
{
	wide(a, dst, BPF_PSEUDO_MAP_VALUE, (uint64_t)offset << 32,
	     &(struct fixup){ FIXUP_MAP, .map = DATA_MAP });
}

void asm_move_back(struct assembler *a, size_t start, size_t to)
{
	size_t size = (a->ops.count - start) * sizeof(struct op);
	void *moved = memcpy(arena_alloc(a->arena, size), a->ops.at + start, size);

	memmove((char *)(a->ops.at + to) + size, a->ops.at + to, (start - to) * sizeof(struct op));
	memcpy(a->ops.at + to, moved, size);
}

struct landing {
	bool is_placed;
	size_t place;
	VEC(size_t) jumps; /* that wait for it */
};

struct layout {
	struct arena *arena;
	struct code *out;
	struct landing *landings; /* by label */
	VEC(label) awaited;	  /* since the last relay; some have been placed by now */
	size_t relayed;
};

static void land(struct layout *l, struct landing *at)
{
	vec_each(jump, &at->jumps)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a jump is an instruction */
		l->out->insns.at[*jump].off = (int16_t)(l->out->insns.count - *jump - 1);
	at->jumps.count = 0;
}

static void emit(struct layout *l, struct bpf_insn insn, label target)
{
	struct landing *to = &l->landings[target];

	if (target && to->is_placed)
		insn.off = (int16_t)(to->place - l->out->insns.count - 1);
	if (target && !to->is_placed) {
		if (!to->jumps.count)
			vec_push(l->arena, &l->awaited, target);
		vec_push(l->arena, &to->jumps, l->out->insns.count);
	}
	vec_push(l->arena, &l->out->insns, insn);
}

/* Each jump that is still under way lands here on another, which takes it further. */
static void relay(struct layout *l)
{
	const struct bpf_insn jump = { BPF_JMP | BPF_JA };
	const label *awaited = l->awaited.at;
	size_t count = l->awaited.count, past = l->out->insns.count;

	memset(&l->awaited, 0, sizeof(l->awaited));
	emit(l, jump, 0);
	for (size_t i = 0; i < count; i++) {
		if (l->landings[awaited[i]].is_placed)
			continue;
		land(l, &l->landings[awaited[i]]);
		emit(l, jump, awaited[i]);
	}
	l->relayed = l->out->insns.count;
	l->out->insns.at[past].off = (int16_t)(l->relayed - past - 1);
}

/* A loop is entered at its top, so one pass finds what can be reached. */
void asm_finish(struct assembler *a, struct arena *kept, struct code *result)
{
	struct code draft = { 0 }, *out = &draft;
	struct layout l = { a->arena, out,
			    arena_alloc(a->arena, (a->labels + 1) * sizeof(struct landing)) };
	bool reached = true;

	vec_each(op, &a->ops) {
		if (op->marks) {
			struct landing *here = &l.landings[op->marks];

			reached |= here->jumps.count > 0;
			land(&l, here);
			here->is_placed = true;
			here->place = out->insns.count;
		}
		if (op->marks || !reached)
			continue;
		if (op->insn.code && out->insns.count - l.relayed >= RELAY_EVERY)
			relay(&l);
		op->fixup.at = out->insns.count;
		if (op->has_fixup)
			vec_push(kept, &result->fixups, op->fixup);
		emit(&l, op->insn, op->target);
		reached = op->insn.code != (BPF_JMP | BPF_JA) &&
			  op->insn.code != (BPF_JMP | BPF_EXIT);
	}

	size_t size = draft.insns.count * sizeof(*draft.insns.at);

	result->insns = draft.insns;
	result->insns.room = draft.insns.count;
	result->insns.at = size ? memcpy(arena_alloc(kept, size), draft.insns.at, size) : NULL;
}

#include "d/generate/assemble.h"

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

/* Every jump goes forward, so one pass finds what can be reached. */
bool asm_finish(struct assembler *a, struct code *out)
{
	bool *wanted = arena_alloc(a->arena, a->labels + 1), reached = true;
	size_t *place = arena_alloc(a->arena, (a->labels + 1) * sizeof(*place));
	VEC(label) targets = { 0 };

	vec_each(op, &a->ops) {
		if (op->marks) {
			reached |= wanted[op->marks];
			place[op->marks] = out->insns.count;
		}
		if (op->marks || !reached)
			continue;
		op->fixup.at = out->insns.count;
		if (op->has_fixup)
			vec_push(a->arena, &out->fixups, op->fixup);
		vec_push(a->arena, &out->insns, op->insn);
		vec_push(a->arena, &targets, op->target);
		wanted[op->target] = true;
		reached = op->insn.code != (BPF_JMP | BPF_JA);
	}
	for (size_t i = 0; i < targets.count; i++)
		if (targets.at[i])
			out->insns.at[i].off = (int16_t)(place[targets.at[i]] - i - 1);
	return out->insns.count <= INT16_MAX;
}
